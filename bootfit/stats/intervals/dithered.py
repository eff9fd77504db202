"""A percentile interval for a quantile of a tied response.

Such a quantile moves in steps, and most resamples may give the very same one. So each is also refitted with
the ties spread out (Machado and Santos Silva, 2005), and the interval spans both percentile intervals. It
then holds the quantile of the recorded values, and that of the values before they were rounded.
"""

from dataclasses import dataclass

import numpy as np

from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, no_quantity
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.resampling.draws import Draws


@dataclass(frozen=True)
class Spanning(ConfidenceCurve):
    parts: tuple[Percentile, ...]

    @property
    def draws(self) -> int:
        return min(each.draws for each in self.parts)

    def bounds(self, level: float) -> Pair:
        lower, upper = np.transpose([each.bounds(level) for each in self.parts])
        return lower.min(), upper.max()

    def errors(self, level: float) -> Pair:
        lower, upper = np.transpose([each.bounds(level) for each in self.parts])
        return self.parts[lower.argmin()].errors(level)[0], self.parts[upper.argmax()].errors(level)[1]

    def tails(self, value: float) -> Pair:
        greater, less = np.max([each.tails(value) for each in self.parts], axis=0)
        return greater, less


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    """Without ties it is the percentile interval."""
    if not subject.estimand.is_tied:
        return Percentile(subject.draws)
    dithered = subject.chunks.replicates(subject.estimand, dithered=True)
    return Spanning((Percentile(subject.draws), Percentile(Draws(subject.draws.estimate, dithered))))


METHOD = IntervalMethod(
    description=lambda _: "percentile intervals, widened to hold those found with the ties spread out",
    curve=_curve,
    needs=frozenset({Capability.CHECK_LOSS}),
    refuses=no_quantity,
)
