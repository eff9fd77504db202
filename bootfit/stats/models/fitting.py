"""From a design to its fit, refusing data that can give none."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import lies_within
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import Design, build, largest_first, panels
from bootfit.formula.frame import Frame
from bootfit.settings import Limits
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.basis.choice import iterates
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.scheme import scheme_named
from bootfit.tables import Table

_SHORTEST_SERIES = 8


def build_design(spec: Spec, table: Table, limits: Limits) -> Design:
    """Leave out the absorbed groups that can say nothing of the terms, as in fixest."""
    design, find = build(spec, table, limits), estimator_for(spec).empty_groups
    if find is None or not (empty := find(design)).any() or empty.all():
        return design
    alike = "the same" if design.response[empty].any() else "0"
    message = (
        f"{empty.sum():,} of {len(empty):,} rows were left out: {design.response_name} is {alike} "
        "throughout their "
        f"group of {' or '.join(design.absorbed)}, so they say nothing about the terms."
    )
    design = build(spec, table, limits, like=replace(design, rows=design.rows[~empty]))
    return replace(design, notes=(*design.notes, Note(code="empty_groups", message=message)))


def fit_design(spec: Spec, design: Design) -> Fit:
    _refuse_crossing_clusters(spec, design)
    sample = Sample(
        design.matrix(),
        design.response,
        offset=design.offset,
        weights=design.weights,
        cluster=design.cluster,
        strata=design.strata,
        absorbed=largest_first(design.absorbed),
        stratum_sizes=design.stratum_sizes,
        trials=design.trials,
        copies=design.copies,
        ways=design.ways,
        instruments=design.instruments(),
        instrumented=len(design.instrumented),
        iterated=iterates(spec, design),
    )
    fit = estimator_for(spec).fit(sample, design, spec)
    _refuse_too_little_data(spec, design, fit)
    return fit


def fit_frame(spec: Spec, frame: Frame) -> Fit:
    """Fit a mean of nothing, which stands for the job's rows where no model has them all."""
    _refuse_crossing_clusters(spec, frame)
    count = len(frame.rows)
    sample = Sample(
        np.ones((count, 1)),
        np.zeros(count),
        cluster=frame.cluster,
        ways=frame.ways,
        strata=frame.strata,
        stratum_sizes=frame.stratum_sizes,
    )
    fit = fit_linear(sample)
    _refuse_too_few_units(spec, frame, fit, "block")
    return fit


def _refuse_crossing_clusters(spec: Spec, design: Frame) -> None:
    if design.cluster is None or design.strata is None or lies_within(design.cluster, design.strata):
        return
    hint = (
        f"If its labels start again in each stratum, as in most surveys, "
        f'set cluster: "{spec.strata}^{spec.cluster}". '
        "If the clusters really cross the strata, drop strata."
    )
    raise FitError(f"A cluster of {spec.cluster} has rows in several strata.", hint=hint)


def _refuse_too_little_data(spec: Spec, design: Design, fit: Fit) -> None:
    rows = len(design.rows)
    if design.absorbed and not (len(fit.kept) and fit.df_residual > 0):
        panels.refuse_continuous(design)
    if design.absorbed and not len(fit.kept):
        lost = " ".join(note.message for note in design.notes if note.code == "level_dropped")
        raise FitError(
            "No term varies within the absorbed levels.", hint=lost or "Add one that does, or absorb less."
        )
    if not fit.rank:
        raise FitError(
            "Every column of the model is zero on the rows used.", hint="Add an intercept or a term."
        )
    if fit.df_residual < 1:
        cause = f"The model has {max(len(design.names), fit.parameters):,} coefficients for {rows:,} rows"
        raise FitError(
            f"{cause}, which leaves no residual degrees of freedom.", hint="Drop terms or add rows."
        )
    additive = Capability.ADDITIVE_ERRORS in estimator_for(spec).offers
    _refuse_too_few_units(
        spec, design, fit, "sieve" if additive and not design.model.response_lags else "block"
    )


def _refuse_too_few_units(spec: Spec, design: Frame, fit: Fit, scheme: str) -> None:
    """`scheme` is the one to suggest for a single series."""
    rows = len(design.rows)
    for name, codes in zip(spec.clusters, design.ways, strict=False):
        if not np.ptp(codes):
            raise FitError(f"All rows are in one cluster of {name}.", hint="Cluster by the other alone.")
    if fit.sampling.count < 2 and spec.panel and spec.cluster == spec.panel:
        raise FitError(
            f"Only one series of {spec.panel} is used.", hint=f"To resample within it, set scheme: {scheme}."
        )
    if fit.sampling.count < 2:
        raise FitError(
            "All rows are in one cluster.", hint="Name a column with more groups, or drop cluster."
        )
    if design.stratum_sizes is not None and design.stratum_sizes.max() == 1:
        cause = "Every stratum has a single row or cluster, so every resample would be the data itself."
        raise FitError(cause, hint="Name a column with fewer groups, or drop strata.")
    if spec.scheme and scheme_named(spec.scheme).is_for_series() and rows < _SHORTEST_SERIES:
        cause = f"{rows} rows are too few to show how a series depends on its past."
        raise FitError(
            cause, hint=f"The {spec.scheme} scheme needs {_SHORTEST_SERIES}; scheme: pairs ignores the order."
        )
    if (spec.block_length or 0) >= rows:
        cause = f"A block_length of {spec.block_length:g} leaves nothing to resample in {rows:,} rows."
        raise FitError(cause, hint="Leave it out to have it chosen from the data.")
