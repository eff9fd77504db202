"""Each interval's method for one quantity, built from the finished draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bootfit.arrays import Floats
from bootfit.spec import IntervalName
from bootfit.stats.adjustment import cosine_variance
from bootfit.stats.autoregressive import GRID
from bootfit.stats.cached import cached
from bootfit.stats.draws import Chunks, Draws
from bootfit.stats.inference import (
    CALIBRATION,
    GRID_STAGE,
    INVERSION,
    OTHERS,
    PIVOTS,
    SKEW,
    TANGENT_PIVOTS,
    VALUES,
    Inference,
)
from bootfit.stats.intervals import inverted, pivots, quantiles
from bootfit.stats.intervals.grid import Grid
from bootfit.stats.intervals.method import Method, Unavailable
from bootfit.stats.intervals.profile import Profile, Saddlepoint
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.skew import MATERIAL, skewness_of_sum
from bootfit.stats.stages import COEFFICIENTS, REPLICATES
from bootfit.stats.study import Study

_LEAST_LEAN, _MOST_LEAN, _UNSEEN_SKEW = 1e-3, 0.8, 1.5
_POOLED_SHARE = 0.8
"""Like those above, this is set by the coverage study."""


@dataclass(frozen=True)
class Evidence:
    inference: Inference
    chunks: Chunks
    index: int

    @property
    def study(self) -> Study:
        return self.inference.study

    @property
    def estimate(self) -> float:
        return float(self.study.quantities.estimates[self.index])

    @cached
    def draws(self) -> Draws:
        terms = len(self.study.quantities.terms)
        array, column = (COEFFICIENTS, self.index) if self.index < terms else (OTHERS, self.index - terms)
        return Draws(self.estimate, self.chunks.column(REPLICATES, array, column))

    def method(self, name: IntervalName) -> Method:
        """Raises `Unavailable`, as the method itself may."""
        if not self.draws.usable and name not in ("jackknife", "inverted", "profile", "saddlepoint", "grid"):
            raise Unavailable("no resample identifies it")
        if name in quantiles.PLAIN:
            return quantiles.PLAIN[name](self.draws)
        builders: dict[IntervalName, Callable[[], Method]] = {
            "bca": lambda: quantiles.bca(self.draws, self._changes(), self.study.fit.units),
            "calibrated": self._calibrated,
            "studentized": lambda: self._studentized(PIVOTS),
            "inverted": self._inverted,
            "grid": self._grid,
            "jackknife": lambda: self._mapped(self._jackknife()),
            "envelope": lambda: self._mapped(self._envelope()),
            "profile": lambda: self._mapped(self._by_likelihood(Profile)),
            "saddlepoint": lambda: self._mapped(self._by_likelihood(Saddlepoint)),
        }
        return builders[name]()

    def _changes(self) -> Floats:
        """As each row or cluster is left out."""
        quantities, deletion = self.study.quantities, self.study.deletion
        if not (function := quantities.function(self.index)):
            return deletion.changes(quantities.loadings[self.index])
        left_out = (
            quantities.estimates[function.columns] + deletion.changes(quantities.loadings[function.columns]).T
        )
        changes = function.expression(left_out) - self.estimate
        if not np.isfinite(changes).all():
            raise Unavailable("it is undefined when some row or cluster is left out")
        return changes

    def _calibrated(self) -> Method:
        return quantiles.Calibrated(self.draws, Draws(0, self.chunks.column(CALIBRATION, VALUES, self.index)))

    def _studentized(self, array: str) -> Method:
        drawn, error = self.chunks.column(REPLICATES, array, self.index), self.study.scheme_errors[self.index]
        return pivots.studentized(self.estimate, error, drawn, symmetric=self.study.spec.scheme == "sieve")

    def _mapped(self, tangent: Method) -> Method:
        """A function's interval, from its tangent's."""
        study, quantities = self.study, self.study.quantities
        if (
            not (function := quantities.function(self.index))
            or not (changes := study.changes(self.index)).any()
        ):
            return tangent
        error, start = float(np.linalg.norm(changes)), quantities.estimates[function.columns]
        moves = study.adjustments[self.index].centred(
            study.deletion.changes(quantities.loadings[function.columns])
        )
        step = moves @ changes / error
        return pivots.Mapped(
            lambda t: function.expression(start + t[:, None] * step), tangent, self.estimate, error
        )

    def _jackknife(self) -> pivots.AdjustedT:
        changes = self.study.changes(self.index)
        return pivots.AdjustedT(self.estimate, float(changes @ changes), self.study.adjustments[self.index])

    def _jackknives(self) -> Method:
        """With skewed errors, it leans towards their tail.

        The near end leans by the quantity's own skewness. The far end leans by more, as a sample shows less
        skew than there is. A mean has no other rows to vouch for the skew, so its near end stays put.
        """
        plain, pooled = self._jackknife(), self.study.distortion(self.index)
        if abs(pooled) <= MATERIAL or not plain.variance:
            return plain
        side = np.sign(pooled)
        own = -skewness_of_sum(self.study.changes(self.index)) * side
        near = pivots.Leaning(plain, side * own) if own > _LEAST_LEAN and not self.study.is_a_mean else plain
        far = pivots.Leaning(
            plain, side * min(max(_UNSEEN_SKEW * own, _POOLED_SHARE * abs(pooled)), _MOST_LEAN)
        )
        return pivots.Envelope(near, far)

    def _envelope(self) -> Method:
        study, skewed, loadings = (
            self.study,
            self.inference.by_skew,
            self.study.quantities.loadings[self.index],
        )
        array = TANGENT_PIVOTS if study.quantities.function(self.index) else PIVOTS
        if study.ordered:
            # Half way to even: a log-linear spread overstates the extreme rows, which decide the adjustment.
            spread = np.sqrt(study.clear_spread.at(study.fit.sample.x))
            cosine = pivots.AdjustedT(self.estimate, *cosine_variance(study.fit, loadings, spread))
            return pivots.Envelope(self._studentized(array), cosine)
        if self.index not in skewed:
            return pivots.Envelope(self._studentized(array), self._jackknives())
        plain = self._jackknife()
        error = np.sqrt(plain.variance) / plain.adjustment.scale * study.skew.inflation(loadings)
        drawn = (self.chunks.column(SKEW, VALUES, 2 * skewed.index(self.index) + model) for model in (0, 1))
        resampled = (pivots.studentized(self.estimate, error, each) for each in drawn)
        return reduce(pivots.Envelope, resampled, self._jackknives())

    def _grid(self) -> Method:
        study, series = self.study, self.study.autoregressive
        if not series or not (multiple := study.multiple_of_lag(self.index)):
            raise Unavailable(
                "it is for the coefficient of a plain lag of the response, where that is the only one"
            )
        drawn = [Draws(0, self.chunks.column(GRID_STAGE, VALUES, point)) for point in range(len(GRID))]
        return self._mapped(Grid(self.estimate, series.error * multiple, drawn))

    def _inverted(self) -> Method:
        error = self.study.robust_errors[self.index]
        if self.index not in self.inference.by_inversion:
            raise Unavailable(
                "the wild test takes only linear hypotheses" if error else "its standard error is 0"
            )
        first = inverted.PARTS * self.inference.by_inversion.index(self.index)
        parts = [self.chunks.column(INVERSION, VALUES, first + part) for part in range(inverted.PARTS)]
        return inverted.Inverted(self.estimate, error, parts, self.inference.wild_draws.exact)

    def _by_likelihood(self, kind: type[Profile]) -> Method:
        assert isinstance(self.study.fit, LogisticFit)
        return kind(self.study.fit, self.estimate, self.study.quantities.loadings[self.index])
