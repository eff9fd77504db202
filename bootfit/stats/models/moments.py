"""Weighted sums of products of columns, for a block of replicates: one matrix product a tile."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Protocol, Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import (
    add_level_sums,
    add_row_products,
    add_table,
    aligned,
    cluster_products,
    fill_excess,
    row_products,
)
from bootfit.stats.kernels.solve import eliminate_levels
from bootfit.stats.models.conditioning import in_singles
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.levels import Levels
from bootfit.stats.resampling.design import SamplingDesign

_PANEL = 128
_KEPT_BYTES = 256 * 2**20
FEWEST_SINGLES = 8


@dataclass(frozen=True)
class Products:
    """The products of `pairs` of `columns`, by unit. The rows are in the units' order."""

    columns: Floats
    pairs: Ints
    units: SamplingDesign

    @cached
    def _by_cluster(self) -> dict[int, Floats]:
        """Each tile's sums by cluster, if they can all be kept."""
        bounds = self.units.bounds
        if bounds is None or 8 * len(self.pairs) * self.units.count > max(_KEPT_BYTES, self.columns.nbytes):
            return {}
        starts = range(0, self.units.count, TILE)
        return {at: cluster_products(self.columns, self.pairs, bounds[at : at + TILE + 1]) for at in starts}

    def add(self, sums: Floats, start: int, weights: Floats) -> None:
        """Add the tile that begins at unit `start` to `sums` (pairs by replicates)."""
        weights, bounds = np.ascontiguousarray(weights), self.units.bounds
        if bounds is None:
            add_row_products(sums, self.columns, self.pairs, start, weights)
        elif self._by_cluster:
            add_table(sums, self._by_cluster[start], weights)
        else:
            for some in (slice(first, first + _PANEL) for first in range(0, len(self.pairs), _PANEL)):
                add_table(
                    sums[some],
                    cluster_products(self.columns, self.pairs[some], bounds[start : start + TILE + 1]),
                    weights,
                )

    def combine(self, coefficients: Floats, start: int) -> Floats:
        """For the tile of rows from `start`, their products times each replicate's `coefficients`, summed."""
        stop = min(start + TILE, self.units.count)
        panels = (slice(first, first + _PANEL) for first in range(0, len(self.pairs), _PANEL))
        return reduce(
            iadd,
            (
                coefficients[:, some] @ row_products(self.columns, self.pairs[some], start, stop)
                for some in panels
            ),
        )


@dataclass(frozen=True)
class SingleProducts(Products):
    """For rows. What the weights change in Q′Q is summed in single precision, and Q′We in double."""

    size: int
    """Of Q, whose pairs come first."""

    @cached
    def _unweighted(self) -> Floats:
        basis = self.columns[: self.size]
        return np.asarray((basis @ basis.T)[np.tril_indices(self.size)])

    def add(self, sums: Floats, start: int, weights: Floats) -> None:
        weights, excess = np.ascontiguousarray(weights), aligned(*weights.shape, kind=np.float32)
        triangle = len(self._unweighted)
        if not start:
            sums[:triangle] += self._unweighted[:, None]
        fill_excess(weights, excess)
        singles = in_singles(self.columns[: self.size, start : start + weights.shape[1]])
        add_row_products(sums, singles, self.pairs[:triangle], 0, excess)
        add_row_products(sums[triangle:], self.columns, self.pairs[triangle:], start, weights)


def in_tiles(weights: Floats) -> Iterator[Floats]:
    return (weights[:, first : first + TILE] for first in range(0, weights.shape[1], TILE))


def cross_products(products: Products, tiles: Iterator[Floats], block: int) -> Floats:
    """Each replicate's whole symmetric matrix of the pairs' sums."""
    sums, size = np.zeros((len(products.pairs), block)), len(products.columns)
    for start, weights in zip(range(0, products.units.count, TILE), tiles, strict=True):
        products.add(sums, start, weights)
    matrices, (left, right) = np.empty((block, size, size)), products.pairs.T
    matrices[:, left, right] = matrices[:, right, left] = sums.T
    return matrices


@dataclass(frozen=True)
class Cells:
    """The products of the sparse columns, summed over each unit's rows at each level."""

    bounds: Ints
    levels: Ints
    products: Floats
    count: int

    @classmethod
    def of(cls, level: Ints, products: Iterable[Floats], units: SamplingDesign) -> Self:
        """From each row's level and products, in the units' order."""
        unit = np.arange(units.count)
        unit = unit if units.bounds is None else np.repeat(unit, np.diff(units.bounds))
        count = level.max() + 1
        cells, cell = np.unique(unit * count + level, return_inverse=True)
        totals = np.column_stack([np.bincount(cell, product) for product in products]).astype(float)
        return cls(
            np.searchsorted(cells // count, np.arange(units.count + 1)), cells % count, totals, int(count)
        )


class NormalEquations(Protocol):
    """Whatever gives a block's sums for `solve_block`, as `Moments` does."""

    @property
    def rotation(self) -> Floats: ...
    @property
    def block(self) -> int: ...
    @property
    def cost(self) -> float: ...
    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]: ...


def unpacked(dense: Floats, levels: Floats, rotation: Floats) -> Floats:
    """Each replicate's [Q, e]′W[Q, e] within any absorbed levels, with 0 for e′We."""
    size, width = levels.shape[1] - 2, rotation.shape[1]
    matrices, places = np.zeros((dense.shape[1], width + 1, width + 1)), np.append(np.arange(size), width)
    if width == size and len(levels):
        eliminate_levels(dense, levels, np.empty((len(levels), dense.shape[1])))
    left, right = places[lower_pairs(size, 1)].T
    matrices[:, left, right] = matrices[:, right, left] = dense.T
    if width == size:
        return matrices
    own = np.arange(size, width)
    matrices[:, places, size:width] = levels[:, : size + 1].T
    matrices[:, size:width, places] = levels[:, : size + 1].transpose(2, 0, 1)
    matrices[:, own, own] = levels[:, size + 1].T
    turn = np.eye(width + 1)
    turn[:-1, :-1] = rotation
    return turn @ matrices @ turn.T


@dataclass(frozen=True)
class Moments:
    """A fit's normal equations under any weights on its units.

    A large factor, absorbed or not, costs its non-zeros.
    """

    dense: Products
    cells: Cells | None
    rotation: Floats
    """Takes a solution, dense coordinates first, to the coordinates of the fit's Q. It has no column for an
    absorbed level."""
    responses: int

    @classmethod
    def of(cls, fit: Fit, stretch: Floats | None = None, others: Sequence[Floats] = ()) -> Self:
        """`stretch`, in the units' order, multiplies each row of Q and divides its residual.

        `others` are the residuals of more responses on the same design.
        """
        if sparse := fit.sparse:
            columns = np.vstack([sparse.dense, fit.residuals, *others])
            return cls._arranged(
                fit.sampling, columns, sparse.rotation, sparse.levels, stretch, 1 + len(others)
            )
        columns = np.vstack([fit.columns, *others]) if others else fit.columns
        return cls._arranged(
            fit.sampling, columns, np.eye(fit.rank), fit.split_levels, stretch, 1 + len(others)
        )

    @classmethod
    def _arranged(
        cls,
        units: SamplingDesign,
        columns: Floats,
        rotation: Floats,
        levels: Levels | None,
        stretch: Floats | None,
        responses: int,
    ) -> Self:
        columns = units.in_order(columns)
        if stretch is not None:
            residuals = columns[-1] / stretch
            columns = columns * stretch
            columns[-1] = residuals
        dense = Products(columns, lower_pairs(len(columns) - responses, responses), units)
        if levels is None:
            return cls(dense, None, rotation, responses)
        entries = levels.entries[units.order] * (1.0 if stretch is None else stretch)
        products = (column * entries for column in (*columns, entries))
        return cls(dense, Cells.of(levels.codes[units.order], products, units), rotation, responses)

    @property
    def gains_from_singles(self) -> bool:
        return not self.cells and self.size >= FEWEST_SINGLES

    def with_singles(self) -> Self:
        """Only for weights and a design that `Conditioning` allows."""
        return replace(
            self, dense=SingleProducts(self.dense.columns, self.dense.pairs, self.dense.units, self.size)
        )

    @property
    def levels(self) -> int:
        return self.cells.count if self.cells else 0

    @property
    def size(self) -> int:
        return len(self.dense.columns) - self.responses

    @property
    def block(self) -> int:
        """The most replicates whose sums by level may be held at once."""
        return max(4, 2**21 // max(1, self.levels * (self.size + self.responses + 1)) * 4)

    @property
    def cost(self) -> float:
        """About the nanoseconds that a replicate takes."""
        sparse = 0 if self.cells is None else self.cells.products.size
        solve = (self.size + self.levels) * self.size**2 + self.rotation.size
        return self.dense.units.count * (1 + len(self.dense.pairs) / 40) + sparse / 4 + solve / 10

    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        """The dense and the sparse sums, as `solve_block` takes them."""
        dense = np.zeros((len(self.dense.pairs), block))
        levels = np.zeros((self.levels, self.size + self.responses + 1, block))
        for start, weights in zip(range(0, self.dense.units.count, TILE), tiles, strict=True):
            self.dense.add(dense, start, weights)
            if cells := self.cells:
                by_unit = np.ascontiguousarray(weights.T)
                add_level_sums(levels, by_unit, cells.bounds[start:], cells.levels, cells.products)
        return dense, levels

    def sums_by_response(self, tiles: Iterator[Floats], block: int) -> Iterator[tuple[Floats, Floats]]:
        (dense, levels), size = self.sums(tiles, block), self.size
        triangle = size * (size + 1) // 2
        for response in range(self.responses):
            side = dense[triangle + response * size :][:size]
            yield (
                np.vstack([dense[:triangle], side]),
                levels.take([*range(size), size + response, -1], axis=1),
            )

    def equations(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        """Each replicate's Q'WQ and Q'We, for a fit with no absorbed levels."""
        matrices = unpacked(*self.sums(tiles, block), self.rotation)
        return matrices[:, :-1, :-1].copy(), matrices[:, -1, :-1].copy()

    def squared_norms(self, tiles: Iterator[Floats], block: int) -> Floats:
        """The sum of the squared entries of each Q'WQ."""
        dense, levels = self.sums(tiles, block)
        left, right = self.dense.pairs.T
        times, level_times = (left < self.size) * (2 - (left == right)), np.array([2] * self.size + [0, 1])
        return np.asarray(times @ dense**2 + level_times @ np.square(levels).sum(axis=0))


def lower_pairs(size: int, responses: int) -> Ints:
    """The lower triangle of Q'Q by rows, and then each response's Q'e."""
    pairs = np.column_stack(np.tril_indices(size + responses))
    return np.asarray(pairs[pairs[:, 1] < size])
