"""Least squares under new weights W. With X = QR and residuals e, the refit is β + R⁻¹ (Q'WQ)⁻¹ Q'We."""

from dataclasses import replace
from typing import cast

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import solve_block
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.basis.moments import FEWEST_SINGLES, Moments, NormalEquations
from bootfit.stats.models.conditioning import Conditioning
from bootfit.stats.models.least_squares.conjugate_gradients import ConjugateGradients
from bootfit.stats.models.least_squares.reweighted_sandwich import ReweightedSandwich
from bootfit.stats.models.refitter import Refits, WeightedRefitter
from bootfit.stats.models.regression import Targets
from bootfit.stats.resampling.scheme import Tiles

_QUICK_BLOCK, _SMALL_BLOCK, _FEW_UNITS = 128, 512, 4096
"""Python holds the GIL between kernels, so threads gain on a small design only if its blocks are large."""


class Reweighted(WeightedRefitter):
    @cached
    def equations(self) -> NormalEquations:
        return self.fit.basis.normal_equations(self.fit.columns, self.fit.sampling)

    @cached
    def _conditioning(self) -> Conditioning | None:
        dense = isinstance(self.equations, Moments) and self.equations.gains_from_singles
        return Conditioning.of(self.fit, self.scheme) if dense else None

    @property
    def allows_singles(self) -> bool:
        return bool(self._conditioning and self._conditioning.allows_singles)

    @cached
    def _quickest_equations(self) -> NormalEquations:
        return cast(Moments, self.equations).with_singles() if self.allows_singles else self.equations

    @cached
    def _solver(self) -> ConjugateGradients | None:
        return ConjugateGradients.if_cheaper(self.fit, self._conditioning) if self._conditioning else None

    @cached
    def _sandwich(self) -> ReweightedSandwich:
        return ReweightedSandwich(self.fit)

    @property
    def block(self) -> int:
        """Many levels need room for their sums. Where a tile is quick, more replicates share its calls."""
        quick = self.fit.rank < FEWEST_SINGLES or self.allows_singles
        least = _SMALL_BLOCK if self.fit.sampling.count <= _FEW_UNITS else _QUICK_BLOCK
        most = max(super().block, least) if quick else super().block
        return min(most, (self._solver or self.equations).block)

    @property
    def cost(self) -> float:
        return (self._solver or self.equations).cost

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        tiles = self.scheme.passes(streams, several=studentized)
        if self._solver and (shifts := self._solver.shifts(tiles(), len(streams))) is not None:
            refits = Refits(targets.at(shifts), shifts)
        else:
            refits = self.solved(self._quickest_equations.sums(tiles(), len(streams)), streams, targets)
        return self.studentized(refits, tiles) if studentized else refits

    def solved(self, sums: tuple[Floats, Floats], streams: Words, targets: Targets) -> Refits:
        (solution, null, doubtful), rotation = solve_block(*sums), self.equations.rotation
        solution, null = solution[: len(rotation)].T, null[: len(rotation)].T
        shifts = solution @ rotation.T
        values = targets.at(shifts)
        if len(singular := np.flatnonzero(null.any(axis=1))):
            lost = targets.move_along(null[singular] @ rotation.T)
            values[singular] = np.where(lost, np.nan, values[singular])
        for k in np.flatnonzero(doubtful):
            values[k] = self._refit_gathered(streams[k : k + 1], targets)
        return Refits(values, shifts)

    def studentized(self, refits: Refits, tiles: Tiles) -> Refits:
        return replace(refits, covariances=self._sandwich.covariances(tiles, refits.shifts))

    def explained(self, streams: Words) -> Floats:
        """Find how far the refits lower their resamples' sums of squared residuals."""
        return self.equations.explained(self.scheme.tiles(streams.copy()), len(streams))

    def _refit_gathered(self, stream: Words, targets: Targets) -> Floats:
        """Take the slow, rank-revealing path, for the rare resample that is nearly singular."""
        resample = self.fit.sample.redrawn(self.draw(stream))
        return targets.estimates + self.fit.changes_on(resample, targets.contrasts)
