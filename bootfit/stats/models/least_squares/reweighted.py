"""Least squares under new weights W. With X = QR and residuals e, the refit is β + R⁻¹ (Q'WQ)⁻¹ Q'We."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import solve_block
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.conditioning import Conditioning
from bootfit.stats.models.crossed.moments import CrossedMoments
from bootfit.stats.models.fit import ORTHOGONAL, Fit, Targets
from bootfit.stats.models.least_squares.conjugate_gradients import ConjugateGradients
from bootfit.stats.models.least_squares.reweighted_sandwich import ReweightedSandwich
from bootfit.stats.models.least_squares.sparse_effects import SparseEffects
from bootfit.stats.models.moments import FEWEST_SINGLES, Moments, NormalEquations
from bootfit.stats.models.refitter import Refits, WeightedRefitter
from bootfit.stats.resampling.scheme import Tiles

_QUICK_BLOCK = 128


def moments_of(fit: Fit) -> NormalEquations:
    if fit.crossed:
        return CrossedMoments.of(fit)
    return SparseEffects.if_cheaper(fit) or Moments.of(fit)


class Reweighted(WeightedRefitter):
    @cached
    def moments(self) -> NormalEquations:
        return moments_of(self.fit)

    @cached
    def _conditioning(self) -> Conditioning | None:
        dense = isinstance(self.moments, Moments) and self.moments.gains_from_singles
        return Conditioning.of(self.fit, self.scheme) if dense else None

    @property
    def allows_singles(self) -> bool:
        return bool(self._conditioning and self._conditioning.allows_singles)

    @cached
    def _quickest_moments(self) -> NormalEquations:
        return self._all_moments.with_singles() if self.allows_singles else self.moments

    @cached
    def _solver(self) -> ConjugateGradients | None:
        return ConjugateGradients.if_cheaper(self.fit, self._conditioning) if self._conditioning else None

    @cached
    def _sandwich(self) -> ReweightedSandwich:
        return ReweightedSandwich(self.fit)

    @property
    def block(self) -> int:
        """Each of many levels needs sums of its own. Where a tile is quick, more share its calls."""
        quick = self.fit.rank < FEWEST_SINGLES or self.allows_singles
        most = max(super().block, _QUICK_BLOCK) if quick else super().block
        return min(most, (self._solver or self.moments).block)

    @property
    def cost(self) -> float:
        return (self._solver or self.moments).cost

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        tiles = self.scheme.passes(streams, several=studentized)
        if self._solver and (shifts := self._solver.shifts(tiles(), len(streams))) is not None:
            refits = Refits(targets.estimates + shifts @ targets.loadings.T, shifts)
        else:
            refits = self.solved(self._quickest_moments.sums(tiles(), len(streams)), streams, targets)
        return self.studentized(refits, tiles) if studentized else refits

    def solved(self, sums: tuple[Floats, Floats], streams: Words, targets: Targets) -> Refits:
        solution, null, doubtful = solve_block(*sums)
        solution, null = (each[: len(self.moments.rotation)] for each in (solution, null))
        shifts = solution.T @ self.moments.rotation.T
        values = targets.estimates + shifts @ targets.loadings.T
        if len(some := np.flatnonzero(null.any(axis=0))):
            lost = null.T[some] @ self.moments.rotation.T
            lengths = np.outer(np.linalg.norm(lost, axis=1), targets.lengths)
            values[some] = np.where(
                np.abs(lost @ targets.loadings.T) > ORTHOGONAL * lengths, np.nan, values[some]
            )
        for k in np.flatnonzero(doubtful):
            values[k] = self._refit_gathered(streams[k : k + 1], targets)
        return Refits(values, shifts)

    def studentized(self, refits: Refits, tiles: Tiles) -> Refits:
        return replace(refits, covariances=self._sandwich.covariances(tiles, refits.shifts))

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
