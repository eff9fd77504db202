"""Least squares under new weights W. With X = QR and residuals e, the refit is β + R⁻¹ (Q'WQ)⁻¹ Q'We."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import solve_block
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.crossed.moments import CrossedMoments
from bootfit.stats.models.fit import ORTHOGONAL, Fit, Targets
from bootfit.stats.models.least_squares.reweighted_sandwich import ReweightedSandwich
from bootfit.stats.models.least_squares.sparse_effects import SparseEffects
from bootfit.stats.models.moments import Moments, NormalEquations
from bootfit.stats.models.refitter import Refits, WeightedRefitter


def moments_of(fit: Fit) -> NormalEquations:
    if fit.crossed:
        return CrossedMoments.of(fit)
    return SparseEffects.if_cheaper(fit) or Moments.of(fit)


class Reweighted(WeightedRefitter):
    @cached
    def moments(self) -> NormalEquations:
        return moments_of(self.fit)

    @cached
    def _sandwich(self) -> ReweightedSandwich:
        return ReweightedSandwich(self.fit)

    @property
    def block(self) -> int:
        """Each of many levels needs sums of its own."""
        return min(super().block, self.moments.block)

    @property
    def cost(self) -> float:
        return self.moments.cost

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        sums = self.moments.sums(self.scheme.tiles(streams.copy()), len(streams))
        return self.solved(sums, streams, targets, studentized)

    def solved(
        self, sums: tuple[Floats, Floats], streams: Words, targets: Targets, studentized: bool
    ) -> Refits:
        solution, null, doubtful = solve_block(*sums)
        solution, null = (each[: len(self.moments.rotation)] for each in (solution, null))
        loadings = targets.loadings @ self.moments.rotation
        values = targets.estimates + solution.T @ loadings.T
        if null.any():
            lengths = np.outer(np.linalg.norm(null, axis=0), np.linalg.norm(loadings, axis=1))
            values[np.abs(null.T @ loadings.T) > ORTHOGONAL * lengths] = np.nan
        for k in np.flatnonzero(doubtful):
            values[k] = self._refit_gathered(streams[k : k + 1], targets)
        shifts = solution.T @ self.moments.rotation.T
        if not studentized:
            return Refits(values, shifts)
        return Refits(
            values, shifts, self._sandwich.covariances(lambda: self.scheme.tiles(streams.copy()), shifts)
        )

    def explained(self, streams: Words) -> Floats:
        """How far each refit lowers its resample's sum of squared residuals."""
        moments = self._all_moments
        dense, levels = moments.sums(self.scheme.tiles(streams.copy()), len(streams))
        sides = np.vstack([dense[len(dense) - moments.size :], levels[:, moments.size]])
        return np.asarray((solve_block(dense, levels)[0] * sides).sum(axis=0))

    @cached
    def _all_moments(self) -> Moments:
        return self.moments if isinstance(self.moments, Moments) else Moments.of(self.fit)

    def _refit_gathered(self, stream: Words, targets: Targets) -> Floats:
        """The slow, rank-revealing path, for the rare resample that is nearly singular."""
        resample = self.fit.sample.redrawn(self.draw(stream))
        return targets.estimates + self.fit.changes_on(resample, targets.contrasts)
