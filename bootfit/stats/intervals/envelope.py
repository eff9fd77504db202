"""A quantity's usual interval, widened for a long tail or for a series' dependence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from bootfit.contract.spec import Spec
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ByReach, ConfidenceCurve
from bootfit.stats.intervals.hull import Hull
from bootfit.stats.intervals.jackknife import StudentT
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, needs_smoothness
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.intervals.stretched import stretched
from bootfit.stats.intervals.studentized import from_replicates
from bootfit.stats.names import PIVOTS, TANGENT_PIVOTS
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.quantities.scales import bend
from bootfit.stats.resampling.scheme import Errors, scheme_named
from bootfit.stats.resampling.variance import Variance
from bootfit.stats.study import Study

_UNSEEN_SKEW = 1.5
"""A sample shows less skew than there is."""
_POOLED_SHARE = 0.8
"""The other units' errors are only a guide. The coverage study's first set chose both of these."""


@dataclass(frozen=True)
class Leaning(ByReach):
    """Wilson's score interval, for any skewed sum: its variance grows with its mean, towards the tail."""

    estimate: float
    error: float
    df: float
    slopes: dict[int, float]
    """For each side, how much the variance grows with each unit moved that way."""
    bends: dict[int, float]
    """For each side, the curvature of the scale that the interval will be carried along."""

    def reach(self, side: int, tail: float) -> float:
        if not self.slopes[side]:
            return 0.0
        shift = ndtri(tail) ** 2 * self.slopes[side] / 2
        reach, curvature = shift + np.hypot(stdtrit(self.df, tail) * self.error, shift), self.bends[side]
        return float(np.log1p(curvature * reach) / curvature if curvature else reach)


@dataclass(frozen=True)
class ShortOfBounds(ByReach):
    """An interval whose ends slow as they near the quantity's bounds."""

    estimate: float
    free: ByReach
    room: dict[int, float]

    def reach(self, side: int, tail: float) -> float:
        reach = self.free.reach(side, tail)
        return reach / (1 + reach / self.room[side]) if self.room[side] else 0.0


@dataclass(frozen=True)
class OnLogs(ByReach):
    """A t interval for a mean. Where it has a bound, that side is found on the log of the distance to it."""

    estimate: float
    variance: Variance
    room: dict[int, float]

    def reach(self, side: int, tail: float) -> float:
        reach, room = -stdtrit(self.variance.df, tail) * self.variance.error, self.room[side]
        return float(-room * np.expm1(-reach / room) if np.isfinite(room) else reach)


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    quantity, variance = subject.quantity, subject.quantity.variance
    if quantity.trials_on_bound or not quantity.gradient.any():
        return stretched(subject)
    if quantity.resampling.sampling.is_series:
        return Hull(
            [_resampled_series(subject), through_function(quantity, StudentT(quantity.estimate, variance))]
        )
    room = {-1: quantity.estimate - quantity.range[0], 1: quantity.range[1] - quantity.estimate}
    if not quantity.has_geometry:
        leaning = Leaning(quantity.estimate, variance.error, np.inf, _slopes(quantity), {-1: 0.0, 1: 0.0})
        return Hull([stretched(subject), ShortOfBounds(quantity.estimate, leaning, room)])
    bends = {side: bend(quantity, side) for side in (-1, 1)}
    leaning = Leaning(quantity.estimate, variance.error, variance.df, _slopes(quantity), bends)
    plain: ConfidenceCurve = StudentT(quantity.estimate, variance.as_observed())
    if quantity.range[0] == 0 and quantity.of_group_means and quantity.of_group_means.is_linear:
        rooms = {side: np.inf if leaning.slopes[side] else room[side] for side in room}
        plain = OnLogs(quantity.estimate, variance.as_observed(), rooms)
    curve = through_function(quantity, Hull([plain, leaning]))
    return Hull([curve, stretched(subject)]) if _resamples_help(subject) else curve


def _resamples_help(subject: Bootstrapped) -> bool:
    """Not if some diverge, or if they break up small groups that have their own effects."""
    study, replicates = subject.listing.study_of(subject.quantity), subject.draws
    sound = (
        replicates.varies and np.isfinite(replicates.ordered).all() and not (study and study.splits_groups)
    )
    return subject.quantity.is_log_linear and bool(sound)


def _slopes(quantity: Quantity) -> dict[int, float]:
    variance, tail = quantity.variance, quantity.tail
    skewnesses = _UNSEEN_SKEW * variance.skewness, _POOLED_SHARE * tail.skewness * tail.stretch
    return {
        side: variance.error * max(0.0, *(side * skewness for skewness in skewnesses)) for side in (-1, 1)
    }


def _resampled_series(subject: Bootstrapped) -> ConfidenceCurve:
    quantity = subject.quantity
    if not quantity.has_geometry:
        return stretched(subject)
    if quantity.target and _needs_pivots(subject.study, quantity):
        return through_function(
            quantity, from_replicates(subject, PIVOTS if quantity.is_input else TANGENT_PIVOTS)
        )
    return Percentile(subject.draws)


def _needs_pivots(study: Study, _quantity: Quantity) -> bool:
    """A simulated series knows its own dependence, so each replicate's standard error can allow for it."""
    return study.is_a_series and isinstance(study.scheme, Errors)


def _description(spec: Spec) -> str:
    if scheme_named(spec.scheme or "pairs").is_for_series():
        return "the smallest that hold both a bootstrap interval and a t interval on the cosine variance"
    return "jackknife or stretched bootstrap intervals, widened towards the errors' long tail"


METHOD = IntervalMethod(
    description=_description,
    curve=_curve,
    needs=frozenset({Capability.SMOOTH}),
    uses_replicates=False,
    refuses=needs_smoothness,
    needs_pivots=_needs_pivots,
)
