"""The jackknife and robust variances of a fit's quantities, found together since they share most work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Fit
from bootfit.stats.variance.effective_df import Adjustment
from bootfit.stats.variance.parts import ModelPart
from bootfit.stats.variance.sandwich import nesting_factor, robust_covariance


@dataclass(frozen=True)
class Variances:
    part: ModelPart
    estimates: Floats
    loadings: Floats
    """How each quantity moves with Q's coordinates."""

    @property
    def fit(self) -> Fit:
        return self.part.fit

    @cached
    def rests_on_one(self) -> Bools:
        return self.part.need_one_unit(self.loadings)

    @cached
    def inferable(self) -> Bools:
        """Which quantities resampling can say anything about."""
        lengths = np.linalg.norm(self.loadings, axis=1)
        return np.asarray(np.isfinite(self.estimates + lengths) & ~self.rests_on_one)

    @cached
    def adjustments(self) -> list[Adjustment]:
        found = iter(self.part.own_adjustments(self.loadings[self.inferable]))
        return [next(found) if known else Adjustment(np.nan, np.nan) for known in self.inferable]

    def changes(self, index: int) -> Floats:
        """The jackknife's, whose squares add up to its variance. A function's are those of its tangent."""
        return self.adjustments[index].centred(self.part.own_changes(self.loadings[index]))

    def robust_covariance(self, indices: Sequence[int]) -> Floats:
        """Centred within strata, if the jackknife of all these quantities is."""
        centred = self.fit.sampling.strata and all(self.adjustments[index].strata for index in indices)
        return self._stratified_covariance if centred else self.plain_covariance

    @cached
    def robust_errors(self) -> Floats:
        return np.asarray(self.pivot_errors * np.sqrt(nesting_factor(self.fit)))

    @cached
    def pivot_errors(self) -> Floats:
        """The robust errors, as a draw of the wild bootstrap finds its own."""
        centred = np.array([each.strata is not None for each in self.adjustments])
        errors = np.full(len(centred), np.nan)
        for alike in (np.flatnonzero(each) for each in (centred, ~centred) if each.any()):
            errors[alike] = self.errors(self.robust_covariance(alike.tolist()))[alike]
        return errors

    @cached
    def plain_covariance(self) -> Floats:
        return robust_covariance(self.fit)

    @cached
    def _stratified_covariance(self) -> Floats:
        return robust_covariance(self.fit, self.fit.sampling.strata)

    def shows_no_noise(self, index: int) -> bool:
        """Whether the rows that decide a quantity are fitted exactly, though others are not."""
        loadings = self.loadings[index]
        classical = self.fit.sigma * np.linalg.norm(loadings)
        # The robust error is the root of a rounded variance, so it can only raise the suspicion.
        if not self.robust_errors[index] < 1e-6 * classical:
            return False
        return bool(np.linalg.norm(self.changes(index)) < 1e-11 * classical)

    def errors(self, covariance: Floats) -> Floats:
        """The quantities' standard errors under a covariance of Q's coordinates."""
        loadings = self.loadings
        variances = np.einsum("tr,tr->t", loadings @ covariance, loadings)
        # A two-way variance is a difference, which can be negative.
        known = self.inferable & ((variances >= 0) | (not self.fit.views))
        return np.where(known, np.sqrt(np.maximum(variances, 0)), np.nan)
