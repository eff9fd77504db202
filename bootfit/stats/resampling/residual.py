"""Errors drawn from the centred e/√(1−h) (Davison and Hinkley, 1997, section 6.2.3)."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.picks import draw_from
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Fitted, IndependentErrors


class Residual(IndependentErrors):
    @classmethod
    def describe(cls, spec: Spec) -> str:
        return "resampling leverage-adjusted residuals"

    @cached
    def pool(self) -> Floats:
        return residual_pool(self.fit, self.fit.residuals)

    def next_multipliers(self, streams: Words, count: int) -> Floats:
        return picks(streams, self.pool, count)


def residual_pool(fit: Fitted, residuals: Floats) -> Floats:
    pool = over_leverage(residuals, fit.leverage, 0.5)[1 - fit.leverage > LOST]
    return np.asarray(pool - pool.mean())


def picks(streams: Words, pool: Floats, count: int) -> Floats:
    drawn = aligned(len(streams), count)
    draw_from(streams, pool, drawn)
    return drawn


SCHEME = Residual
