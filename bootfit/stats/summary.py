"""From a study's replicates to its result."""

import numpy as np

from bootfit.results import Covariance, Note, Result, Rows, Term
from bootfit.stats.classical import classical_row, fit_statistics
from bootfit.stats.draws import Draws, covariance, read_columns
from bootfit.stats.intervals import NO_INTERVAL, percentile
from bootfit.stats.stages import COEFFICIENTS, REPLICATES, Outputs, Summary
from bootfit.stats.study import Study


def summarise_bootstrap(study: Study, outputs: Outputs) -> Summary:
    spec, design, targets = study.spec, study.design, study.targets
    alone = study.deletion.rests_on_one(targets.loadings)
    terms, notes = [], list(design.notes)
    for j, values in enumerate(read_columns(outputs, REPLICATES, COEFFICIENTS, spec.replicates)):
        name, draws = design.names[j], Draws(targets.estimates[j], values)
        terms.append(
            Term(
                term=name,
                estimate=draws.estimate,
                sd=None if alone[j] else draws.sd,
                bias=None if alone[j] else draws.bias,
                usable=draws.usable,
                intervals={"percentile": NO_INTERVAL if alone[j] else percentile(draws, spec.level)},
                recommended="percentile",
                classical=classical_row(study.fit, draws.estimate, targets.loadings[j], spec.level),
            )
        )
        notes += _notes(name, draws, alone[j])
    result = Result(
        rows=Rows(used=len(design.rows), dropped=design.dropped),
        replicates=spec.replicates,
        terms=terms,
        fit=fit_statistics(study.fit, design.intercept),
        notes=notes,
    )
    matrix = covariance((chunk[COEFFICIENTS] for chunk in outputs(REPLICATES)), targets.estimates)
    matrix[alone] = matrix[:, alone] = np.nan
    return Summary(result, Covariance(terms=list(design.names), matrix=matrix.tolist()))


def _notes(name: str, draws: Draws, alone: bool) -> list[Note]:
    if np.isnan(draws.estimate):
        message = f"{name} is a combination of earlier terms, so it has no estimate. Drop one of them."
        return [Note(code="aliased", term=name, message=message)]
    if alone:
        message = f"{name} rests on one row or cluster, whose noise resampling cannot see, so it has no SD."
        return [Note(code="rests_on_one", term=name, message=message)]
    if lost := len(draws.values) - draws.usable:
        message = f"{lost:,} resamples do not identify {name}, and do not count for it."
        return [Note(code="lost_in_resamples", term=name, message=message)]
    return []
