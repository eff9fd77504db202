"""Whether a job's rows repeat enough to be drawn as one multinomial. It goes by the table and spec alone."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bootfit.contract.spec import Spec
from bootfit.formula import Design
from bootfit.formula.frame import Frame
from bootfit.formula.functions import SUMMARIES
from bootfit.formula.submission import Reading
from bootfit.formula.tree import calls
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.resampling.multinomial import Multinomial, Repeats
from bootfit.stats.statistics.measures import MEASURES
from bootfit.tables import Profile, Table

_FEWEST_ROWS, _MOST_UNITS = 5000, 1 / 3
_TRIED = 4096
"""This many rows are looked at first, so that a table with no repeats is not sorted."""
_MANY_COUNTED, _KEPT_ROWS, _FEWEST_KEPT = 1_000_000, 20_000, 200
LEARNING = ("scale", "poly", "ns", "bs", "cut", *SUMMARIES)


def obstacle(spec: Spec, reading: Reading) -> str | None:
    """What needs each copy of a row to have a weight of its own."""
    offers = frozenset().union(*(estimator_for(model).offers for model in spec.by_model().values()))
    obstacles = {
        "a function of one's own": spec.functions,
        "columns or weights that change in each resample": reading.recipe.varying,
        "lag()": reading.has_lags,
        "a model's R² or sigma": reading.questions.fit_statistics,
        "compare": spec.compare,
        f"a {spec.kind}": spec.kind != "bootstrap",
        "a model in which ties or groups matter": offers & Multinomial.excludes,
    }
    return next((what for what, applies in obstacles.items() if applies), None)


def methods_of(spec: Spec) -> set[str]:
    """The intervals and tests that it names."""
    return {*(spec.intervals or ()), *(test.method for test in spec.tests or () if test.method)}


def may_repeat(spec: Spec, reading: Reading, profile: Profile) -> bool:
    is_large = (
        profile.rows >= _FEWEST_ROWS
        or spec.counts
        or any(model.formula.counts_events for model in reading.models.values())
    )
    by_row = not (
        spec.cluster or spec.strata or spec.panel or methods_of(spec) & {"studentized", "calibrated"}
    )
    return bool(is_large and by_row and not obstacle(spec, reading))


def find_repeats(
    reading: Reading, table: Table, frame: Frame, designs: Mapping[str, Design], asked: bool
) -> Repeats | None:
    """None if they would gain little, unless they are `asked` for."""
    if frame.copies is not None:
        return Repeats.of([frame.rows])
    if len(frame.rows) < _FEWEST_ROWS and not asked:
        return None
    values = [table.columns[name].values for name in sorted(reading.needs)]
    tried = frame.rows[:: max(len(frame.rows) // _TRIED, 1)][:_TRIED]
    if not asked and any(len(np.unique(column[tried])) > 0.9 * len(tried) for column in values):
        return None
    trials = [
        design.response
        for design in designs.values()
        if design.model.formula.counts_events and len(design.rows) == len(frame.rows)
    ]
    repeats = Repeats.of([*(column[frame.rows] for column in values), *trials])
    return repeats if asked or len(repeats.counts) <= _MOST_UNITS * len(frame.rows) else None


def with_fewer_copies(spec: Spec, reading: Reading, table: Table) -> Table:
    """Repeat a row with a large count only so often, and let each repeat stand for many.

    Estimates and replicates stay exact. A closed-form jackknife is scaled back, and is then within about 1%.
    """
    if not (spec.counts and spec.scheme in (None, "multinomial") and _has_closed_forms(spec, reading, table)):
        return table
    (name,) = reading.rows.roles["counts"]
    counts, used = table.columns[name].values, [table.columns[other].values for other in reading.needs]
    is_plain = all(
        np.isfinite(values).all() and not (values.dtype.kind == "i" and values.min() < 0) for values in used
    )
    if not (
        is_plain and counts.min() >= 0 and not (counts % 1).any() and _MANY_COUNTED < counts.sum() < 2**53
    ):
        return table
    kept = np.minimum(counts, max(_KEPT_ROWS // len(counts), _FEWEST_KEPT))
    columns = {**table.columns, name: replace(table.columns[name], values=kept)}
    return replace(table, columns=columns, copies=counts / np.maximum(kept, 1))


def _has_closed_forms(spec: Spec, reading: Reading, table: Table) -> bool:
    """Whether all that the job finds is from sums over the rows, and nothing reads the counts themselves."""
    for name, model_spec in spec.by_model().items():
        formula, offers = reading.models[name].formula, estimator_for(model_spec).offers
        learns = any(calls(tree, function) for tree in formula.variables.values() for function in LEARNING)
        if (
            learns
            or formula.absorbed
            or formula.instrumented
            or formula.counts_events
            or Capability.GEOMETRY not in offers
        ):
            return False
    readers = [reading.rows, *reading.models.values()]
    names = {column.name for rows in readers for tree in rows.trees for column in rows.columns.within(tree)}
    others = (
        spec.weights,
        spec.by,
        *(text for effect in spec.effects or () for text in (effect.by, effect.among)),
    )
    return (
        may_repeat(spec, reading, table.profile)
        and not (reading.recipe.steps or spec.predict or spec.wild_weights or spec.population)
        and methods_of(spec) <= {"percentile", "basic", "normal", "jackknife", "stretched"}
        and all(MEASURES[statistic.measure].of_sums for statistic in reading.questions.statistics.values())
        and names.isdisjoint(reading.rows.roles["counts"])
        and not any(
            str(spec.counts).casefold() in re.findall(r"[\w.]+", (text or "").casefold()) for text in others
        )
    )
