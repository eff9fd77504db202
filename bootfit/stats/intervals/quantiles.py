"""Intervals from the replicates' own distribution (Davison and Hinkley, 1997, chapter 5)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bootfit.arrays import Floats
from bootfit.spec import IntervalName
from bootfit.stats.draws import Draws
from bootfit.stats.intervals.method import Method, Pair, Unavailable, halved, tail_shares
from bootfit.stats.nulls import TIE
from bootfit.stats.units import Units


@dataclass(frozen=True)
class Percentile(Method):
    replicates: Draws

    @property
    def draws(self) -> int:
        return self.replicates.usable

    def shares(self, level: float) -> Pair:
        return tail_shares(level)

    def bounds(self, level: float) -> Pair:
        low, high = self.shares(level)
        return self.replicates.quantile(low), self.replicates.quantile(high)

    def errors(self, level: float) -> Pair:
        low, high = self.shares(level)
        return self.replicates.quantile_error(low), self.replicates.quantile_error(high)

    def tails(self, value: float) -> Pair:
        return self.replicates.shares(value)


def basic(replicates: Draws) -> Method:
    """The percentile interval, reflected about the estimate."""
    return Percentile(Draws(replicates.estimate, 2 * replicates.estimate - replicates.values))


@dataclass(frozen=True)
class Normal(Method):
    replicates: Draws

    def bounds(self, level: float) -> Pair:
        margin = ndtri((1 + level) / 2) * self.replicates.sd
        return self.replicates.estimate - margin, self.replicates.estimate + margin

    def errors(self, level: float) -> Pair:
        values, sd = self.replicates.ordered, self.replicates.sd
        squares = np.square((values - values.mean()) / (sd or 1))
        error = ndtri((1 + level) / 2) * sd * squares.std() / (2 * np.sqrt(len(values)))
        return error, error

    def tails(self, value: float) -> Pair:
        score = np.divide(self.replicates.estimate - value, self.replicates.sd)
        return ndtr(-score), ndtr(score)


@dataclass(frozen=True)
class Bca(Percentile):
    """Efron (1987)."""

    below: float
    """The share of replicates below the estimate."""
    acceleration: float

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


def bca(replicates: Draws, changes: Floats, units: Units) -> Method:
    """`changes` are the estimate's, as each row or cluster is left out."""
    changes, sizes = changes[units.order] if units.bounds is None else changes, np.diff(units.strata)
    means = np.add.reduceat(changes, units.strata[:-1]) / sizes
    influence = (np.repeat(means, sizes) - changes) * np.repeat(1 - 1 / sizes, sizes)
    if not np.abs(influence).max() > 0:
        raise Unavailable("no row or cluster moves the estimate, so its acceleration is undefined")
    gaps = replicates.ordered - replicates.estimate
    tie = TIE * np.abs(gaps[np.isfinite(gaps)]).max(initial=0)
    below = np.clip(((gaps < -tie).sum() + (gaps <= tie).sum()) / 2, 0.5, len(gaps) - 0.5) / len(gaps)
    scaled = influence / np.linalg.norm(influence)
    return Bca(replicates, below, np.square(scaled) @ scaled / 6)


PLAIN: dict[IntervalName, Callable[[Draws], Method]] = {
    "percentile": Percentile,
    "basic": basic,
    "normal": Normal,
}
"""The intervals that need the replicates alone."""


@dataclass(frozen=True)
class Calibrated(Percentile):
    """The percentile interval at the level that covers in a double bootstrap (Loh, 1987; Beran, 1987)."""

    needed: Draws
    """For each outer resample, the level at which its own percentile interval just holds the estimate."""

    def shares(self, level: float) -> Pair:
        calibrated = self.needed.quantile(level)
        if not (1 - calibrated) / 2 * self.draws >= 1:
            raise Unavailable("the level that would cover is past what the replicates can resolve")
        return tail_shares(calibrated)

    def errors(self, level: float) -> Pair:
        from_level, replicates = self.needed.quantile_error(level) / 2, self.replicates
        shares = self.shares(level)
        low, high = (
            replicates.slope(each) * np.hypot(replicates.share_error(each), from_level) for each in shares
        )
        return low, high

    def tails(self, value: float) -> Pair:
        up_to, down_to = self.replicates.shares(value)
        return halved(self.needed.shares(1 - 2 * min(up_to, down_to))[1], down_to - up_to)
