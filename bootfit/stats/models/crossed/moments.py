"""A fit's cross products under any weights on its units, once all its absorbed effects are taken out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.crossed import Indices, sum_by_cell
from bootfit.stats.models.crossed.cells import CrossedCells
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.moments import Products, cross_products, in_tiles, lower_pairs


@dataclass(frozen=True)
class CrossedMoments:
    """Stands in for `Moments`. A piece is the rows of one unit in one cell.

    Q and the residuals have the full fit's effects taken out, so each resample starts from those.
    """

    plain: Products
    cells: CrossedCells
    piece_cells: Indices
    piece_units: Ints
    piece_sums: Floats
    """The weights' sums, and then each column's."""

    block = 4

    @classmethod
    def of(cls, fit: Fit) -> Self:
        assert fit.crossed
        units, cells, roots = fit.sampling, fit.crossed.cells, fit.crossed.roots
        keys, pieces = np.unique(cells.of_rows * np.int64(units.count) + units.of_rows, return_inverse=True)
        sums = sum_by_cell(pieces.astype(np.uint32), len(keys), roots, np.vstack([roots, fit.columns]))
        pairs = np.column_stack(np.tril_indices(len(fit.columns)))
        plain = Products(units.in_order(fit.columns), pairs, units)
        return cls(plain, cells, (keys // units.count).astype(np.uint32), keys % units.count, sums)

    @property
    def rotation(self) -> Floats:
        return np.eye(len(self.plain.columns) - 1)

    @property
    def cost(self) -> float:
        plain = self.plain.units.count * (1 + len(self.plain.pairs) / 10)
        return plain + 2 * self.piece_sums.size + self.cells.cost(len(self.plain.columns))

    def products(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each row of `weights`, the cross products of Q's columns and the residuals, and the part of
        those that the effects explain.
        """
        plain = cross_products(self.plain, in_tiles(weights), len(weights))
        return plain, np.array([self.cells.explained(*self._by_cell(each)) for each in weights])

    def within_products(self, weights: Floats) -> Floats:
        plain, explained = self.products(weights)
        return plain - explained

    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        return normal_equations(self.within_products(np.hstack(list(tiles))))

    def without(self, unit: int) -> tuple[Floats, Floats]:
        """With one unit left out, each column's fit by the effects in each cell, and the within products."""
        weights = 1.0 * (np.arange(self.plain.units.count) != unit)
        fits, explained = self.cells.fitted(*self._by_cell(weights))
        return fits, cross_products(self.plain, in_tiles(weights[None]), 1)[0] - explained

    def _by_cell(self, weights: Floats) -> tuple[Floats, Floats]:
        sums = sum_by_cell(self.piece_cells, self.cells.count, weights[self.piece_units], self.piece_sums)
        return sums[0, :], sums[1:]


def normal_equations(products: Floats) -> tuple[Floats, Floats]:
    """As `solve_block` takes them, from each replicate's cross products of Q's columns and the residuals."""
    size = products.shape[1] - 1
    left, right = lower_pairs(size, 1).T
    return np.ascontiguousarray(products[:, left, right].T), np.zeros((0, size + 2, len(products)))
