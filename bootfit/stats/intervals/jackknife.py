"""A t interval on the jackknife's variance, adjusted for the design (Hansen, 2022)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, gammaincinv, ndtr, ndtri, stdtrit

from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.composite import Composite
from bootfit.stats.estimands.estimand import Estimand
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import IntervalMethod, quantiles
from bootfit.stats.intervals.r_squared import RSquared
from bootfit.stats.variance.effective_df import Adjustment

_FARTHEST, _HALVINGS = 10.0, 40
"""A search among normal scores."""


@dataclass(frozen=True)
class AdjustedT(ConfidenceCurve):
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
class Leaning(ConfidenceCurve):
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


def adjusted_t(estimand: Estimand) -> AdjustedT:
    return AdjustedT(estimand.estimate, estimand.variance, estimand.adjustment)


def jackknife(estimand: Estimand) -> ConfidenceCurve:
    alone = estimand.alone if isinstance(estimand, Composite) else None
    if alone and alone.squared_terms and alone.range == (0, 1) and 0 < estimand.estimate < 1:
        return RSquared(estimand.estimate, estimand.variance, estimand.adjustment, alone.squared_terms)
    return through_function(estimand, adjusted_t(estimand))


METHOD = IntervalMethod(
    description=lambda _: "adjusted jackknife intervals (Hansen 2022)",
    curve=lambda subject: jackknife(subject.estimand),
    needs=frozenset({Capability.INDEPENDENT_UNITS, Capability.SMOOTH}),
    uses_replicates=False,
    refuses=quantiles,
)
