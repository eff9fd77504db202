"""Each interval's method for one quantity, built from the finished draws."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bootfit.arrays import Floats
from bootfit.spec import IntervalName
from bootfit.stats.adjustment import cosine_variance
from bootfit.stats.cached import cached
from bootfit.stats.draws import Chunks, Draws
from bootfit.stats.inference import CALIBRATION, INVERSION, OTHERS, PIVOTS, SKEW, VALUES, Inference
from bootfit.stats.intervals import inverted, pivots, quantiles
from bootfit.stats.intervals.method import Method, Unavailable
from bootfit.stats.intervals.profile import Profile
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.stages import COEFFICIENTS, REPLICATES
from bootfit.stats.study import Study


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
        if not self.draws.usable and name not in ("jackknife", "inverted", "profile"):
            raise Unavailable("no resample identifies it")
        builders: dict[IntervalName, Callable[[], Method]] = {
            "percentile": lambda: quantiles.Percentile(self.draws),
            "basic": lambda: quantiles.basic(self.draws),
            "normal": lambda: quantiles.Normal(self.draws),
            "bca": self._bca,
            "calibrated": self._calibrated,
            "studentized": self._studentized,
            "jackknife": self._jackknife,
            "envelope": self._envelope,
            "inverted": self._inverted,
            "profile": self._profile,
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

    def _bca(self) -> Method:
        units = self.study.fit.units
        changes = self._changes() if self.study.clustered else self._changes()[units.order]
        sizes = np.diff(units.strata)
        means = np.add.reduceat(changes, units.strata[:-1]) / sizes
        return quantiles.bca(
            self.draws, (np.repeat(means, sizes) - changes) * np.repeat(1 - 1 / sizes, sizes)
        )

    def _calibrated(self) -> Method:
        return quantiles.Calibrated(self.draws, Draws(0, self.chunks.column(CALIBRATION, VALUES, self.index)))

    def _studentized(self) -> Method:
        drawn, error = (
            self.chunks.column(REPLICATES, PIVOTS, self.index),
            self.study.scheme_errors[self.index],
        )
        return pivots.studentized(self.estimate, error, drawn, symmetric=self.study.spec.scheme == "sieve")

    def _jackknife(self) -> Method:
        quantities, adjustment = self.study.quantities, self.study.adjustments[self.index]
        changes = self.study.deletion.changes(quantities.loadings[self.index])
        if not (function := quantities.function(self.index)) or not changes.any():
            return pivots.AdjustedT(self.estimate, float(changes @ changes), adjustment)
        start = quantities.estimates[function.columns]
        step = (
            self.study.deletion.changes(quantities.loadings[function.columns])
            @ changes
            / np.linalg.norm(changes)
        )
        return pivots.Mapped(lambda t: function.expression(start + t[:, None] * step), adjustment)

    def _envelope(self) -> Method:
        study, skewed = self.study, self.inference.by_skew
        if study.ordered:
            # Half way to even: a log-linear spread overstates the extreme rows, which decide the adjustment.
            spread = np.sqrt(study.clear_spread.at(study.fit.sample.x))
            cosine = pivots.AdjustedT(
                self.estimate, *cosine_variance(study.fit, study.quantities.loadings[self.index], spread)
            )
            return pivots.Envelope(self._studentized(), cosine)
        if self.index not in skewed:
            return pivots.Envelope(self._studentized(), self._jackknife())
        drawn = (
            self.chunks.column(SKEW, VALUES, skewed.index(self.index) + model * len(skewed))
            for model in (0, 1)
        )
        resampled = (
            pivots.studentized(self.estimate, study.robust_errors[self.index], each) for each in drawn
        )
        return reduce(pivots.Envelope, resampled, self._jackknife())

    def _inverted(self) -> Method:
        error = self.study.robust_errors[self.index]
        if self.index not in self.inference.by_inversion:
            raise Unavailable(
                "the wild test takes only linear hypotheses" if error else "its standard error is 0"
            )
        first = inverted.PARTS * self.inference.by_inversion.index(self.index)
        parts = [self.chunks.column(INVERSION, VALUES, first + part) for part in range(inverted.PARTS)]
        return inverted.Inverted(self.estimate, error, parts, self.inference.wild_draws.exact)

    def _profile(self) -> Method:
        fit, quantities = self.study.fit, self.study.quantities
        if quantities.function(self.index) or not isinstance(fit, LogisticFit):
            raise Unavailable("only a linear combination of the coefficients can be profiled")
        return Profile(fit, self.estimate, quantities.loadings[self.index])
