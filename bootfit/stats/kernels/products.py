"""The products of columns whose weighted sums make a replicate's normal equations."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bootfit.arrays import Floats, Ints, Reals
from bootfit.stats.kernels.compile import kernel, subroutine
from bootfit.stats.kernels.dots import dots

# Twelve sums and their four operands fill the sixteen registers that AVX2 has.
_TILE_OF_DOTS, _ROW_OF_DOTS, _DOT = dots(3, 4), dots(1, 4), dots(1, 1)
# A panel of products this size stays in the first-level cache while every replicate passes over it.
_PANEL_PAIRS, _PANEL_BYTES = 6, 4096
_LINE = 8  # the doubles in a cache line
_NO_PAIRS = np.empty((0, 2), np.int64)


def aligned(rows: int, columns: int, *, kind: DTypeLike = np.float64) -> NDArray[Any]:
    """Make an empty matrix that starts on a cache line.

    A vector that straddles two takes twice as long to load.
    """
    room = np.empty(rows * columns * np.dtype(kind).itemsize + 63, np.uint8)
    return np.ndarray(
        (rows, columns), kind, room, -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % 64
    )


@subroutine
def add_dots(sums: Floats, table: Reals, weights: Reals) -> None:
    """sums += table @ weights.T, where all three have contiguous rows."""
    length, fours, threes = table.shape[1], len(weights) // 4 * 4, len(table) // 3 * 3
    for k in range(0, fours, 4):
        for i in range(0, threes, 3):
            _TILE_OF_DOTS(sums, table, i, weights, k, length)
        for i in range(threes, len(table)):
            _ROW_OF_DOTS(sums, table, i, weights, k, length)
    for k in range(fours, len(weights)):
        for i in range(len(table)):
            _DOT(sums, table, i, weights, k, length)


def add_table(sums: Floats, table: Reals, weights: Reals, start: int = 0) -> None:
    """sums += table[:, start:] @ weights.T, for as many columns as `weights` has."""
    _add_panels(
        sums, table, _NO_PAIRS, start, weights, np.empty((0, _PANEL_BYTES // table.itemsize), table.dtype)
    )


def add_row_products(sums: Floats, columns: Reals, pairs: Ints, start: int, weights: Reals) -> None:
    """Add the weighted sums of the products of `pairs` of `columns`, over the rows from `start` on."""
    panel = aligned(_PANEL_PAIRS, _PANEL_BYTES // columns.itemsize, kind=columns.dtype)
    _add_panels(sums, columns, pairs, start, weights, panel)


@kernel
def _add_panels(sums: Floats, columns: Reals, pairs: Ints, start: int, weights: Reals, panel: Reals) -> None:
    """Add the weighted sums of the products or, if the `panel` has no room for any, of the columns."""
    total = len(pairs) if len(panel) else len(columns)
    for at in range(0, weights.shape[1], panel.shape[1]):
        length = min(panel.shape[1], weights.shape[1] - at)
        for first in range(0, total, _PANEL_PAIRS):
            count = min(_PANEL_PAIRS, total - first)
            for j in range(min(count, len(panel))):
                left = columns[pairs[first + j, 0], start + at :]
                right = columns[pairs[first + j, 1], start + at :]
                for i in range(length):
                    panel[j, i] = left[i] * right[i]
            table = panel if len(panel) else columns[first:, start + at :]
            add_dots(sums[first:], table[:count, :length], weights[:, at:])


@kernel
def fill_excess(weights: Floats, excess: Reals) -> None:
    """Fill `excess` with the weights less 1."""
    for replicate in range(len(weights)):
        row, differences = weights[replicate], excess[replicate]
        for i in range(len(row)):
            differences[i] = row[i] - 1


def cluster_products(columns: Floats, pairs: Ints, bounds: Ints) -> Floats:
    """Sum the products of `pairs` of `columns` over the rows between consecutive `bounds`."""
    products = aligned(len(pairs), len(bounds) - 1)
    _sum_by_cluster(columns, pairs, bounds, products)
    return products


@kernel
def _sum_by_cluster(columns: Floats, pairs: Ints, bounds: Ints, products: Floats) -> None:
    for k in range(len(pairs)):
        left, right = columns[pairs[k, 0]], columns[pairs[k, 1]]
        for cluster in range(len(bounds) - 1):
            total = 0.0
            for i in range(np.uint64(bounds[cluster]), np.uint64(bounds[cluster + 1])):
                total += left[i] * right[i]
            products[k, cluster] = total


def add_level_sums(sums: Floats, weights: Floats, bounds: Ints, levels: Ints, products: Floats) -> None:
    """Add a unit's cells, times its `weights` (replicates by units), to the sums of the cells' levels."""
    _add_cells(sums, np.ascontiguousarray(weights), bounds, levels, products, aligned(_LINE, len(weights)))


@kernel
def _add_cells(
    sums: Floats, weights: Floats, bounds: Ints, levels: Ints, products: Floats, room: Floats
) -> None:
    """The weights are transposed into the `room` a cache line at a time, which reads each line once."""
    for first in range(0, weights.shape[1], _LINE):
        count = min(_LINE, weights.shape[1] - first)
        for replicate in range(len(weights)):
            line = weights[replicate, first:]
            for i in range(count):
                room[i, replicate] = line[i]
        for i in range(count):
            weight = room[i]
            for cell in range(bounds[first + i], bounds[first + i + 1]):
                for j in range(products.shape[1]):
                    product, total = products[cell, j], sums[levels[cell], j]
                    for replicate in range(len(weight)):
                        total[replicate] += product * weight[replicate]


@kernel
def row_products(columns: Floats, pairs: Ints, start: int, stop: int) -> Floats:
    products = np.empty((len(pairs), stop - start))
    for k in range(len(pairs)):
        left, right = columns[pairs[k, 0], start:], columns[pairs[k, 1], start:]
        for i in range(stop - start):
            products[k, i] = left[i] * right[i]
    return products


@kernel
def multiply_ways(first: Floats, second: Floats, cells: Ints, weights: Floats) -> None:
    """Fill `weights`, replicates by cells, from the weights of a cell's two clusters."""
    for replicate in range(len(weights)):
        for cell in range(len(cells)):
            left, right = np.uint64(cells[cell, 0]), np.uint64(cells[cell, 1])
            weights[replicate, cell] = first[replicate, left] * second[replicate, right]
