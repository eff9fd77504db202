"""Least squares under new weights, with several large absorbed factors."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import solve_block
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.crossed.moments import CrossedMoments, normal_equations
from bootfit.stats.models.least_squares.reweighted import Reweighted


class Iterated(Reweighted):
    @cached
    def moments(self) -> CrossedMoments:
        return CrossedMoments.of(self.fit)

    def within_products(self, streams: Words) -> Floats:
        """Each resample's weighted cross products of Q's columns and then the residuals, once the effects
        are taken out of them under its own weights.
        """
        return self.moments.within_products(self._weights(streams))

    def explained(self, streams: Words) -> Floats:
        plain, by_effects = self.moments.products(self._weights(streams))
        within = plain - by_effects
        shifts = solve_block(*normal_equations(within))[0]
        return np.asarray(by_effects[:, -1, -1] + np.vecdot(shifts.T, within[:, -1, :-1]))

    def _weights(self, streams: Words) -> Floats:
        return np.hstack(list(self.scheme.tiles(streams.copy())))
