"""The percentile interval, corrected for bias and for a changing variance (Efron, 1987)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable, tail_shares
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, refuses_none
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.draws import TIE, Draws
from bootfit.stats.resampling.variance import skewness_of_sum


@dataclass(frozen=True)
class Bca(Percentile):
    below: float
    """The share of replicates below the estimate."""
    acceleration: float

    @classmethod
    def of(cls, replicates: Draws, acceleration: float) -> Self:
        """A replicate that ties with the estimate counts half."""
        gaps = replicates.ordered - replicates.estimate
        tie = TIE * np.abs(gaps[np.isfinite(gaps)]).max(initial=0)
        below = np.clip(((gaps < -tie).sum() + (gaps <= tie).sum()) / 2, 0.5, len(gaps) - 0.5) / len(gaps)
        return cls(replicates, below, acceleration)

    def shares(self, level: float) -> Pair:
        low, high = (float(ndtr(self._adjust(share)[0])) for share in tail_shares(level))
        return low, high

    def errors(self, level: float) -> Pair:
        low, high = (self._error(share) for share in tail_shares(level))
        return low, high

    def tails(self, value: float) -> Pair:
        up_to, down_to = self.replicates.shares(value)
        return float(ndtr(self._restore(up_to))), float(ndtr(-self._restore(1 - down_to)))

    def _adjust(self, share: float) -> Pair:
        """The adjusted normal score, and how fast it moves with z₀."""
        bias = ndtri(self.below)
        shifted = bias + ndtri(share)
        stretch = max(1 - self.acceleration * shifted, 1e-9)
        return bias + shifted / stretch, 1 + stretch**-2

    def _restore(self, share: float) -> float:
        bias = ndtri(self.below)
        shifted = ndtri(share) - bias
        stretch = 1 + self.acceleration * shifted
        return float(shifted / stretch - bias if 0 < stretch < np.inf else np.copysign(np.inf, shifted))

    def _error(self, share: float) -> float:
        """z₀ and the quantile are counts over the same replicates, so their errors are correlated."""
        score, rate = self._adjust(share)
        adjusted, below = ndtr(score), self.below
        rate *= np.exp((ndtri(below) ** 2 - score**2) / 2)
        together = min(adjusted, below) - adjusted * below
        variance = rate**2 * below * (1 - below) + adjusted * (1 - adjusted) - 2 * rate * together
        return float(self.replicates.slope(adjusted) * np.sqrt(max(variance, 0) / self.draws))


def bca(replicates: Draws, changes: Floats, units: SamplingDesign) -> ConfidenceCurve:
    """`changes` are the estimate's, as each row or cluster is left out."""
    if not np.isfinite(changes).all():
        raise Unavailable("it is undefined when some row or cluster is left out")
    changes, sizes = changes[units.order] if units.bounds is None else changes, np.diff(units.stratum_bounds)
    means = np.add.reduceat(changes, units.stratum_bounds[:-1]) / sizes
    influence = (np.repeat(means, sizes) - changes) * np.repeat(1 - 1 / sizes, sizes)
    if not np.abs(influence).max() > 0:
        raise Unavailable("no row or cluster moves the estimate, so its acceleration is undefined")
    return Bca.of(replicates, skewness_of_sum(influence) / 6)


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    quantity = subject.quantity
    if not quantity.has_closed_form:
        return Bca.of(subject.draws, quantity.variance.skewness / 6)
    return bca(subject.draws, quantity.left_out(), quantity.resampling.sampling)


METHOD = IntervalMethod(
    description=lambda _: "bias-corrected and accelerated intervals (Efron 1987)",
    curve=_curve,
    needs=frozenset({Capability.INDEPENDENT_UNITS, Capability.ONE_WAY, Capability.SMOOTH}),
    refuses=refuses_none,
)
