"""Weighted sums of products of columns, for a block of replicates: one matrix product a tile."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints, Reals
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import (
    add_row_products,
    add_table,
    aligned,
    cluster_products,
    fill_excess,
    row_products,
)
from bootfit.stats.resampling.design import SamplingDesign

_PANEL = 128
_KEPT_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Products:
    """Sums the products of `pairs` of `columns`, whose rows are in the units' order, by unit."""

    columns: Floats
    pairs: Ints
    units: SamplingDesign

    @classmethod
    def of(cls, columns: Floats, units: SamplingDesign, responses: int = 0) -> Self:
        """Take all the pairs of columns whose rows are in the sample's order, as `lower_pairs` does."""
        return cls(units.in_order(columns), lower_pairs(len(columns) - responses, responses), units)

    def sums(self, tiles: Iterator[Floats], block: int) -> Floats:
        """Give the weighted sums, pairs by replicates."""
        sums = np.zeros((len(self.pairs), block))
        for start, weights in zip(range(0, self.units.count, TILE), tiles, strict=True):
            self.add(sums, start, weights)
        return sums

    def matrices(self, tiles: Iterator[Floats], block: int) -> Floats:
        return symmetric(self.sums(tiles, block), len(self.columns))

    def add(self, sums: Floats, start: int, weights: Floats) -> None:
        """Add the tile that begins at unit `start` to `sums`."""
        weights, bounds = np.ascontiguousarray(weights), self.units.bounds
        if bounds is None:
            add_row_products(sums, self.columns, self.pairs, start, weights)
        elif self._by_cluster:
            add_table(sums, self._by_cluster[start], weights)
        else:
            for panel in self._panels:
                products = cluster_products(self.columns, self.pairs[panel], bounds[start : start + TILE + 1])
                add_table(sums[panel], products, weights)

    def quadratic_forms(self, matrices: Floats) -> Iterator[Floats]:
        """Give q′Mq for every matrix M and row q, a tile at a time. It is linear in the row's products."""
        left, right = self.pairs.T
        coefficients = matrices[:, left, right] * (2 - (left == right))
        for start in range(0, self.units.count, TILE):
            stop = min(start + TILE, self.units.count)
            terms = (
                coefficients[:, panel] @ row_products(self.columns, self.pairs[panel], start, stop)
                for panel in self._panels
            )
            yield reduce(iadd, terms)

    @property
    def _panels(self) -> Iterator[slice]:
        return (slice(first, first + _PANEL) for first in range(0, len(self.pairs), _PANEL))

    @cached
    def _by_cluster(self) -> dict[int, Floats]:
        """Keep the tiles' sums by cluster, if there is room for them all."""
        bounds = self.units.bounds
        if bounds is None or 8 * len(self.pairs) * self.units.count > max(_KEPT_BYTES, self.columns.nbytes):
            return {}
        starts = range(0, self.units.count, TILE)
        return {at: cluster_products(self.columns, self.pairs, bounds[at : at + TILE + 1]) for at in starts}


@dataclass(frozen=True)
class SingleProducts(Products):
    """The units are rows. What the weights change in Q′Q is summed in singles, and Q′We in doubles."""

    rank: int

    @cached
    def _unweighted(self) -> Floats:
        basis = self.columns[: self.rank]
        return np.asarray((basis @ basis.T)[np.tril_indices(self.rank)])

    def add(self, sums: Floats, start: int, weights: Floats) -> None:
        weights, excess = np.ascontiguousarray(weights), aligned(*weights.shape, kind=np.float32)
        triangle = len(self._unweighted)
        if not start:
            sums[:triangle] += self._unweighted[:, None]
        fill_excess(weights, excess)
        singles = in_singles(self.columns[: self.rank, start : start + weights.shape[1]])
        add_row_products(sums, singles, self.pairs[:triangle], 0, excess)
        add_row_products(sums[triangle:], self.columns, self.pairs[triangle:], start, weights)


def lower_pairs(size: int, responses: int = 0) -> Ints:
    """List the lower triangle of Q′Q by rows, and then Q′e for every response."""
    pairs = np.column_stack(np.tril_indices(size + responses))
    return np.asarray(pairs[pairs[:, 1] < size])


def symmetric(sums: Floats, size: int) -> Floats:
    """Unpack a matrix for every replicate from the sums of `lower_pairs`. Entries past their end are 0."""
    matrices = np.zeros((sums.shape[1], size, size))
    left, right = (places[: len(sums)] for places in np.tril_indices(size))
    matrices[:, left, right] = matrices[:, right, left] = sums[: len(left)].T
    return matrices


def in_singles(columns: Floats) -> Reals:
    """Drop the rounding errors in place of zeros, whose products would be subnormal, and slow."""
    singles = columns.astype(np.float32, order="C")
    singles[np.abs(singles) < 1e-15] = 0
    return singles


def in_tiles(weights: Floats) -> Iterator[Floats]:
    return (weights[:, first : first + TILE] for first in range(0, weights.shape[1], TILE))


def row_slices(rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces that stay in cache, so that no temporary is as large as the design."""
    step = max(8 * width, 2**16 // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
