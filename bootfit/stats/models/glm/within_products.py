"""Weighted cross products of dummies and slopes about one factor's means, with no dummy ever formed."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.products import add_level_sums
from bootfit.stats.models.moments import Products, cross_products, in_tiles
from bootfit.stats.resampling.design import SamplingDesign


@dataclass(frozen=True)
class WithinProducts:
    levels: Ints
    """Each row's, in the factor whose means are taken out."""
    dummies: list[Ints]
    """For each other factor, each row's place among all their dummies."""
    slopes: Floats
    own: Floats
    """The rows' weights, which each replicate's multiply."""

    def matrices(self, weights: Floats) -> Floats:
        """For each row of `weights`, with the dummies first."""
        by_row = np.ascontiguousarray(weights.T)
        matrices = self._uncentred(weights, by_row)
        sums = _sums(by_row, self.levels, self._with_slopes).T
        shrinks = np.where(sums[:, -1] > 0, sums[:, -1], np.inf) ** -0.5
        counts = [_sums(by_row, cells, self.own[:, None])[:, 0].T for *_, cells in self._level_cells]
        totals = np.zeros((matrices.shape[1], shrinks.shape[1]))
        for k, shrink in enumerate(shrinks):
            for (dummies, levels, _), count in zip(self._level_cells, counts, strict=True):
                totals[dummies, levels] = count[k] * shrink[levels]
            totals[self._count :] = sums[k, :-1] * shrink
            matrices[k] -= totals @ totals.T
        return matrices

    def _uncentred(self, weights: Floats, by_row: Floats) -> Floats:
        size, slopes = self._count + len(self.slopes), slice(self._count, None)
        matrices = np.zeros((len(weights), size, size))
        matrices[:, slopes, slopes] = cross_products(self._slope_products, in_tiles(weights), len(weights))
        for codes in self.dummies:
            sums = _sums(by_row, codes, self._with_slopes).T
            places = np.arange(sums.shape[2])
            matrices[:, places, places] += sums[:, -1]
            matrices[:, slopes, : len(places)] += sums[:, :-1]
        matrices[:, : self._count, slopes] = matrices[:, slopes, : self._count].swapaxes(1, 2)
        for left, right, cells in self._dummy_cells:
            matrices[:, left, right] = matrices[:, right, left] = _sums(by_row, cells, self.own[:, None]).T[
                :, 0
            ]
        return matrices

    @cached
    def _count(self) -> int:
        return int(self.dummies[-1].max()) + 1 if self.dummies else 0

    @cached
    def _with_slopes(self) -> Floats:
        """Each row's weight times each slope's column, and then alone."""
        return np.ascontiguousarray(np.vstack([self.slopes * self.own, self.own]).T)

    @cached
    def _slope_products(self) -> Products:
        pairs = np.column_stack(np.tril_indices(len(self.slopes)))
        return Products(self.slopes * np.sqrt(self.own), pairs, SamplingDesign.of(len(self.own)))

    @cached
    def _level_cells(self) -> list[tuple[Ints, Ints, Ints]]:
        return [_cells(codes, self.levels) for codes in self.dummies]

    @cached
    def _dummy_cells(self) -> list[tuple[Ints, Ints, Ints]]:
        return [_cells(*pair) for pair in combinations(self.dummies, 2)]


def _cells(left: Ints, right: Ints) -> tuple[Ints, Ints, Ints]:
    """The two codes of each pair that occurs, and each row's pair."""
    width = left.max() + 1
    pairs, cells = np.unique(right * width + left, return_inverse=True)
    return pairs % width, pairs // width, cells


def _sums(by_row: Floats, codes: Ints, values: Floats) -> Floats:
    """Codes by columns of `values` by replicates."""
    sums = np.zeros((codes.max() + 1, values.shape[1], by_row.shape[1]))
    add_level_sums(sums, by_row, np.arange(len(codes) + 1), codes, np.ascontiguousarray(values))
    return sums
