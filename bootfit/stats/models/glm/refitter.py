"""Refits by maximum likelihood under new weights."""

from dataclasses import dataclass

import numpy as np

from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.glm.block_fits import BlockFits
from bootfit.stats.models.glm.sandwich import GlmSandwich
from bootfit.stats.models.refitter import Refits, WeightedRefitter
from bootfit.stats.models.regression import Targets

_SHAPE_STEPS = 5


@dataclass(frozen=True)
class GlmRefitter(WeightedRefitter):
    fits: BlockFits

    @property
    def block(self) -> int:
        return min(super().block, self.fits.block)

    @property
    def cost(self) -> float:
        return (3000 + self.fits.cost) * (_SHAPE_STEPS if self.fits.likelihood.family.shape else 1)

    @property
    def studentizing_cost(self) -> float:
        return super().studentizing_cost + len(self.fit.residuals) * (30 + self.fit.rank)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        tiles = self.scheme.passes(streams, several=studentized)
        found = self.fits.under(list(tiles()), targets.loadings)
        values = targets.at(found.shifts)
        values = np.where(found.diverging, np.copysign(np.inf, values), values)
        values[found.lost] = np.nan
        covariances = None
        if studentized:
            covariances = GlmSandwich(self.fit, self.fits.likelihood, found.shapes).covariances(
                tiles, found.shifts
            )
        return Refits(
            values,
            np.where(found.unconverged[:, None], np.nan, found.shifts),
            covariances,
            unconverged=found.unconverged,
        )
