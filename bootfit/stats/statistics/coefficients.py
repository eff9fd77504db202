"""A model's coefficients and their linear combinations, vectorised since there may be a thousand."""

from collections.abc import Sequence

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.refitter import Refits, Refitter
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.variance import UNKNOWN, Variance
from bootfit.stats.statistics.statistic import Block, Influence, Statistic
from bootfit.stats.variance.geometry import Geometry
from bootfit.stats.variance.sandwich import nesting_factor, robust_covariance

_ROUNDING = 1e-13
"""In standard errors."""


class Coefficients(Statistic):
    """Its numbers are called targets. Coefficients come first, and all are added before any refit."""

    estimates: list[float]
    of_model = linked = True

    def __init__(self, geometry: Geometry, smooth: bool, has_closed_form: bool = True) -> None:
        self.geometry, self.fit, self.resampling = geometry, geometry.fit, geometry.resampling
        self.smooth, self.has_closed_form = smooth, smooth and has_closed_form
        self.is_tied = self.fit.is_tied
        self.estimates, self._contrasts, self._loadings = [], list[Floats](), list[Floats]()
        self._refitters: dict[SharedResampling, Refitter] = {}
        self.add(self.fit.own_contrasts())
        if smooth and not has_closed_form:
            self.kin, self.largest_block = [self], self.refitter().block

    def add(self, contrasts: Floats, offsets: Floats | float | None = None) -> range:
        added = self.fit.targets(contrasts, 0.0 if offsets is None else offsets)
        # A group with no events has a mean of 0, and not of rounding, which a ratio would divide by.
        rounding = _ROUNDING * np.sqrt(np.mean(np.square(self.fit.residuals))) * added.lengths
        self.estimates += np.where(np.abs(added.estimates) < rounding, 0.0, added.estimates).tolist()
        self._contrasts += list(contrasts)
        self._loadings += list(added.loadings)
        return range(len(self.estimates) - len(contrasts), len(self.estimates))

    @cached
    def targets(self) -> Targets:
        return Targets(np.array(self._contrasts), np.array(self.estimates), np.array(self._loadings))

    def refitter(self, resampling: SharedResampling | None = None) -> Refitter:
        """By default, for the job's own scheme."""
        resampling = resampling or self.resampling
        if resampling not in self._refitters:
            self._refitters.setdefault(resampling, resampling.refitter(self.fit, self.geometry.rows))
        return self._refitters[resampling]

    def refits(self, block: Block) -> Refits:
        return self.refitter(block.resampling).refit(block.streams, self.targets)

    def replicates(self, block: Block) -> Floats:
        return block.once(self.refits).values

    def fitting(self, block: Block) -> tuple[Floats, Floats]:
        return block.once(self.refits).fitting(self.fit)

    def multipliers(self, block: Block) -> Floats:
        """What each resample multiplies the weights of the fit's rows by."""
        rows = self.geometry.rows
        return block.weights(np.arange(len(self.fit.residuals)) if rows is None else rows)

    def influence(self, index: int) -> Influence:
        return Influence({self.geometry: self._loadings[index]})

    def rests_on_one(self, index: int) -> bool:
        return bool(self._rest_on_one[index])

    @cached
    def _rest_on_one(self) -> Bools:
        return self.geometry.need_one_unit(self.targets.loadings)

    @cached
    def inferable(self) -> Bools:
        """Which targets resampling can say anything about."""
        return np.asarray(np.isfinite(self.targets.estimates + self.targets.lengths) & ~self._rest_on_one)

    @cached
    def variances(self) -> list[Variance]:
        moving = self.inferable & (self.targets.lengths > 0)
        found = iter(self.geometry.variances(self.targets.loadings[moving]) if moving.any() else ())
        return [next(found) if moves else UNKNOWN for moves in moving]

    def robust_covariance(self, indices: Sequence[int]) -> Floats:
        """Centred within strata, if the jackknife of all these targets is."""
        centred = self.fit.sampling.strata and all(self.variances[index].within_strata for index in indices)
        return self._stratified_covariance if centred else self.plain_covariance

    @cached
    def robust_errors(self) -> Floats:
        return np.asarray(self.pivot_errors * np.sqrt(nesting_factor(self.fit)))

    @cached
    def pivot_errors(self) -> Floats:
        """The robust errors, as a draw of the wild bootstrap finds its own."""
        if not self.fit.sampling.strata:
            return self.errors(self.plain_covariance)
        centred = np.array([variance.within_strata for variance in self.variances])
        return np.where(centred, self.errors(self._stratified_covariance), self.errors(self.plain_covariance))

    @cached
    def plain_covariance(self) -> Floats:
        return robust_covariance(self.fit)

    @cached
    def _stratified_covariance(self) -> Floats:
        return robust_covariance(self.fit, self.fit.sampling.strata)

    def errors(self, covariance: Floats) -> Floats:
        """The targets' standard errors under a covariance of Q's coordinates."""
        loadings = self.targets.loadings
        variances = np.vecdot(loadings @ covariance, loadings)
        # A two-way variance is a difference, which can be negative.
        known = self.inferable & ((variances >= 0) | (not self.fit.groupings))
        return np.where(known, np.sqrt(np.maximum(variances, 0)), np.nan)
