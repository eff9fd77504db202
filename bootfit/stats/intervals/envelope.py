"""The smallest interval that holds both a resampled one and a t interval, which fail in different cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import ndtr

from bootfit.arrays import Arrays
from bootfit.spec import Spec
from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.composite import Composite
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.intervals.jackknife import AdjustedT, Leaning, adjusted_t, jackknife
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, pivot_count, quantiles
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.intervals.studentized import from_replicates, studentized
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.least_squares.fixed_x import whole_row_block
from bootfit.stats.models.least_squares.perturbation import perturbation_cost
from bootfit.stats.names import PIVOTS, SKEW, TANGENT_PIVOTS, VALUES
from bootfit.stats.registry import scheme_named
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study
from bootfit.stats.variance.long_run import cosine_variance
from bootfit.stats.variance.skew import MATERIAL, skewness_of_sum

_LEAST_LEAN, _MOST_LEAN, _UNSEEN_SKEW = 1e-3, 0.8, 1.5
_POOLED_SHARE = 0.8
"""These are set by the coverage study."""


@dataclass(frozen=True)
class Envelope(ConfidenceCurve):
    """The smallest interval that holds two others."""

    first: ConfidenceCurve
    second: ConfidenceCurve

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


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    estimand = subject.estimand
    if not isinstance(estimand, ModelQuantity):
        return _for_any_quantity(subject)
    study = subject.study
    if subject.place("envelope") is None and not study.offers(Capability.PIVOTS):
        return Envelope(Percentile(subject.draws), through_function(estimand, _by_t(study, estimand)))
    curve = through_function(estimand, _for_tangent(subject, estimand))
    if study.pools_residuals and study.fit.likelihood and not study.splits_groups:
        # The others see only the working regression, and the replicates how the likelihood curves.
        return Envelope(curve, Percentile(subject.draws))
    return curve


def _for_any_quantity(subject: Bootstrapped) -> ConfidenceCurve:
    estimand = subject.estimand
    curve = Envelope(Percentile(subject.draws), jackknife(estimand))
    if not (
        isinstance(estimand, Composite) and estimand.may_have_a_tail and abs(estimand.skewness) > MATERIAL
    ):
        return curve
    far = np.clip(_UNSEEN_SKEW * estimand.skewness, -_MOST_LEAN, _MOST_LEAN)
    leaning = Leaning(adjusted_t(estimand), far)
    towards_an_end = np.isfinite(estimand.range[int(far > 0)])
    return Envelope(curve, through_function(estimand, leaning) if towards_an_end else leaning)


def _for_tangent(subject: Bootstrapped, quantity: ModelQuantity) -> ConfidenceCurve:
    study, place = subject.study, subject.place("envelope")
    if place is None:
        resampled = from_replicates(subject, TANGENT_PIVOTS if quantity.function else PIVOTS)
        return Envelope(resampled, _by_t(study, quantity))
    plain = adjusted_t(quantity)
    error = np.sqrt(plain.variance) / plain.adjustment.scale * study.part.skew.inflation(quantity.loadings)
    drawn = (subject.column(SKEW, 2 * place + model) for model in (0, 1))
    pooled = (studentized(quantity.estimate, error, each) for each in drawn)
    return reduce(Envelope, pooled, _leaning_t(study, quantity))


def _by_t(study: Study, quantity: ModelQuantity) -> ConfidenceCurve:
    return (_cosine_t if study.is_a_series else _leaning_t)(study, quantity)


def _cosine_t(study: Study, quantity: ModelQuantity) -> ConfidenceCurve:
    # Half way to even: a log-linear spread overstates the extreme rows, which decide the adjustment.
    spread = np.sqrt(study.clear_spread.at(study.fit.sample.x))
    return AdjustedT(quantity.estimate, *cosine_variance(study.fit, quantity.loadings, spread))


def _leaning_t(study: Study, quantity: ModelQuantity) -> ConfidenceCurve:
    """The jackknife's interval which, with skewed errors, leans towards their tail.

    The near end leans by the quantity's own skewness. The far end leans by more, as a sample shows less
    skew than there is. A mean has no other rows to vouch for the skew, so its near end stays put.
    """
    plain, pooled = adjusted_t(quantity), study.skewness(quantity)
    if abs(pooled) <= MATERIAL or not plain.variance:
        return plain
    side = np.sign(pooled)
    own = -skewness_of_sum(quantity.changes()) * side
    near = Leaning(plain, side * own) if own > _LEAST_LEAN and not study.is_a_mean else plain
    far = min(max(_UNSEEN_SKEW * own, _POOLED_SHARE * abs(pooled)), _MOST_LEAN)
    return Envelope(near, Leaning(plain, side * far))


def _draws_pooled_errors(study: Study, quantity: ModelQuantity) -> bool:
    """The mean of plain rows has no other rows to learn from, so it uses the job's own replicates."""
    plain_mean = study.is_a_mean and not (study.sampling.clustered or study.sampling.strata)
    return study.pools_residuals and not plain_mean and bool(quantity.loadings.any())


def _needs_pivots(study: Study, quantity: ModelQuantity) -> bool:
    return (
        study.offers(Capability.PIVOTS)
        and bool(quantity.loadings.any())
        and not _draws_pooled_errors(study, quantity)
    )


def _work(study: Study, quantities: Sequence[ModelQuantity]) -> Work:
    fit, count = study.fit, len(quantities)
    draw = study.part.skew.pivots(np.array([each.loadings for each in quantities]))

    def compute(_first: int, streams: Words) -> Arrays:
        return {VALUES: draw(streams).reshape(len(streams), -1)}

    cost = count * perturbation_cost(fit, 1) if fit.sampling.clustered else perturbation_cost(fit, count)
    return Work(
        study.own(SKEW), study.key(SKEW), compute, pivot_count, whole_row_block(fit), 2 * cost, 2 * count
    )


def _description(spec: Spec) -> str:
    series = scheme_named(spec.scheme or "pairs").is_for_series()
    other = "an adjusted cosine-variance t" if series else "an adjusted jackknife"
    return f"the smallest that hold both a bootstrap interval and {other} interval"


METHOD = IntervalMethod(
    description=_description,
    curve=_curve,
    needs=frozenset({Capability.SMOOTH}),
    refuses=quantiles,
    needs_pivots=_needs_pivots,
    work=_work,
    draws_for=_draws_pooled_errors,
)
