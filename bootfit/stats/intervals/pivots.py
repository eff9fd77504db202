"""Intervals from a t statistic, whose distribution is resampled or approximated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr, ndtri, stdtrit

from bootfit.arrays import Floats
from bootfit.stats.adjustment import Adjustment
from bootfit.stats.draws import Draws
from bootfit.stats.intervals.method import Method, Pair, Unavailable, halved
from bootfit.stats.intervals.quantiles import Percentile

_FARTHEST, _HALVINGS = 10.0, 40
"""A search among normal scores."""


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
    tails_counted = 1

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
class Leaning(Method):
    """A t interval for a skewed sum, whose standard error grows with it.

    Each end is stretched as that of the exact interval for a gamma variable with that skewness is.
    """

    plain: AdjustedT
    skewness: float

    def bounds(self, level: float) -> Pair:
        score = ndtri((1 + level) / 2)
        return self._value(score), self._value(-score)

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        low, high = -_FARTHEST, _FARTHEST
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if self._value(middle) > value else (low, middle)
        return ndtr(-high), ndtr(low)

    def _value(self, score: float) -> float:
        """The value at which the estimate would have this normal score."""
        shape, tail = 4 / self.skewness**2, ndtr(-abs(score))
        ratio = (gammainccinv if score * self.skewness > 0 else gammaincinv)(shape, tail) / shape
        stretch = 2 / self.skewness * (1 - 1 / ratio) / abs(score) if score else 0.0
        margin = -stdtrit(self.plain.adjustment.df, tail) / self.plain.adjustment.scale
        return float(self.plain.estimate - stretch * margin * np.sqrt(self.plain.variance))


@dataclass(frozen=True)
class Mapped(Method):
    """An interval for a function's tangent, carried through the function itself.

    So the interval of exp(b) is the exponential of b's, and a ratio's leans as Fieller's does.
    """

    path: Callable[[Floats], Floats]
    """The function, with the coefficients moved that many standard errors the likeliest way to raise it."""
    tangent: Method
    estimate: float
    error: float

    @property
    def draws(self) -> int:
        return self.tangent.draws

    def bounds(self, level: float) -> Pair:
        down, up = self._steps(level)
        steps = np.concatenate([np.linspace(down, 0, 65), np.linspace(0, up, 65)[1:]])
        values = self.path(steps)
        lower = np.nan if np.isnan(values[:64]).any() else np.nanmin(values)
        upper = np.nan if np.isnan(values[65:]).any() else np.nanmax(values)
        if self._touch(0, steps) < np.inf:
            return np.minimum(lower, 0), np.maximum(upper, 0)
        return lower, upper

    def errors(self, level: float) -> Pair:
        steps, noise = self._steps(level), np.divide(self.tangent.errors(level), self.error)
        low, high = np.abs(self.path(steps + noise) - self.path(steps - noise)) / 2
        return low, high

    def tails(self, value: float) -> Pair:
        if not (gap := self.path(np.zeros(1))[0] - value):
            return 0.5, 0.5
        ends = (self.estimate + side * self.error * self._crossing(value, side) for side in (-1, 1))
        shares = (self.tangent.tails(end)[side] for side, end in enumerate(ends) if np.isfinite(end))
        return halved(2 * max(shares, default=0.0), gap)

    def _steps(self, level: float) -> Floats:
        return np.asarray(np.subtract(self.tangent.bounds(level), self.estimate) / self.error)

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
