"""The smallest interval that holds several others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bootfit.stats.intervals.curve import ConfidenceCurve, Pair


@dataclass(frozen=True)
class Hull(ConfidenceCurve):
    held: Sequence[ConfidenceCurve]

    @property
    def draws(self) -> int:
        return max(curve.draws for curve in self.held)

    def bounds(self, level: float) -> Pair:
        lower, upper = zip(*(curve.bounds(level) for curve in self.held), strict=True)
        return np.min(lower), np.max(upper)

    def errors(self, level: float) -> Pair:
        """Only the two outermost ends on each side count."""
        reaches = np.multiply([curve.bounds(level) for curve in self.held], [-1, 1])
        errors, found = np.array([curve.errors(level) for curve in self.held]), []
        for side in (0, 1):
            first, second = np.argsort(-reaches[:, side])[:2]
            gap = reaches[first, side] - reaches[second, side]
            found.append(_error_of_larger(gap, errors[first, side], errors[second, side]))
        return found[0], found[1]

    def tails(self, value: float) -> Pair:
        greater, less = np.max([curve.tails(value) for curve in self.held], axis=0)
        return greater, less


def _error_of_larger(gap: float, first: float, second: float) -> float:
    """The SD of the larger of two normal values, where the first's mean is `gap` higher (Clark, 1961)."""
    spread = np.hypot(first, second)
    if not gap < 6 * spread:
        return first
    chance, density = ndtr(gap / spread), spread * np.exp(-((gap / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
    square = (gap**2 + first**2) * chance + second**2 * (1 - chance) + gap * density
    return float(np.sqrt(max(square - (gap * chance + density) ** 2, 0)))
