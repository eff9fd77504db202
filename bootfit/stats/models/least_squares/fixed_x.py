"""Least squares on new errors. X stays, so a refit is one product and nothing is solved."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import add_table
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.least_squares.perturbation import Perturbation
from bootfit.stats.models.refitter import Refits, Refitter
from bootfit.stats.models.regression import Regression, Targets
from bootfit.stats.models.sample import Drawn
from bootfit.stats.resampling.scheme import Errors, IndependentErrors
from bootfit.stats.resampling.series import Autoregressions, lagged_products, longest_order
from bootfit.stats.resampling.sieve import refit_residuals

_MOST_LAGS = 4096


@dataclass(frozen=True)
class FixedX(Refitter):
    scheme: Errors

    @property
    def cost(self) -> float:
        return self.fit.sampling.count * (0.7 + self.fit.rank / 30)

    @cached
    def perturbation(self) -> Perturbation:
        return Perturbation(self.fit, self.scheme.base, np.eye(self.fit.rank))

    def covariances(self, multipliers: Floats, shifts: Floats) -> Floats:
        return self.perturbation.covariances(multipliers, shifts)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        if not studentized:
            shifts = self.shifts(streams.copy())
            return Refits(targets.at(shifts), shifts)
        pieces, covariances = [], []
        for multipliers in map(self.scheme.multipliers, self._parts(streams)):
            pieces.append(self.perturbation.shifts(multipliers))
            covariances.append(self.covariances(multipliers, pieces[-1]))
        shifts = np.vstack(pieces)
        return Refits(targets.at(shifts), shifts, np.concatenate(covariances))

    def shifts(self, streams: Words) -> Floats:
        if not isinstance(self.scheme, IndependentErrors):
            return np.vstack(
                [self.perturbation.shifts(self.scheme.multipliers(part)) for part in self._parts(streams)]
            )
        scores, sums = self.perturbation.by_coordinate, np.zeros((self.fit.rank, len(streams)))
        for start in range(0, count := scores.shape[1], TILE):
            add_table(sums, scores, self.scheme.next_multipliers(streams, min(TILE, count - start)), start)
        return sums.T

    def cross_products(self, streams: Words) -> Floats:
        return np.concatenate([self._cross_products(part) for part in self._parts(streams)])

    def _parts(self, streams: Words) -> Iterator[Words]:
        size = whole_row_block(self.fit)
        return (streams[first : first + size].copy() for first in range(0, len(streams), size))

    def _cross_products(self, streams: Words) -> Floats:
        errors = self.scheme.errors(streams)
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
        errors = self.scheme.errors(stream.copy())[0]
        response = self.fit.fitted + errors / self.fit.sample.root_weights
        return Drawn(np.arange(len(errors)), np.ones(len(errors)), response)


class SerialFixedX(FixedX):
    """The errors are a series, so a refit's covariance comes from an autoregression of its residuals."""

    @property
    def cost(self) -> float:
        return self.fit.sampling.count * (5 + self.fit.rank / 10)

    @property
    def studentizing_cost(self) -> float:
        rows = self.fit.sampling.count
        return rows * (5 + longest_order(rows) / 10 + self.fit.rank / 10) + self._lag_weights.size / 20

    @cached
    def serial_covariance(self) -> Floats:
        return self._covariances(self.fit.residuals[None])[0, :, :]

    def covariances(self, multipliers: Floats, shifts: Floats) -> Floats:
        return self._covariances(refit_residuals(self.fit, multipliers, shifts))

    def _covariances(self, residuals: Floats) -> Floats:
        """Give Q′ΣQ, where Σ is that of the autoregression fitted to a row of the residuals."""
        weights = self._lag_weights
        return np.tensordot(Autoregressions.of(residuals).autocovariances(len(weights)), weights, 1)

    @cached
    def _lag_weights(self) -> Floats:
        """Find what a lag's autocovariance adds to Q′ΣQ. A long series is cut off by Bartlett's taper."""
        q, rows = self.fit.q.T, self.fit.sampling.count
        lags = min(rows, _MOST_LAGS)
        products = np.array([lagged_products(early, q, lags).copy() for early in q]).T
        weights = np.ascontiguousarray(products + products.swapaxes(1, 2))
        weights[0] /= 2
        return weights if lags == rows else weights * (1 - np.arange(lags) / lags)[:, None, None]


def whole_row_block(fit: Regression) -> int:
    """A block of multipliers is held whole, so many units take a small one."""
    count = fit.sampling.count
    return min(64 if fit.rank > 16 else 512, max(2**14 // count * 4, min(32, 2**20 // count * 4), 1))
