"""The slopes' normal equations once several absorbed factors are taken out under a replicate's weights.

The columns have the full fit's effects taken out already, so a resample starts from those.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.crossed import Indices, sum_by_cell
from bootfit.stats.kernels.effects import Rows, add_dummy_products, subtract_effects
from bootfit.stats.models.basis.cells import CrossedCells
from bootfit.stats.models.basis.levels import level_bounds, numbered_through
from bootfit.stats.models.basis.moments import NormalEquations, explained_by, packed
from bootfit.stats.models.products import Products, in_tiles
from bootfit.stats.resampling.design import SamplingDesign


@dataclass(frozen=True)
class WithinEffects(NormalEquations):
    plain: Products

    @abstractmethod
    def _subtract_effects(self, products: Floats, weights: Floats) -> None:
        """Take from every replicate's plain `products` what the effects explain under its `weights`."""

    def matrices(self, tiles: Iterator[Floats], block: int) -> Floats:
        return self._products(tiles, block)[1]

    def explained(self, tiles: Iterator[Floats], block: int) -> Floats:
        plain, within = self._products(tiles, block)
        return np.asarray(plain[:, -1, -1] - within[:, -1, -1] + explained_by(*packed(within)))

    def _products(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        weights = np.hstack(list(tiles))
        plain = self.plain.matrices(in_tiles(weights), block)
        within = plain.copy()
        self._subtract_effects(within, weights)
        return plain, within


@dataclass(frozen=True)
class SparseEffects(WithinEffects):
    """The factors after the largest are sparse dummies, which are solved for directly."""

    rows: Rows

    @classmethod
    def of(
        cls, rotation: Floats, columns: Floats, factors: Sequence[Ints], roots: Floats, units: SamplingDesign
    ) -> Self:
        order, others = np.argsort(factors[0], kind="stable"), numbered_through(factors[1:])
        rows = Rows(
            bounds=level_bounds(factors[0]),
            units=units.of_rows[order],
            roots=roots[order],
            places=np.array(others, np.int64).reshape(-1, len(order)).T[order].copy(),
            slopes=columns.T[order].copy(),
            dummies=int(others[-1].max()) + 1 if others else 0,
        )
        return cls(rotation, Products.of(columns, units), rows)

    @property
    def block(self) -> int:
        return 16

    @property
    def cost(self) -> float:
        (count, others), width = self.rows.places.shape, len(self.plain.columns)
        touched = np.minimum(np.diff(self.rows.bounds) * others, self.rows.dummies) + width
        return float(
            count * (others + width + 1) ** 2 / 2 + touched @ touched / 2 + self.rows.dummies**3 / 100
        )

    def with_dummies(self, weights: Floats) -> Floats:
        """Give the products of the dummies and then the columns, with only the largest factor taken out."""
        first, size = self.rows.dummies, self.rows.dummies + len(self.plain.columns)
        matrices = np.zeros((len(weights), size, size))
        matrices[:, first:, first:] = self.plain.matrices(in_tiles(weights), len(weights))
        add_dummy_products(matrices, weights, self.rows)
        return matrices

    def _subtract_effects(self, products: Floats, weights: Floats) -> None:
        subtract_effects(products, weights, self.rows)


@dataclass(frozen=True)
class IteratedEffects(WithinEffects):
    """The factors after the largest are solved for by iteration. A piece is one unit's rows in one cell."""

    cells: CrossedCells
    piece_cells: Indices
    piece_units: Ints
    piece_sums: Floats
    """The sums of the weights come first, and then those of the columns."""

    @classmethod
    def of(cls, columns: Floats, cells: CrossedCells, roots: Floats, units: SamplingDesign) -> Self:
        keys, pieces = np.unique(cells.of_rows * np.int64(units.count) + units.of_rows, return_inverse=True)
        sums = sum_by_cell(pieces.astype(np.uint32), len(keys), roots, np.vstack([roots, columns]))
        piece_cells, piece_units = np.divmod(keys, units.count)
        rotation, plain = np.eye(len(columns) - 1), Products.of(columns, units)
        return cls(rotation, plain, cells, piece_cells.astype(np.uint32), piece_units, sums)

    @property
    def block(self) -> int:
        return 4

    @property
    def cost(self) -> float:
        plain = self.plain.units.count * (1 + len(self.plain.pairs) / 10)
        return plain + 2 * self.piece_sums.size + self.cells.cost(len(self.plain.columns))

    def without(self, unit: int) -> tuple[Floats, Floats]:
        """Leave a unit out. Give the columns' fits by the effects, by cell, and the within products."""
        weights = 1.0 * (np.arange(self.plain.units.count) != unit)
        fits, explained = self.cells.fitted(*self._by_cell(weights))
        return fits, self.plain.matrices(in_tiles(weights[None]), 1)[0] - explained

    def _subtract_effects(self, products: Floats, weights: Floats) -> None:
        products -= [self.cells.explained(*self._by_cell(drawn)) for drawn in weights]

    def _by_cell(self, weights: Floats) -> tuple[Floats, Floats]:
        sums = sum_by_cell(self.piece_cells, self.cells.count, weights[self.piece_units], self.piece_sums)
        return sums[0, :], sums[1:]
