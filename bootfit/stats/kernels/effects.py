"""Weighted cross products of slopes and absorbed factors' dummies, with no dummy ever formed.

A matrix has the dummies first and the slopes last. Indices are unsigned, since numba tests a signed one for
counting from the end.
"""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel, subroutine
from bootfit.stats.kernels.products import add_dots
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import u64

_PANEL = 4


class Rows(NamedTuple):
    """The rows are sorted by their level of the largest factor, and a level's lie between two `bounds`."""

    bounds: Ints
    units: Ints
    roots: Floats
    """A row's entry in its dummies is the root of its weight."""
    places: Ints
    """A row has one place among the dummies for every other factor, in ascending order."""
    slopes: Floats
    dummies: int


@kernel
def add_dummy_products(matrices: Floats, weights: Floats, rows: Rows) -> None:
    """Add the dummies to matrices that hold the slopes' products, and take out the largest factor."""
    for replicate in range(len(weights)):
        matrix = matrices[replicate]
        _add_within_levels(matrix, weights[replicate], rows)
        for i in range(len(matrix)):
            for j in range(i):
                matrix[j, i] = matrix[i, j]


@kernel
def subtract_effects(products: Floats, weights: Floats, rows: Rows) -> None:
    """Take from the slopes' `products` what all the factors explain."""
    size, first = products.shape[1], rows.dummies
    matrix = np.empty((first + size, first + size))
    for replicate in range(len(weights)):
        matrix[:] = 0.0
        explained = _explained(matrix, _add_within_levels(matrix, weights[replicate], rows))
        for i in range(size):
            for j in range(size):
                products[replicate, i, j] += matrix[first + i, first + j] - explained[i, j]


@kernel
def project_block(products: Floats, size: int) -> None:
    """Make matrices of cross products those of the later columns' projections on the first `size`."""
    scales = np.ones(size)
    for matrix in products:
        explained = _explained(matrix.copy(), scales)
        for i in range(len(explained)):
            for j in range(len(explained)):
                matrix[size + i, size + j] = explained[i, j]


@subroutine
def _add_within_levels(matrix: Floats, weights: Floats, rows: Rows) -> Floats:
    """Fill in the lower triangle but for the slopes' plain products, and give the dummies' masses.

    A level costs the square of the dummies that its rows touch.
    """
    bounds, units, roots, places, slopes, _ = rows
    size = slopes.shape[1]
    first = len(matrix) - size
    masses, in_level, touched = np.zeros(first), np.zeros(first), np.empty(first, np.uint64)
    with_slopes, sums = np.zeros((first, size)), np.zeros(size)
    by_level = np.zeros((size, len(bounds) - 1))
    for level in range(len(bounds) - 1):
        count, level_mass = 0, 0.0
        for row in range(u64(bounds[level]), u64(bounds[level + 1])):
            weight = weights[u64(units[row])] * roots[row]
            mass = weight * roots[row]
            if mass > 0:
                level_mass += mass
                for j in range(size):
                    sums[j] += weight * slopes[row, j]
                for i in range(places.shape[1]):
                    place = u64(places[row, i])
                    if in_level[place] == 0:
                        touched[count] = place
                        count += 1
                    in_level[place] += mass
                    for j in range(i + 1):
                        matrix[place, u64(places[row, j])] += mass
                    for j in range(size):
                        with_slopes[place, j] += weight * slopes[row, j]
        for i in range(count - 1, -1, -1):
            place = touched[i]
            share = in_level[place] / level_mass
            for j in range(i + 1):
                matrix[max(place, touched[j]), min(place, touched[j])] -= share * in_level[touched[j]]
            for j in range(size):
                with_slopes[place, j] -= share * sums[j]
            masses[place] += in_level[place]
            in_level[place] = 0.0
        scale = 1 / np.sqrt(level_mass) if level_mass > 0 else 0.0
        for j in range(size):
            by_level[j, level] = sums[j] * scale
            sums[j] = 0.0
    between = np.zeros((size, size))
    add_dots(between, by_level, by_level)
    for i in range(size):
        for j in range(first):
            matrix[first + i, j] = with_slopes[j, i]
        for j in range(size):
            matrix[first + i, first + j] -= between[i, j]
    return masses


@subroutine
def _explained(matrix: Floats, scales: Floats) -> Floats:
    """Give the cross products of the later columns' fits by the first ones, which have these `scales`.

    Cholesky's columns overwrite the first, a panel at a time. One that the others explain is left 0.
    """
    count = len(scales)
    for first in range(0, count, _PANEL):
        last = min(first + _PANEL, count)
        panel, earlier = matrix[first:, first:], np.zeros((len(matrix) - first, _PANEL))
        add_dots(earlier, matrix[first:, :first], matrix[first:last, :first])
        for j in range(first, last):
            scale, step = 0.0, u64(j - first)
            for i in range(step, u64(len(panel))):
                rest = panel[i, step] - earlier[i, step]
                for k in range(step):
                    rest -= panel[i, k] * panel[step, k]
                if i == step and rest > LOST * scales[j]:
                    scale = 1 / np.sqrt(rest)
                panel[i, step] = rest * scale
    explained = np.zeros((len(matrix) - count, len(matrix) - count))
    add_dots(explained, matrix[count:, :count], matrix[count:, :count])
    return explained
