"""Refits with several large absorbed factors. Each Newton step solves for their effects by iteration."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.models.glm.block_fits import BlockFits, Maxima
from bootfit.stats.models.glm.likelihood import row_order

_USUAL_STEPS = 8


class IteratedFits(BlockFits):
    @property
    def cost(self) -> float:
        cells, rank = self.likelihood.cells, self.fit.rank
        assert cells
        return _USUAL_STEPS * (cells.cost(rank) + cells.cost(1) + len(self.likelihood.y) * (40 + 10 * rank))

    def under(self, tiles: list[Floats], loadings: Floats) -> Maxima:
        weights = self.fit.sampling.spread(np.hstack(tiles))[:, self._order]
        return self._by_newton(np.ascontiguousarray(weights), loadings)

    @cached
    def _order(self) -> Ints | slice:
        return row_order(self.fit)
