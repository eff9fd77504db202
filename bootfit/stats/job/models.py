"""From a spec and a table to the job's columns, its rows, and its models' fits on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools
from bootfit.contract.spec import Spec, qualified
from bootfit.errors import naming_model
from bootfit.formula import Design, check
from bootfit.formula.coefficients import CoefficientNames
from bootfit.formula.columns import Columns
from bootfit.formula.model import PROPENSITY
from bootfit.formula.questions import Questions
from bootfit.formula.shared_rows import SharedRows, share_rows
from bootfit.formula.staggered import Staggered, Timing, find_timing
from bootfit.formula.submission import Reading
from bootfit.formula.trials import with_units
from bootfit.settings import Limits
from bootfit.stats.capabilities import Capability
from bootfit.stats.job.columns import with_recipe
from bootfit.stats.job.offers import has_additive_errors
from bootfit.stats.job.repeats import with_fewer_copies
from bootfit.stats.models.estimator import FewerRows, estimator_for
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.fitting import build_design, fit_design
from bootfit.stats.weighting.learnt import LearntWeights
from bootfit.tables import Table


@dataclass(frozen=True)
class FittedModels:
    spec: Spec
    reading: Reading
    table: Table
    """With the computed columns."""
    learnt: Mapping[str, LearntWeights]
    questions: Questions
    rows: SharedRows
    designs: Mapping[str, Design]
    fits: Mapping[str, Fit]
    timings: Mapping[str, Timing]


def fit_models(spec: Spec, given: Table, limits: Limits, incomplete: Bools | None = None) -> FittedModels:
    """It starts again if the data show that the propensity needs fewer rows, or that units are clusters."""
    reading = check(spec, given.profile, limits)
    recipe, incomplete = (
        reading.recipe,
        np.zeros(given.profile.rows, bool) if incomplete is None else incomplete,
    )
    table, learnt = with_recipe(spec, recipe, with_fewer_copies(spec, reading, given), limits, incomplete)
    designs = _designs(spec, table, limits)
    timings = {
        name: find_timing(designs[name], table, spec.gaps)
        for name, model_spec in spec.by_model().items()
        if estimator_for(model_spec).offers >= {Capability.ABSORPTION, Capability.GEOMETRY}
    }
    staggered = {name: timing.staggered for name, timing in timings.items() if timing.staggered}
    if unit := _default_cluster(spec, designs, staggered):
        return fit_models(spec.model_copy(update={"cluster": unit, "scheme": "pairs"}), given, limits)
    others = [qualified(model, name) for model, found in staggered.items() for name in found.names]
    questions = Questions(spec, CoefficientNames.of(designs, others), Columns(table.profile), limits)
    has_statistics = bool(questions.statistics or spec.functions or recipe.varying)
    designs = {name: with_units(spec, design, has_statistics, limits) for name, design in designs.items()}
    fitted = FittedModels(
        spec,
        reading,
        table,
        learnt,
        questions,
        *_fit(spec, reading, designs, questions, learnt, table, limits),
        timings,
    )
    if PROPENSITY in learnt and (unused := _unused_by_some(fitted) & ~incomplete).any():
        return fit_models(spec, given, limits, incomplete | unused)
    return fitted


def _designs(spec: Spec, table: Table, limits: Limits) -> dict[str, Design]:
    designs, cells = {}, 0
    for name, its_spec in spec.by_model().items():
        with naming_model(name):
            designs[name] = build_design(its_spec, table, limits)
        cells += len(designs[name].rows) * len(designs[name].names)
        if name:
            limits.enforce("max_design_cells", cells, f"The models' designs have at least {cells:,} cells.")
    return designs


def _default_cluster(
    spec: Spec, designs: Mapping[str, Design], staggered: Mapping[str, Staggered]
) -> str | None:
    """A treatment that stays on is assigned to whole units (Bertrand, Duflo and Mullainathan, 2004)."""
    methods = (spec.intervals, *(test.method for test in spec.tests or ()))
    if spec.scheme or spec.cluster or spec.strata or any(methods):
        return None
    for name, found in staggered.items():
        if has_additive_errors(spec.by_model()[name]):
            return "^".join(sorted(designs[name].model.inputs(found.unit)))
    return None


def _fit(
    spec: Spec,
    reading: Reading,
    designs: dict[str, Design],
    questions: Questions,
    learnt: Mapping[str, LearntWeights],
    table: Table,
    limits: Limits,
) -> tuple[SharedRows, dict[str, Design], dict[str, Fit]]:
    recipe, frames = reading.recipe, [*designs.values(), *(weights.frame for weights in learnt.values())]
    statistics, unweighted = (
        recipe.statistics | questions.statistics,
        recipe.unweighted - questions.statistics.keys(),
    )
    rows = share_rows(spec, table, limits, frames, statistics, unweighted)
    designs, fits = {name: design.numbered_as(rows.frame) for name, design in designs.items()}, {}
    for name, model_spec in spec.by_model().items():
        try:
            with naming_model(name):
                fits[name] = fit_design(model_spec, designs[name])
        except FewerRows as fewer:
            return _fit(spec, reading, designs | {name: fewer.design}, questions, learnt, table, limits)
    return rows, designs, fits


def _unused_by_some(fitted: FittedModels) -> Bools:
    """The table's rows that have a propensity weight, but that some model or statistic cannot use."""
    weighted = np.isfinite(fitted.table.columns[PROPENSITY].values)
    unused = np.zeros(len(weighted), bool)
    for name, design in fitted.designs.items():
        own = (fitted.spec.models or {}).get(name)
        if not (own and (own.weights or own.subset)):
            unused |= np.bincount(design.rows, minlength=len(unused)) == 0
    for places in fitted.rows.skipped.values():
        unused[fitted.rows.frame.rows[places]] = True
    return np.asarray(unused & weighted)
