"""Intervals from a t statistic, whose distribution is resampled or approximated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bootfit.arrays import Floats
from bootfit.stats.adjustment import Adjustment
from bootfit.stats.draws import Draws
from bootfit.stats.intervals.method import Method, Pair, Unavailable, halved
from bootfit.stats.intervals.quantiles import Percentile


def studentized(estimate: float, error: float, pivots: Floats, *, symmetric: bool = False) -> Method:
    """The bootstrap-t (Hall, 1992, chapter 3)."""
    if not error:
        return Percentile(Draws(estimate, np.full(len(pivots), estimate)))
    if np.isnan(pivots).all():
        raise Unavailable("no replicate has a standard error")
    if symmetric:
        return Symmetric(estimate, Draws(0, error * np.abs(pivots)))
    return Percentile(Draws(estimate, estimate - error * pivots))


@dataclass(frozen=True)
class Symmetric(Method):
    estimate: float
    margins: Draws

    @property
    def draws(self) -> int:
        return self.margins.usable

    def bounds(self, level: float) -> Pair:
        return self.estimate - self.margins.quantile(level), self.estimate + self.margins.quantile(level)

    def errors(self, level: float) -> Pair:
        return self.margins.quantile_error(level), self.margins.quantile_error(level)

    def tails(self, value: float) -> Pair:
        return halved(self.margins.shares(abs(self.estimate - value))[1], self.estimate - value)


@dataclass(frozen=True)
class AdjustedT(Method):
    """estimate ± t(K) · √V / a. Nothing is drawn."""

    estimate: float
    variance: float
    adjustment: Adjustment

    def bounds(self, level: float) -> Pair:
        margin = self.adjustment.margin(level) * np.sqrt(self.variance)
        return self.estimate - margin, self.estimate + margin

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        statistic = (self.estimate - value) / np.sqrt(self.variance) if self.estimate != value else 0.0
        return self.adjustment.tail(statistic), self.adjustment.tail(-statistic)


@dataclass(frozen=True)
class Mapped(Method):
    """A t interval for a function of the coefficients, carried through the function rather than its tangent.

    So the interval of exp(b) is the exponential of b's, and a ratio's leans as Fieller's does.
    """

    path: Callable[[Floats], Floats]
    """The function, with the coefficients moved that many standard errors the likeliest way to raise it."""
    adjustment: Adjustment

    def bounds(self, level: float) -> Pair:
        steps = self.adjustment.margin(level) * np.linspace(-1, 1, 129)
        values = self.path(steps)
        lower = np.nan if np.isnan(values[:64]).any() else np.nanmin(values)
        upper = np.nan if np.isnan(values[65:]).any() else np.nanmax(values)
        if self._touch(0, steps) < np.inf:
            return np.minimum(lower, 0), np.maximum(upper, 0)
        return lower, upper

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        gap = self.path(np.zeros(1))[0] - value
        nearest = min(self._crossing(value, side) for side in (-1, 1)) if gap else 0.0
        return halved(2 * self.adjustment.tail(nearest), gap)

    def _crossing(self, value: float, side: int) -> float:
        steps = np.concatenate([[0], np.geomspace(0.1, 100, 128)])
        for _ in range(5):
            gaps = self.path(side * steps) - value
            crossed = np.flatnonzero(gaps * gaps[0] <= 0)
            if not len(crossed):
                return self._touch(value, side * steps)
            steps = np.linspace(steps[max(crossed[0] - 1, 0)], steps[crossed[0]], 65)
        return float(steps[-1])

    def _touch(self, value: float, steps: Floats) -> float:
        """How far out the path turns back just at `value`, as a square does at 0. Infinite if it does not."""
        start = abs(self.path(np.zeros(1))[0] - value)
        for _ in range(8):
            gaps = np.nan_to_num(np.abs(self.path(steps) - value), nan=np.inf)
            nearest = int(gaps.argmin())
            if nearest in (0, len(steps) - 1) or gaps[nearest] == gaps[-1]:
                break
            if gaps[nearest] < 1e-7 * start:
                return float(abs(steps[nearest]))
            steps = np.linspace(steps[nearest - 1], steps[nearest + 1], 65)
        return np.inf


@dataclass(frozen=True)
class Envelope(Method):
    """The smallest interval that holds two others."""

    first: Method
    second: Method

    @property
    def draws(self) -> int:
        return max(self.first.draws, self.second.draws)

    def bounds(self, level: float) -> Pair:
        lower, upper = zip(self.first.bounds(level), self.second.bounds(level), strict=True)
        return np.min(lower), np.max(upper)

    def errors(self, level: float) -> Pair:
        gaps = np.subtract(self.first.bounds(level), self.second.bounds(level)) * [-1, 1]
        low, high = map(_error_of_larger, gaps, self.first.errors(level), self.second.errors(level))
        return low, high

    def tails(self, value: float) -> Pair:
        greater, less = np.maximum(self.first.tails(value), self.second.tails(value))
        return greater, less


def _error_of_larger(gap: float, first: float, second: float) -> float:
    """The SD of the larger of two normal values, where the first's mean is `gap` higher (Clark, 1961)."""
    spread = np.hypot(first, second)
    if not abs(gap) < 6 * spread:
        return first if gap > 0 else second
    chance, density = ndtr(gap / spread), spread * np.exp(-((gap / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
    square = (gap**2 + first**2) * chance + second**2 * (1 - chance) + gap * density
    return float(np.sqrt(max(square - (gap * chance + density) ** 2, 0)))
