"""The slopes' normal equations, with several factors' effects taken out under each replicate's weights.

Indices are unsigned, since numba tests each signed one for counting from the end.
"""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel, subroutine
from bootfit.stats.kernels.products import add_dots
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.kernels.streams import u64

PANEL = 4


@kernel
def slope_sums(
    weights: Floats, unit: Ints, bounds: Ints, roots: Floats, places: Ints, values: Floats, dummies: int
) -> Floats:
    """The packed sums that `solve_block` takes, for each row of `weights` (replicates by units).

    Rows are sorted by absorbed level, between `bounds`. Each has its non-zero `values` at ascending `places`:
    first among the `dummies`, whose count is a multiple of PANEL, then the slopes' columns and the residual.
    """
    size = places[0, -1] + 1
    slopes = size - dummies - 1
    sums, matrix = np.empty((slopes * (slopes + 3) // 2, len(weights))), np.empty((size, size))
    for replicate in range(len(weights)):
        matrix[:] = 0.0
        _add_rows(matrix, weights[replicate], unit, places, values)
        lengths = np.diag(matrix).copy()
        _remove_means(matrix, weights[replicate], unit, bounds, roots, places, values)
        _factor_dummies(matrix, lengths[:dummies])
        explained, at = np.zeros((slopes + 1, slopes + 1)), 0
        add_dots(explained, matrix[dummies:, :dummies], matrix[dummies:, :dummies])
        for i in range(slopes + 1):
            for j in range(min(i + 1, slopes)):
                sums[at, replicate] = matrix[dummies + i, dummies + j] - explained[i, j]
                at += 1
    return sums


@subroutine
def _add_rows(matrix: Floats, weights: Floats, unit: Ints, places: Ints, values: Floats) -> None:
    for row in range(len(unit)):
        weight = weights[unit[row]]
        if weight > 0:
            for i in range(places.shape[1]):
                place, weighted = u64(places[row, i]), weight * values[row, i]
                for j in range(i + 1):
                    matrix[place, u64(places[row, j])] += weighted * values[row, j]


@subroutine
def _remove_means(
    matrix: Floats, weights: Floats, unit: Ints, bounds: Ints, roots: Floats, places: Ints, values: Floats
) -> None:
    """A level costs the square of the dummies that its own rows touch."""
    totals, touched = np.zeros(len(matrix)), np.empty(len(matrix), np.uint64)
    last_level = np.full(len(matrix), -1)
    for level in range(len(bounds) - 1):
        count, mass = 0, 0.0
        for row in range(u64(bounds[level]), u64(bounds[level + 1])):
            weight = weights[u64(unit[row])] * roots[row]
            if weight > 0:
                mass += weight * roots[row]
                for i in range(places.shape[1]):
                    place = u64(places[row, i])
                    if last_level[place] != level:
                        last_level[place], touched[count], totals[place] = level, place, 0.0
                        count += 1
                    totals[place] += weight * values[row, i]
        for i in range(count):
            one, mean = touched[i], totals[touched[i]] / mass
            for j in range(i + 1):
                matrix[max(one, touched[j]), min(one, touched[j])] -= mean * totals[touched[j]]


@subroutine
def _factor_dummies(matrix: Floats, lengths: Floats) -> None:
    """Cholesky's columns for the dummies, a panel at a time. One that the others explain is left zero."""
    for first in range(0, len(lengths), PANEL):
        panel, earlier = matrix[first:, first:], np.zeros((len(matrix) - first, PANEL))
        add_dots(earlier, matrix[first:, :first], matrix[first : first + PANEL, :first])
        for j in range(first, first + PANEL):
            scale, step = 0.0, u64(j - first)
            for i in range(step, u64(len(panel))):
                rest = panel[i, step] - earlier[i, step]
                for k in range(step):
                    rest -= panel[i, k] * panel[step, k]
                if i == step and rest > LOST * lengths[j]:
                    scale = 1 / np.sqrt(rest)
                panel[i, step] = rest * scale
