"""The normal equations of several large factors, by conjugate gradients (Hestenes and Stiefel, 1952).

A cell is the rows that share a level of every factor. The cells of each level of the largest factor lie
between `bounds`, and `places` are their levels of the other factors. A mass is a sum of weights. The largest
factor is eliminated exactly, and what that leaves of the others' matrix is multiplied by but never formed.

Each cell is measured from its level's heaviest, which takes the opposite of what the others add. Otherwise
the rounding of a heavy cell would swamp a link of little weight.
"""

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import inlined, kernel, subroutine

Indices = NDArray[np.uint32]
"""Unsigned, so that a compiled loop need not allow for counting from the end."""
Places = tuple[Indices, ...]
"""A tuple, so that each loop over the factors is unrolled."""
Graph = tuple[Indices, Places, Floats, Floats]
"""Bounds, places, the cells' masses and the levels' inverse masses."""
Lanes = tuple[float, float, float, float]

LANES = 4
"""The right sides that are solved together, and so share each look-up of a cell."""
_ZEROS = (0.0, 0.0, 0.0, 0.0)


@kernel
def sum_by_cell(cells: Indices, count: int, weights: Floats, columns: Floats) -> Floats:
    sums = np.zeros((len(columns), count))
    for j in range(len(columns)):
        for i in range(len(cells)):
            sums[j, cells[i]] += weights[i] * columns[j, i]
    return sums


@kernel
def sum_by_level(bounds: Indices, columns: Floats) -> Floats:
    sums = np.empty((len(columns), len(bounds) - 1))
    for j in range(len(columns)):
        for level in range(len(bounds) - 1):
            total = 0.0
            for cell in range(bounds[level], bounds[level + 1]):
                total += columns[j, cell]
            sums[j, level] = total
    return sums


@kernel
def linking_cells(bounds: Indices, masses: Floats) -> tuple[Indices, Indices, Floats]:
    """The cells that have weight and share their level with another such, each level's heaviest first.

    Gives their numbers, their bounds and their levels' inverse masses.
    """
    starts, inverses = np.zeros(len(bounds), np.uint32), np.empty(len(bounds))
    kept, levels, count = np.empty(len(masses), np.uint32), 0, 0
    for level in range(len(bounds) - 1):
        end, total, heaviest, most = count, 0.0, count, 0.0
        for cell in range(bounds[level], bounds[level + 1]):
            kept[end] = cell
            heaviest, most = end if masses[cell] > most else heaviest, max(masses[cell], most)
            end += masses[cell] > 0
            total += masses[cell]
        if end - count > 1:
            kept[count], kept[heaviest] = kept[heaviest], kept[count]
            inverses[levels], count = 1 / total, end
            levels += 1
            starts[levels] = count
    return kept[:count], starts[: levels + 1], inverses[:levels]


@kernel
def diagonal(graph: Graph, size: int) -> Floats:
    """Exactly 0 for a level that the largest factor explains."""
    bounds, places, masses, _ = graph
    entries, held = np.zeros(size), np.zeros(size)
    for factor in places:
        for level in range(len(bounds) - 1):
            total = 0.0
            for cell in range(bounds[level], bounds[level + 1]):
                held[factor[cell]] += masses[cell]
                total += masses[cell]
            for cell in range(bounds[level], bounds[level + 1]):
                place = factor[cell]
                entries[place] += held[place] * (total - held[place]) / total
                held[place] = 0.0
    return entries


@kernel
def right_side(graph: Graph, size: int, kept: Indices, sums: Floats) -> Floats:
    """A column's, from its sums by cell, and the sizes of the terms that each entry is the sum of.

    The sums are compensated. Their rounding would grow with the cells, and no effects could explain it.
    """
    bounds, places, masses, inverses = graph
    side = np.zeros((size, 3))
    for level in range(len(inverses)):
        first, mean = bounds[level], 0.0
        for cell in range(first, bounds[level + 1]):
            mean += sums[kept[cell]]
        mean, total = mean * inverses[level], 0.0
        for cell in range(bounds[level + 1] - 1, first - 1, -1):
            term = sums[kept[cell]] - masses[cell] * mean if cell > first else -total
            total += term
            for factor in places:
                place = factor[cell]
                before = side[place, 0]
                side[place, 0] = before + term
                side[place, 1] += abs(term)
                side[place, 2] += (before - side[place, 0]) + term
    side[:, 0] += side[:, 2]
    return side.T[:2]


@kernel
def conjugate_gradients(
    graph: Graph, scales: Floats, residuals: Floats, floors: Floats, tolerance: float, most_steps: int
) -> tuple[Floats, bool]:
    """The solution, and whether it converged. `residuals` are the right sides at first, levels by lanes.

    `scales` precondition. A lane stops once its squared residual is within `tolerance` of the sum of squares
    that it has explained, or under its floor. The matrix is singular, so going on would magnify rounding.
    """
    solution, direction = np.zeros_like(residuals), np.zeros_like(residuals)
    product, explained = np.zeros_like(residuals), np.zeros(LANES)
    squares, lengths, active = np.ones(LANES), np.zeros(LANES), np.ones(LANES, np.bool_)
    for _ in range(most_steps):
        latest = np.zeros(LANES)
        for i in range(len(scales)):
            for lane in range(LANES):
                solution[i, lane] += lengths[lane] * direction[i, lane]
                residuals[i, lane] -= lengths[lane] * product[i, lane]
                latest[lane] += scales[i] * residuals[i, lane] ** 2
        turns = np.zeros(LANES)
        for lane in range(LANES):
            active[lane] &= not latest[lane] <= tolerance * explained[lane] + floors[lane]
            turns[lane] = latest[lane] / squares[lane] if active[lane] else 0.0
        if not active.any():
            return solution, True
        squares, curvatures = latest, np.zeros(LANES)
        for i in range(len(scales)):
            for lane in range(LANES):
                direction[i, lane] = scales[i] * residuals[i, lane] + turns[lane] * direction[i, lane]
        _multiply(graph, direction, product)
        for i in range(len(scales)):
            for lane in range(LANES):
                curvatures[lane] += direction[i, lane] * product[i, lane]
        for lane in range(LANES):
            if active[lane] and not curvatures[lane] > 0:
                return solution, False
            lengths[lane] = squares[lane] / curvatures[lane] if active[lane] else 0.0
            explained[lane] += lengths[lane] * squares[lane]
    return solution, False


@subroutine
def _multiply(graph: Graph, vector: Floats, product: Floats) -> None:
    bounds, places, masses, inverses = graph
    entries, totals = vector.reshape(-1), product.reshape(-1)
    totals[:] = 0.0
    for level in range(len(inverses)):
        first, others = bounds[level], range(np.uint64(bounds[level] + 1), np.uint64(bounds[level + 1]))
        origin, total = _gathered(entries, places, first), _ZEROS
        for cell in others:
            total = _plus(total, masses[cell], _plus(_gathered(entries, places, cell), -1.0, origin))
        mean = _plus(_ZEROS, inverses[level], total)
        for cell in others:
            gaps = _plus(_gathered(entries, places, cell), -1.0, origin)
            _scatter(totals, places, cell, masses[cell], _plus(gaps, -1.0, mean))
        _scatter(totals, places, first, -masses[first], mean)


@inlined
def _plus(one: Lanes, scale: float, other: Lanes) -> Lanes:
    """A tuple stays in registers."""
    return (
        one[0] + scale * other[0],
        one[1] + scale * other[1],
        one[2] + scale * other[2],
        one[3] + scale * other[3],
    )


@inlined
def _gathered(entries: Floats, places: Places, cell: int) -> Lanes:
    sums = _ZEROS
    for factor in places:
        at = LANES * factor[cell]
        sums = _plus(sums, 1.0, (entries[at], entries[at + 1], entries[at + 2], entries[at + 3]))
    return sums


@inlined
def _scatter(totals: Floats, places: Places, cell: int, scale: float, values: Lanes) -> None:
    for factor in places:
        at = LANES * factor[cell]
        for lane in range(LANES):
            totals[at + lane] += scale * values[lane]
