"""What a model predicts of a row, where that takes more than its link: a level's chance, or a survival."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bootfit.arrays import Floats, Ints
from bootfit.formula.ranges import Range

Curve = Callable[[Floats, Ints], Floats]
"""From linear predictors, replicates by some of the fit's rows, and those rows, to their outcomes."""


class Refitted(NamedTuple):
    """Each has a row for every replicate."""

    coefficients: Floats
    extras: Floats
    multipliers: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    curve: Callable[[Refitted], Curve]
    range: Range
    level: str | None = None
    time: float | None = None
