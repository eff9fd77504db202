"""The stage that every job has: its quantities on each resample and, if wanted, their t statistics."""

from collections.abc import Sequence

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import ORTHOGONAL
from bootfit.stats.models.restriction import wald_statistics
from bootfit.stats.names import COEFFICIENTS, OTHERS, PIVOTS, REPLICATES, TANGENT_PIVOTS, WALD
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest


def replicates_work(study: Study, studentized: bool, tests: Sequence[PlannedTest]) -> Work:
    refitter, quantities = study.refitter, study.quantities
    joint = [each for each in tests if each.column is not None]

    def compute(_first: int, streams: Words) -> Arrays:
        refits = refitter.refit(streams, quantities.linear, studentized)
        values, terms = quantities.values(refits.values), len(quantities.terms)
        arrays = {COEFFICIENTS: values[:, :terms], OTHERS: values[:, terms:]}
        if refits.covariances is not None:
            arrays |= _pivots(study, joint, refits.values, refits.covariances)
        return arrays

    cost, width = refitter.cost, len(quantities.names)
    if studentized:
        cost += refitter.studentizing_cost
        width *= 3 if quantities.functions else 2
    if studentized and study.sampling.clustered:
        cells = study.sampling.count * study.fit.rank**2
        study.limits.enforce("max_design_cells", cells, f"Studentizing by cluster needs {cells:,} cells.")
    return Work(REPLICATES, study.key(REPLICATES), compute, one_a_replicate, refitter.block, cost, width)


def _pivots(study: Study, joint: Sequence[PlannedTest], linear: Floats, covariances: Floats) -> Arrays:
    quantities, rounding = study.quantities, ORTHOGONAL * study.scheme_errors

    def cleaned(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        gaps = values - quantities.estimates
        return np.where(np.abs(gaps) < rounding, 0, gaps), np.where(errors < 10 * rounding, 0, errors)

    gaps, errors = cleaned(quantities.values(linear), quantities.errors(linear, covariances))
    arrays = {PIVOTS: gaps / errors}
    if quantities.functions:
        arrays[TANGENT_PIVOTS] = np.divide(*cleaned(linear, quantities.tangent_errors(covariances)))
    wald = np.empty((len(linear), len(joint)))
    for column, each in zip(wald.T, joint, strict=True):
        rows, directions = each.hypothesis.indices, each.null.directions
        rotated = np.linalg.solve(quantities.loadings[rows] @ directions.T, gaps[:, rows].T).T
        column[:] = wald_statistics(np.asarray(rotated, float), directions @ covariances @ directions.T)
    return arrays | {WALD: wald}
