"""Whether a job's rows repeat enough to be drawn as one multinomial. It goes by the table and spec alone."""

from collections.abc import Mapping

import numpy as np

from bootfit.contract.spec import Spec
from bootfit.formula import Design
from bootfit.formula.frame import Frame
from bootfit.formula.submission import Reading
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.resampling.multinomial import Multinomial, Repeats
from bootfit.tables import Profile, Table

_FEWEST_ROWS, _MOST_UNITS = 5000, 1 / 3
_TRIED = 4096
"""This many rows are looked at first, so that a table with no repeats is not sorted."""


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
        "a model in which ties matter": offers & Multinomial.excludes,
    }
    return next((what for what, applies in obstacles.items() if applies), None)


def may_repeat(spec: Spec, reading: Reading, profile: Profile) -> bool:
    methods = {*(spec.intervals or ()), *(test.method for test in spec.tests or ())}
    is_large = (
        profile.rows >= _FEWEST_ROWS
        or spec.counts
        or any(model.formula.counts_events for model in reading.models.values())
    )
    by_row = not (spec.cluster or spec.strata or spec.panel or methods & {"studentized", "calibrated"})
    return bool(is_large and by_row and not obstacle(spec, reading))


def find_repeats(
    reading: Reading, table: Table, frame: Frame, designs: Mapping[str, Design], asked: bool
) -> Repeats | None:
    """None if they would gain little, unless they are `asked` for."""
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
