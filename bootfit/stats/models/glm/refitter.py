"""Refits by maximum likelihood under new weights."""

from dataclasses import dataclass

import numpy as np

from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.glm.block_fits import BlockFits
from bootfit.stats.models.glm.sandwich import GlmSandwich
from bootfit.stats.models.refitter import Refits, WeightedRefitter

_BLOCK_CELLS = 2**20
_FEWEST = 4
_SHAPE_STEPS = 5


@dataclass(frozen=True)
class GlmRefitter(WeightedRefitter):
    fits: BlockFits

    @property
    def block(self) -> int:
        """Every pass reads a block's weights whole, and each replicate has matrices of its own."""
        dense = len(self.fit.sparse.dense) if self.fit.sparse else self.fit.rank
        cells = len(self.fit.residuals) + 4 * self.fit.rank * (dense + 4)
        most = _FEWEST if self.fit.crossed else super().block
        return min(most, max(1, _BLOCK_CELLS // cells // _FEWEST) * _FEWEST)

    @property
    def cost(self) -> float:
        return (3000 + self.fits.cost) * (_SHAPE_STEPS if self.fits.likelihood.family.shape else 1)

    @property
    def studentizing_cost(self) -> float:
        return super().studentizing_cost + len(self.fit.residuals) * (30 + self.fit.rank)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        tiles = self.scheme.passes(streams, several=studentized)
        found = self.fits.under(list(tiles()), targets.loadings)
        values = targets.estimates + found.shifts @ targets.loadings.T
        values = np.where(found.diverging, np.copysign(np.inf, values), values)
        values[found.lost] = np.nan
        if not studentized:
            return Refits(values, found.shifts)
        sandwich = GlmSandwich(self.fit, self.fits.likelihood, found.shapes)
        return Refits(values, found.shifts, sandwich.covariances(tiles, found.shifts))
