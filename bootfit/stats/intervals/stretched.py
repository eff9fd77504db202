"""The interval for anything: the percentile and BCa intervals, stretched for what few units leave unknown.

It needs only the quantity's replicates, and its values as each unit is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from bootfit.arrays import Floats
from bootfit.stats.intervals.bca import Bca
from bootfit.stats.intervals.curve import ByReach, ConfidenceCurve, Pair, Unavailable
from bootfit.stats.intervals.hull import Hull
from bootfit.stats.intervals.jackknife import StudentT
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, refuses_none
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.draws import TIE, Draws

_MOST_RATIO = 2.0
"""Of the jackknife's error to the replicates' SD."""
_FEWEST_TO_TELL = 100
_MATERIAL_BIAS = 0.25
"""In SDs (Efron and Tibshirani, 1993, section 10.2)."""


@dataclass(frozen=True)
class Stretched(ByReach):
    estimate: float
    replicates: Draws
    held: Sequence[Percentile]
    ratio: float
    df: float

    @property
    def draws(self) -> int:
        return self.replicates.usable

    def reach(self, side: int, tail: float) -> float:
        """A biased statistic's replicates lie to one side, and the truth lies as far to the other."""
        farthest = max(side * (curve.end(side, tail) - self.estimate) for curve in self.held)
        reach, sd, bias = (
            max(farthest, 0.0) * self._factor(tail),
            self.replicates.spread,
            self.replicates.bias,
        )
        if abs(bias) > _MATERIAL_BIAS * self.replicates.sd:
            return float(max(reach, -self.ratio * stdtrit(self.df, tail) * sd - side * bias))
        return reach

    def errors(self, level: float) -> Pair:
        low, high = np.multiply(Hull(self.held).errors(level), self._factor((1 - level) / 2))
        return low, high

    def _factor(self, tail: float) -> float:
        return float(self.ratio * stdtrit(self.df, tail) / ndtri(tail))


@dataclass(frozen=True)
class AllOneWay(ByReach):
    """The exact binomial interval of a share of 0 or 1 (Clopper and Pearson, 1934)."""

    estimate: float
    trials: float

    def reach(self, side: int, tail: float) -> float:
        return float(1 - tail ** (1 / self.trials)) if side * (0.5 - self.estimate) > 0 else 0.0


@dataclass(frozen=True)
class UpToProfile(ByReach):
    """It reaches upwards as far as the likelihood does."""

    estimate: float
    scores: Floats
    ends: Floats

    def reach(self, side: int, tail: float) -> float:
        return max(float(np.interp(-ndtri(tail), self.scores, self.ends)) - self.estimate, 0.0) * (side > 0)


def stretched(subject: Bootstrapped) -> ConfidenceCurve:
    if not (profile := subject.quantity.profile):
        return _by_replicates(subject)
    upwards = UpToProfile(subject.quantity.estimate, *profile)
    return Hull([_by_replicates(subject), upwards]) if subject.draws.varies else upwards


def _by_replicates(subject: Bootstrapped) -> ConfidenceCurve:
    quantity, replicates, variance = subject.quantity, subject.draws, subject.quantity.variance
    if quantity.trials_on_bound:
        return AllOneWay(quantity.estimate, quantity.trials_on_bound)
    if not replicates.usable:
        raise Unavailable("no resample identifies it")
    diverges = quantity.smooth and np.isinf(replicates.values).any()
    if diverges:
        replicates = Draws(quantity.estimate, replicates.values[np.isfinite(replicates.values)])
    held = [Percentile(replicates), Bca.of(replicates, variance.skewness / 6)]
    if quantity.is_tied:
        held.append(Percentile(subject.dithered))
    if not any(curve.replicates.varies for curve in held):
        raise Unavailable("it is the same in every resample")
    df = variance.as_observed().df
    curve = Stretched(quantity.estimate, replicates, held, _ratio(quantity, replicates), df)
    # Resamples that diverge say nothing of how far, so the jackknife speaks for them.
    return (
        Hull([curve, through_function(quantity, StudentT(quantity.estimate, variance))])
        if diverges
        else curve
    )


def _ratio(quantity: Quantity, replicates: Draws) -> float:
    """The jackknife cannot size a quantile's noise, but in a series it alone sees the slow waves."""
    sampling, error = quantity.resampling.sampling, quantity.variance.error
    if error and replicates.spread > 0 and (quantity.smooth or sampling.is_series or _seems_smooth(quantity)):
        return float(np.clip(error / replicates.spread, 1, _MOST_RATIO))
    units = min(way.count for way in sampling.groupings or [sampling])
    return float(np.sqrt(units / (units - 1)))


def _seems_smooth(quantity: Quantity) -> bool:
    """A quantile takes few values as units are left out."""
    if not quantity.is_opaque or any(source.statistic.has_noisy_jackknife for source in quantity.inputs):
        return False
    changes = quantity.changes()
    return len(np.unique(np.round(changes / np.abs(changes).max(), 9))) >= len(changes) / 3


def notices_copies(subject: Bootstrapped) -> bool:
    """Whether the replicates are of something else than the estimate, as a count of distinct values' are."""
    quantity, replicates = subject.quantity, subject.draws
    if not (quantity.is_opaque and replicates.usable > _FEWEST_TO_TELL):
        return False
    rounding = TIE * abs(quantity.estimate)
    return not replicates.ordered[0] - rounding <= quantity.estimate <= replicates.ordered[-1] + rounding


METHOD = IntervalMethod(
    description=lambda _: "percentile and BCa intervals, stretched by the jackknife for small samples",
    curve=stretched,
    refuses=refuses_none,
)
