"""A fit's normal equations under any weights on its units."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import add_level_sums
from bootfit.stats.kernels.solve import eliminate_levels, solve_block
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.products import Products, SingleProducts, lower_pairs, symmetric
from bootfit.stats.resampling.design import SamplingDesign

FEWEST_SINGLES = 8


@dataclass(frozen=True)
class NormalEquations(ABC):
    rotation: Floats
    """It takes a solution to the coordinates of the fit's Q, and has no column for an absorbed level."""

    @property
    @abstractmethod
    def block(self) -> int:
        """At most this many replicates may be summed at once."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """A replicate takes about this many nanoseconds."""

    @abstractmethod
    def matrices(self, tiles: Iterator[Floats], block: int) -> Floats:
        """Give [Q, e]′W[Q, e] within any absorbed effects, for the columns of Q that are solved for."""

    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        """Give the dense sums and the levels', as `solve_block` takes them."""
        return packed(self.matrices(tiles, block))

    def explained(self, tiles: Iterator[Floats], block: int) -> Floats:
        """Find how far a refit lowers its resample's sum of squared residuals."""
        return explained_by(*self.sums(tiles, block))


def packed(matrices: Floats) -> tuple[Floats, Floats]:
    size = matrices.shape[1] - 1
    left, right = lower_pairs(size, 1).T
    return np.ascontiguousarray(matrices[:, left, right].T), np.zeros((0, size + 2, len(matrices)))


def explained_by(dense: Floats, levels: Floats) -> Floats:
    size = levels.shape[1] - 2
    # Solving overwrites `dense`, so the right sides are copied first.
    sides = np.vstack([dense[len(dense) - size :], levels[:, size]])
    return np.asarray((solve_block(dense, levels)[0] * sides).sum(axis=0))


class LevelProducts(NamedTuple):
    """A cell is one unit's rows at one level. It sums the products of that level's column with the others."""

    bounds: Ints
    """A unit's cells lie between two of these."""
    levels: Ints
    products: Floats
    level_count: int

    @classmethod
    def of(cls, levels: Levels, columns: Floats, units: SamplingDesign) -> Self:
        cells, cell = np.unique(units.of_rows * levels.count + levels.codes, return_inverse=True)
        totals = [np.bincount(cell, column * levels.entries) for column in (*columns, levels.entries)]
        bounds = np.searchsorted(cells // levels.count, np.arange(units.count + 1))
        return cls(bounds, cells % levels.count, np.column_stack(totals).astype(float), levels.count)


@dataclass(frozen=True)
class Moments(NormalEquations):
    """Sums the products of dense columns and of at most one factor, which costs its non-zeros."""

    dense: Products
    cells: LevelProducts | None
    responses: int

    @classmethod
    def of(
        cls, rotation: Floats, columns: Floats, levels: Levels | None, units: SamplingDesign, responses: int
    ) -> Self:
        """The last of the `columns` are the residuals of that many `responses`."""
        cells = LevelProducts.of(levels, columns, units) if levels else None
        return cls(rotation, Products.of(columns, units, responses), cells, responses)

    @property
    def gains_from_singles(self) -> bool:
        return not self.cells and self.size >= FEWEST_SINGLES

    def with_singles(self) -> Self:
        """This is only for weights and a design that `Conditioning` allows."""
        dense = self.dense
        return replace(self, dense=SingleProducts(dense.columns, dense.pairs, dense.units, self.size))

    @property
    def levels(self) -> int:
        return self.cells.level_count if self.cells else 0

    @property
    def size(self) -> int:
        return len(self.dense.columns) - self.responses

    @property
    def block(self) -> int:
        return max(4, 2**21 // max(1, self.levels * (self.size + self.responses + 1)) * 4)

    @property
    def cost(self) -> float:
        sparse = self.cells.products.size if self.cells else 0
        solve = (self.size + self.levels) * self.size**2 + self.rotation.size
        return self.dense.units.count * (1 + len(self.dense.pairs) / 40) + sparse / 4 + solve / 10

    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        dense = np.zeros((len(self.dense.pairs), block))
        levels = np.zeros((self.levels, self.size + self.responses + 1, block))
        for start, weights in zip(range(0, self.dense.units.count, TILE), tiles, strict=True):
            self.dense.add(dense, start, weights)
            if cells := self.cells:
                add_level_sums(levels, weights, cells.bounds[start:], cells.levels, cells.products)
        return dense, levels

    def sums_by_response(self, tiles: Iterator[Floats], block: int) -> Iterator[tuple[Floats, Floats]]:
        (dense, levels), size = self.sums(tiles, block), self.size
        triangle = size * (size + 1) // 2
        for response in range(self.responses):
            side = dense[triangle + response * size :][:size]
            places = [*range(size), size + response, -1]
            yield np.vstack([dense[:triangle], side]), levels.take(places, axis=1)

    def matrices(self, tiles: Iterator[Floats], block: int) -> Floats:
        """They hold 0 for e′We."""
        (dense, levels), size, rank = self.sums(tiles, block), self.size, len(self.rotation)
        if rank == size:
            if len(levels):
                eliminate_levels(dense, levels, np.empty((len(levels), block)))
            return symmetric(dense, size + 1)
        across = levels[:, : size + 1].T
        among_levels = levels[:, size + 1].T[:, None] * np.eye(len(levels))
        stored = np.block([[symmetric(dense, size + 1), across], [across.mT, among_levels]])
        turn = np.zeros((rank + 1, rank + 1))
        turn[:-1], turn[-1, size] = np.insert(self.rotation, size, 0, axis=1), 1
        return np.asarray(turn @ stored @ turn.T)

    def squared_norms(self, tiles: Iterator[Floats], block: int) -> Floats:
        """Sum the squared entries of Q′WQ for every replicate."""
        dense, levels = self.sums(tiles, block)
        left, right = self.dense.pairs.T
        times, level_times = (left < self.size) * (2 - (left == right)), np.array([2] * self.size + [0, 1])
        return np.asarray(times @ dense**2 + level_times @ np.square(levels).sum(axis=0))
