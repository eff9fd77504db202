"""A quantile's interval from the ranks of the data: the count below the truth is binomial.

With weights, clusters or strata, the count is of as many independent rows as would tell that share as well
(Woodruff, 1952; Korn and Graubard, 1998). A function of several quantiles combines their intervals
(Zou and Donner, 2008).
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.stats.intervals.curve import ByReach, ConfidenceCurve, Pair
from bootfit.stats.intervals.method import IntervalMethod
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.statistics.quantiles import SampleQuantile


@dataclass(frozen=True)
class Order(ConfidenceCurve):
    quantile: SampleQuantile
    rows: float

    @classmethod
    def of(cls, quantile: SampleQuantile, level: float) -> Self:
        """Few clusters leave the effective rows uncertain, which costs as a t does beside a normal."""
        variance, sampling, tail = quantile.share_variance, quantile.resampling.sampling, (1 - level) / 2
        in_groups = sampling.clustered or sampling.is_series or quantile.resampling.supplied
        df = variance.df if variance and in_groups and np.isfinite(variance.df) else np.inf
        return cls(quantile, quantile.effective_rows * (special.ndtri(tail) / special.stdtrit(df, tail)) ** 2)

    def bounds(self, level: float) -> Pair:
        return self.end(-1, (1 - level) / 2), self.end(1, (1 - level) / 2)

    def end(self, side: int, tail: float) -> float:
        """It is infinite if the rows cannot give it."""
        values, counts = self.quantile.values, range(len(self.quantile.values) + 1)
        if side < 0:
            low = bisect_left(counts, True, key=lambda count: self._at_most(count) > tail)
            return float(values[low - 1]) if low else -np.inf
        high = bisect_left(counts, True, key=lambda count: self._at_least(count) <= tail)
        return float(values[high - 1]) if high <= len(values) else np.inf

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        values = self.quantile.values
        return self._at_most(int(values.searchsorted(value, "right"))), self._at_least(
            int(values.searchsorted(value))
        )

    def _at_most(self, count: int) -> float:
        """The chance that no more than that many of the sorted rows lie below the truth."""
        below = self._effective(count)
        return (
            float(special.betainc(self.rows - below, below + 1, 1 - self.quantile.probability))
            if count < len(self.quantile.values)
            else 1.0
        )

    def _at_least(self, count: int) -> float:
        below = self._effective(count)
        return (
            float(special.betainc(below, self.rows - below + 1, self.quantile.probability)) if count else 1.0
        )

    def _effective(self, count: int) -> float:
        return self.rows * self.quantile.shares[count - 1] if count else 0.0


@dataclass(frozen=True)
class Combined(ByReach):
    estimate: float
    quantity: Quantity
    orders: Sequence[Order]
    correlations: Floats

    def reach(self, side: int, tail: float) -> float:
        """Each quantile is moved alone to its own end, and those moves add as errors do."""
        inputs, signs = self.quantity.inputs, np.where(self.quantity.gradient < 0, -1, 1)
        values = np.tile([source.estimate for source in inputs], (len(inputs), 1))
        for place, (source, order) in enumerate(zip(inputs, self.orders, strict=True)):
            values[place, place] = np.clip(order.end(side * signs[place], tail), *source.range)
        moves = np.abs(self.quantity.evaluate(values.T) - self.estimate) * signs
        return float(np.sqrt(moves @ self.correlations @ moves)) if np.isfinite(moves).all() else np.inf


def not_of_quantiles(quantity: Quantity) -> str | None:
    of_quantiles = all(isinstance(source.statistic, SampleQuantile) for source in quantity.inputs)
    return None if of_quantiles else "it is only for quantiles of the data, and functions of them"


def suits(quantity: Quantity, level: float) -> bool:
    """Where few clusters leave it no end, resamples still give one. Where few rows do, nothing can."""
    if not_of_quantiles(quantity):
        return False
    quantiles = (cast(SampleQuantile, source.statistic) for source in quantity.inputs)
    if max(quantile.chance_of_none_beyond for quantile in quantiles) > (1 - level) / 2:
        return True
    return bool(np.isfinite(order(quantity, level).bounds(level)).all())


def order(quantity: Quantity, level: float) -> ConfidenceCurve:
    orders = [Order.of(cast(SampleQuantile, source.statistic), level) for source in quantity.inputs]
    if quantity.is_input:
        return orders[0]
    components = np.array([quantity.variance.components(order.quantile.share_changes()) for order in orders])
    components /= np.linalg.norm(components, axis=1, keepdims=True)
    correlations = np.nan_to_num(components @ components.T)
    np.fill_diagonal(correlations, 1)
    return Combined(quantity.estimate, quantity, orders, correlations)


METHOD = IntervalMethod(
    description=lambda _: "those of the order statistics",
    curve=lambda subject: order(subject.quantity, subject.listing.spec.level),
    uses_replicates=False,
    refuses=not_of_quantiles,
)
