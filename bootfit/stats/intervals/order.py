"""A quantile's interval from the ranks of the data: the count below the truth is binomial.

With weights, clusters or strata, the count is of as many independent rows as would tell that share as well
(Woodruff, 1952; Korn and Graubard, 1998).
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.composite import Composite
from bootfit.stats.estimands.estimand import Estimand
from bootfit.stats.estimands.quantiles import SampleQuantile
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod


@dataclass(frozen=True)
class Order(ConfidenceCurve):
    quantile: SampleQuantile
    rows: float

    def bounds(self, level: float) -> Pair:
        """An end that the rows cannot give is infinite."""
        tail, values, counts = (1 - level) / 2, self.quantile.values, range(len(self.quantile.values) + 1)
        low = bisect_left(counts, True, key=lambda count: self._at_most(count) > tail)
        high = bisect_left(counts, True, key=lambda count: self._at_least(count) <= tail)
        return values[low - 1] if low else -np.inf, values[high - 1] if high <= len(values) else np.inf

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


def _quantile(estimand: Estimand) -> SampleQuantile | None:
    return estimand.alone.quantile if isinstance(estimand, Composite) and estimand.alone else None


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    """Few clusters leave the effective rows uncertain, which costs as a t does beside a normal."""
    quantile, tail = _quantile(subject.estimand), (1 - subject.listing.spec.level) / 2
    assert quantile
    df = quantile.part.adjustment(np.empty(0)).df if quantile.part.sampling.clustered else np.inf
    return Order(
        quantile, quantile.effective_rows * (special.stdtrit(np.inf, tail) / special.stdtrit(df, tail)) ** 2
    )


METHOD = IntervalMethod(
    description=lambda _: "those of the order statistics",
    curve=_curve,
    needs=frozenset({Capability.INDEPENDENT_UNITS, Capability.ONE_WAY}),
    uses_replicates=False,
    refuses=lambda estimand: None if _quantile(estimand) else "it is only for one quantile of the data",
)
