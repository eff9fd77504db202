"""Schemes that keep X, and add new errors to the fitted values."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Floats
from bootfit.spec import WildWeights
from bootfit.stats.cached import cached
from bootfit.stats.fit import Fit, Targets
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.picks import draw_from, draw_signs, draw_uniforms
from bootfit.stats.kernels.products import add_table, aligned
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import Words
from bootfit.stats.robust import Perturbation, over_leverage
from bootfit.stats.sample import Drawn
from bootfit.stats.schemes.scheme import Refits, Scheme

_GOLDEN = (1 + np.sqrt(5)) / 2
_WEBB = np.array([-1, -1, -1, 1, 1, 1]) * np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5])


class NewErrors(Scheme):
    @abstractmethod
    def multipliers(self, streams: Words) -> Floats:
        """Streams by units: what each unit's `base` is multiplied by. Advances the streams."""

    @property
    def base(self) -> Floats:
        return np.ones(len(self.fit.residuals))

    @property
    def cost(self) -> float:
        return self.fit.units.count * (0.7 + self.fit.rank / 30)

    @cached
    def perturbation(self) -> Perturbation:
        return Perturbation(self.fit, self.base, np.eye(self.fit.rank))

    def covariances(self, multipliers: Floats, shifts: Floats) -> Floats:
        return self.perturbation.covariances(multipliers, shifts)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        if not studentized:
            return Refits(targets.estimates + self.shifts(streams.copy()) @ targets.loadings.T)
        shifts, covariances = [], []
        for multipliers in map(self.multipliers, self._parts(streams)):
            shifts.append(self.perturbation.shifts(multipliers))
            covariances.append(self.covariances(multipliers, shifts[-1]))
        return Refits(targets.estimates + np.vstack(shifts) @ targets.loadings.T, np.concatenate(covariances))

    def shifts(self, streams: Words) -> Floats:
        return np.vstack([self.perturbation.shifts(self.multipliers(part)) for part in self._parts(streams)])

    def cross_products(self, streams: Words) -> Floats:
        return np.concatenate([self._cross_products(part) for part in self._parts(streams)])

    def _parts(self, streams: Words) -> Iterator[Words]:
        size = whole_row_block(self.fit)
        return (streams[first : first + size].copy() for first in range(0, len(streams), size))

    def _cross_products(self, streams: Words) -> Floats:
        errors = self.fit.units.spread(self.multipliers(streams)) * self.base
        fixed, among_fixed = self._fixed
        products = np.tile(among_fixed, (len(streams), 1, 1))
        products[:, -2] = products[:, :, -2] = errors @ fixed.T
        products[:, -2, -2] = np.square(errors).sum(axis=1)
        return products

    @cached
    def _fixed(self) -> tuple[Floats, Floats]:
        columns = np.vstack([self.fit.q.T, np.zeros(len(self.fit.q)), self.fit.root_weights])
        return columns, columns @ columns.T

    def draw(self, stream: Words) -> Drawn:
        errors = self.fit.units.spread(self.multipliers(stream.copy())[0]) * self.base
        response = self.fit.fitted + errors / self.fit.sample.root_weights
        return Drawn(np.arange(len(errors)), np.ones(len(errors)), response)


class Independent(NewErrors):
    """Each unit's multiplier is a draw of its own, so they can be used a tile at a time, while in cache."""

    @abstractmethod
    def next_multipliers(self, streams: Words, count: int) -> Floats: ...

    def multipliers(self, streams: Words) -> Floats:
        return self.next_multipliers(streams, self.fit.units.count)

    def shifts(self, streams: Words) -> Floats:
        scores, sums = self.perturbation.by_coordinate, np.zeros((self.fit.rank, len(streams)))
        for tile in (scores[:, start : start + TILE] for start in range(0, scores.shape[1], TILE)):
            add_table(sums, tile, self.next_multipliers(streams, tile.shape[1]))
        return sums.T


class Residual(Independent):
    """Errors drawn from the centred e/√(1−h) (Davison and Hinkley, 1997, section 6.2.3)."""

    @cached
    def pool(self) -> Floats:
        return residual_pool(self.fit, self.fit.residuals)

    def next_multipliers(self, streams: Words, count: int) -> Floats:
        return picks(streams, self.pool, count)


class Wild(Independent):
    """Each residual, or each cluster's residuals, times a random weight (Wu, 1986; Liu, 1988)."""

    def __init__(self, fit: Fit, weights: WildWeights) -> None:
        super().__init__(fit)
        self.weights = weights

    @property
    def base(self) -> Floats:
        return wild_base(self.fit, self.fit.residuals, self.fit.leverage)

    def next_multipliers(self, streams: Words, count: int) -> Floats:
        return wild_weights(streams, self.weights, count)


def whole_row_block(fit: Fit) -> int:
    """A block of multipliers is held whole, so many units take a small one."""
    count = fit.units.count
    return min(64 if fit.rank > 16 else 512, max(2**14 // count * 4, min(32, 2**20 // count * 4), 1))


def residual_pool(fit: Fit, residuals: Floats) -> Floats:
    pool = over_leverage(residuals, fit.leverage, 0.5)[1 - fit.leverage > LOST]
    return np.asarray(pool - pool.mean())


def picks(streams: Words, pool: Floats, count: int) -> Floats:
    drawn = aligned(len(streams), count)
    draw_from(streams, pool, drawn)
    return drawn


def wild_base(fit: Fit, residuals: Floats, leverage: Floats) -> Floats:
    return over_leverage(residuals, leverage, 0.5) if fit.units.bounds is None else residuals


def wild_weights(streams: Words, kind: WildWeights, count: int) -> Floats:
    """Each has mean 0 and variance 1: two points, Webb's six (2023), or Mammen's skewed two (1993)."""
    if kind == "webb":
        return picks(streams, _WEBB, count)
    weights = aligned(len(streams), count)
    if kind == "rademacher":
        draw_signs(streams, weights)
        return weights
    draw_uniforms(streams, weights)
    return np.asarray(_GOLDEN - np.sqrt(5) * (weights < _GOLDEN / np.sqrt(5)))
