"""The simplex method for the check loss, with Barrodale and Roberts's (1973) long steps.

A vertex is a fit through as many rows as it has coordinates: its basis. A pivot frees one of those rows, and
follows that edge for as long as the loss falls, past any number of other rows.
"""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import subroutine

UNFILLED, UNFILLABLE = -1, -2
"""A place in the basis that has no row holds its coordinate at 0. No row can fill one that is lost."""
OPTIMAL, CYCLING = -1, -2
PARALLEL = 1e-9
"""A row does not move along an edge if their cosine is below this."""
_ROUNDING = 1e-14


class Band(NamedTuple):
    """The rows that may cross the fit."""

    columns: Floats
    """Coordinates by rows."""
    lengths: Floats
    weights: Floats
    residuals: Floats
    scores: Floats
    """A row's weight times τ above the fit, times τ − 1 below it, and 0 in the basis."""


class Vertex(NamedTuple):
    basis: Ints
    """Places in the band."""
    edges: Floats
    """Each row is the direction that raises the fit by 1 at one of the basis's rows, and holds the others."""
    pull: Floats
    """The scores times the columns, summed over all rows, in the band or not."""


@subroutine
def combine(columns: Floats, factors: Floats, out: Floats) -> None:
    """out = factors @ columns, for as many of the first rows as `out` holds."""
    for i in range(len(out)):
        out[i] = 0.0
    fours = len(factors) // 4 * 4
    for j in range(0, fours, 4):
        a, b, c, d = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        first, second, third, fourth = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
        for i in range(len(out)):
            out[i] += (a * first[i] + b * second[i]) + (c * third[i] + d * fourth[i])
    for j in range(fours, len(factors)):
        factor, column = factors[j], columns[j]
        for i in range(len(out)):
            out[i] += factor * column[i]


@subroutine
def inner(left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@subroutine
def rescore(band: Band, pull: Floats, row: int, score: float) -> None:
    change = score - band.scores[row]
    band.scores[row] = score
    for j in range(len(pull)):
        pull[j] += change * band.columns[j, row]


@subroutine
def descend(band: Band, vertex: Vertex, tau: float, total_weight: float) -> int:
    """Pivot until no edge lowers the loss. Gives OPTIMAL, CYCLING, or an edge that the band does not end."""
    size = len(band.weights)
    moves, times, crossed = np.empty(size), np.empty(size), np.empty(size, np.int64)
    edge, column = np.empty(len(vertex.basis)), np.empty(len(vertex.basis))
    horizon, pivots_since_inverting = np.inf, 0
    for _ in range(500 + 200 * len(vertex.basis)):
        place, sign, slope = _steepest_edge(band, vertex, tau, _ROUNDING * np.sqrt(total_weight))
        if place == OPTIMAL and not pivots_since_inverting:
            return OPTIMAL
        if place == OPTIMAL or pivots_since_inverting > 50 + len(vertex.basis):
            _invert(band, vertex, column)
            pivots_since_inverting = 0
            continue
        for j in range(len(edge)):
            edge[j] = sign * vertex.edges[place, j]
        length = np.sqrt(inner(edge, edge))
        combine(band.columns, edge, moves)
        _crossing_times(band, moves, PARALLEL * length, times)
        count = _rows_to_cross(band.weights, moves, times, -slope, horizon / length, crossed)
        if not count:
            return place
        entering = crossed[count - 1]
        step = times[entering]
        for i in range(size):
            band.residuals[i] -= step * moves[i]
        for row in crossed[: count - 1]:
            rescore(band, vertex.pull, row, band.weights[row] * (tau - (moves[row] > 0)))
        leaving = vertex.basis[place]
        if leaving >= 0:
            rescore(band, vertex.pull, leaving, band.weights[leaving] * (tau - (sign > 0)))
        _copy_row(band, entering, column)
        _pivot(vertex.edges, place, column)
        vertex.basis[place], band.residuals[entering] = entering, 0.0
        rescore(band, vertex.pull, entering, 0.0)
        horizon, pivots_since_inverting = 2 * step * length, pivots_since_inverting + 1
    return CYCLING


@subroutine
def _steepest_edge(band: Band, vertex: Vertex, tau: float, rounding: float) -> tuple[int, float, float]:
    """Its place in the basis, the way to follow it, and the loss's slope. An unfilled place is never left."""
    best, steepest = (OPTIMAL, 0.0, 0.0), 0.0
    for place, row in enumerate(vertex.basis):
        if row == UNFILLABLE:
            continue
        edge = vertex.edges[place]
        along, length = inner(vertex.pull, edge), np.sqrt(inner(edge, edge))
        sign = 1.0 if along > 0 else -1.0
        slope = -abs(along)
        if row >= 0:
            slope += band.weights[row] * (1 - tau if along > 0 else tau)
        if (row == UNFILLED or slope < -rounding * length) and slope / length <= steepest:
            best, steepest = (place, sign, slope), slope / length
    return best


@subroutine
def _crossing_times(band: Band, moves: Floats, least: float, times: Floats) -> None:
    """How far along the edge the fit meets each row, which is infinite if it moves away."""
    scores, lengths, residuals = band.scores, band.lengths, band.residuals
    for i in range(len(times)):
        approaches = (scores[i] * moves[i] > 0) & (abs(moves[i]) > least * lengths[i])
        time = max(residuals[i] / moves[i], 0.0)
        times[i] = time if approaches else np.inf


@subroutine
def _rows_to_cross(
    weights: Floats, moves: Floats, times: Floats, needed: float, horizon: float, rows: Ints
) -> int:
    """Put first in `rows` those whose crossing raises the slope by `needed`, and give their count, or 0.

    The last of them is the last to be met. Few are crossed, so those within `horizon` are tried first.
    """
    for limit in (horizon, 6 * horizon, np.inf):
        count, rise = 0, 0.0
        for i in range(len(times)):
            if times[i] < limit:
                rows[count] = i
                count, rise = count + 1, rise + weights[i] * abs(moves[i])
        if count and rise >= needed:
            return _select(weights, moves, times, needed, rows[:count]) + 1
    return 0


@subroutine
def _select(weights: Floats, moves: Floats, times: Floats, needed: float, rows: Ints) -> int:
    """Hoare's selection, by weight: the place at which the rises first add up to `needed`."""
    low, high = 0, len(rows) - 1
    while low < high:
        middle, left, right = times[rows[(low + high) // 2]], low - 1, high + 1
        while True:
            left, right = left + 1, right - 1
            while times[rows[left]] < middle:
                left += 1
            while times[rows[right]] > middle:
                right -= 1
            if left >= right:
                break
            rows[left], rows[right] = rows[right], rows[left]
        rise = 0.0
        for row in rows[low : right + 1]:
            rise += weights[row] * abs(moves[row])
        if rise >= needed:
            high = right
        else:
            low, needed = right + 1, needed - rise
    return low


@subroutine
def _copy_row(band: Band, row: int, entries: Floats) -> None:
    for j in range(len(entries)):
        entries[j] = band.columns[j, row]


@subroutine
def _pivot(edges: Floats, place: int, entering: Floats) -> None:
    edge = edges[place]
    pivot = inner(edge, entering)
    for j in range(len(edge)):
        edge[j] /= pivot
    for other in range(len(edges)):
        if other != place:
            factor = inner(edges[other], entering)
            for j in range(len(edge)):
                edges[other, j] -= factor * edge[j]


@subroutine
def _invert(band: Band, vertex: Vertex, entries: Floats) -> None:
    """Find the edges afresh, without the rounding that pivots gather. By Gauss and Jordan's elimination."""
    basis, edges = vertex.basis, vertex.edges
    for place in range(len(basis)):
        for j in range(len(basis)):
            edges[place, j] = place == j
    for place in range(len(basis)):
        if basis[place] >= 0:
            _copy_row(band, basis[place], entries)
            best, largest = place, 0.0
            for other in range(place, len(basis)):
                size = abs(inner(edges[other], entries))
                if basis[other] >= 0 and size > largest:
                    best, largest = other, size
            for j in range(len(basis)):
                edges[place, j], edges[best, j] = edges[best, j], edges[place, j]
            _pivot(edges, place, entries)
