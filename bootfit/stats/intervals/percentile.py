"""The replicates' own quantiles (Davison and Hinkley, 1997, section 5.3)."""

from dataclasses import dataclass

from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, tail_shares
from bootfit.stats.intervals.method import IntervalMethod, refuses_none
from bootfit.stats.resampling.draws import Draws


@dataclass(frozen=True)
class Percentile(ConfidenceCurve):
    replicates: Draws

    @property
    def draws(self) -> int:
        return self.replicates.usable

    def shares(self, level: float) -> Pair:
        return tail_shares(level)

    def end(self, side: int, tail: float) -> float:
        """On the side -1 or 1."""
        return self.replicates.quantile(self.shares(1 - 2 * tail)[side > 0])

    def bounds(self, level: float) -> Pair:
        low, high = self.shares(level)
        return self.replicates.quantile(low), self.replicates.quantile(high)

    def errors(self, level: float) -> Pair:
        low, high = self.shares(level)
        return self.replicates.quantile_error(low), self.replicates.quantile_error(high)

    def tails(self, value: float) -> Pair:
        return self.replicates.shares(value)


METHOD = IntervalMethod(
    description=lambda _: "percentile intervals",
    curve=lambda subject: Percentile(subject.draws),
    refuses=refuses_none,
)
