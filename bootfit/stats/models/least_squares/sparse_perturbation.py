"""Refits on new errors and their HC3 variances, for rows with a large factor among the terms."""

from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.groups import add_level_moves, add_level_scores
from bootfit.stats.kernels.products import add_table
from bootfit.stats.kernels.sandwich import square_residuals
from bootfit.stats.models.least_squares.perturbation import Perturbation
from bootfit.stats.models.moments import Moments
from bootfit.stats.models.sparse_basis import SparseBasis


class SparsePerturbation(Perturbation):
    def shifts(self, multipliers: Floats) -> Floats:
        basis, sums = self._basis, np.zeros((self.fit.rank, len(multipliers)))
        errors = multipliers * self._base
        add_table(sums, basis.dense, errors)
        add_level_scores(sums[len(basis.dense) :], errors, basis.levels.codes, basis.levels.entries)
        return np.asarray(sums.T @ basis.rotation.T)

    def variances(self, multipliers: Floats, shifts: Floats) -> Floats:
        """Quadratic forms in Q′WQ, with the inflated squared residuals as the weights."""
        dense, levels = self._moments.sums(self._weights(multipliers, shifts), len(shifts))
        size = len(self._basis.dense)
        own, of_levels = np.hsplit(self._coordinates, [size])
        left, right = np.tril_indices(size)
        crossed = np.einsum("tj,tjk->tk", own, np.tensordot(of_levels, levels[:, :size], 1))
        among_dense = own[:, left] * own[:, right] * (2 - (left == right)) @ dense[: len(left)]
        return np.asarray(among_dense + 2 * crossed + np.square(of_levels) @ levels[:, -1]).T

    def _weights(self, multipliers: Floats, shifts: Floats) -> Iterator[Floats]:
        dense, levels = self._basis.dense, self._basis.levels
        coordinates = shifts @ self._basis.rotation
        for rows in (slice(start, start + TILE) for start in range(0, len(self._base), TILE)):
            fitted = coordinates[:, : len(dense)] @ dense[:, rows]
            add_level_moves(fitted, coordinates[:, len(dense) :], levels.codes[rows], levels.entries[rows])
            square_residuals(fitted, multipliers, self._base, rows.start)
            yield fitted * self._inflation[rows]

    @cached
    def _basis(self) -> SparseBasis:
        assert self.fit.sparse
        return self.fit.sparse.over(np.ones(len(self.base)), self.fit.sampling.order)

    @cached
    def _base(self) -> Floats:
        return self.base[self.fit.sampling.order]

    @cached
    def _inflation(self) -> Floats:
        return over_leverage(np.ones(len(self.base)), self.fit.leverage, 2)[self.fit.sampling.order]

    @cached
    def _coordinates(self) -> Floats:
        return np.asarray(self.directions @ self._basis.rotation)

    @cached
    def _moments(self) -> Moments:
        return Moments.of(self.fit)
