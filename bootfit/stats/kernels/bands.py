"""Minimise the check loss near a known fit (Portnoy and Koenker, 1997).

Only a band of rows near that fit enters the simplex. The others count as one sum, on the side where they lie.
Any of them that ends on the wrong side joins the band, so the minimum is that of all the rows.

Tied rows would stall the simplex, so it sees each response nudged by a tiny amount of its own. The fit is
that of the true responses through the basis that it finds, and is checked against them.
"""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel, subroutine
from bootfit.stats.kernels.products import add_dots
from bootfit.stats.kernels.simplex import (
    CYCLING,
    OPTIMAL,
    PARALLEL,
    UNFILLABLE,
    UNFILLED,
    Band,
    Vertex,
    combine,
    descend,
    inner,
    rescore,
)

_ON_THE_FIT = 1e-11
"""A residual below this share of how far the fit could have moved at its row counts on either side."""
_SHRINK, _LEAST_NUDGE = 1e-3, 1e-7


class Rows(NamedTuple):
    """All the rows, the nearest to the known fit first."""

    columns: Floats
    """Coordinates by rows."""
    lengths: Floats
    weights: Floats
    units: Ints
    """Which of a resample's weights multiplies each row's own."""
    residuals: Floats
    nudges: Floats
    sides: Floats
    """τ above the known fit and τ − 1 below it, once nudged."""
    clearances: Floats
    """No row from here on changes side in a shorter shift than this."""
    spread: float
    """The length of a shift that moves every row by about a typical residual."""
    tau: float
    band: int
    """How many rows to start with."""


@kernel
def minimise(rows: Rows, drawn: Floats, shift: Floats, basis: Ints, edges: Floats) -> bool:
    """Fill in the fit's shift, basis and edges under one resample's weights. False if it cycles."""
    rank, count = rows.columns.shape
    weights, scores, total = np.empty(count), np.empty((1, count)), 0.0
    for i in range(count):
        weights[i] = drawn[np.uint64(rows.units[i])] * rows.weights[i]
        scores[0, i] = weights[i] * rows.sides[i]
        total += weights[i]
    pull = np.empty((1, rank))
    for place in range(rank):
        basis[place], pull[0, place] = UNFILLED, 0.0
        for j in range(rank):
            edges[place, j] = place == j
    add_dots(pull, scores, rows.columns)
    vertex = Vertex(basis, edges, pull[0])
    members, wanted, is_member = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    size = 0
    for i in range(count):
        is_member[i] = i < rows.band
    for i in range(rows.band):
        members[size] = i
        size += weights[i] > 0
    nudge, may_grow = 1.0, True
    while True:
        band = _gather(rows, members[:size], weights, scores[0], vertex, nudge)
        outcome = descend(band, vertex, rows.tau, total)
        for place in range(size):
            scores[0, members[place]] = band.scores[place]
        _through_basis(rows, members, vertex, 0.0, shift)
        if outcome == CYCLING:
            # The fit has moved so far beyond a typical residual that rounding hides the nudges.
            if not may_grow:
                return False
            nudge, may_grow = max(np.sqrt(inner(shift, shift)) / rows.spread, 1.0), False
            continue
        if outcome == OPTIMAL:
            found = _on_wrong_side(rows, scores[0], shift, wanted)
        else:
            found = _moving(rows, weights, vertex.edges[outcome], wanted)
        before, size = size, _admit(wanted[:found], members, is_member, size, 2 * size + rank)
        if size > before:
            continue
        if outcome != OPTIMAL:
            if vertex.basis[outcome] >= 0:
                return False
            vertex.basis[outcome] = UNFILLABLE
        elif found and may_grow and nudge > _LEAST_NUDGE:
            nudge *= _SHRINK
        else:
            break
    for place in range(rank):
        if basis[place] >= 0:
            basis[place] = members[basis[place]]
    return True


@subroutine
def _gather(rows: Rows, members: Ints, weights: Floats, scores: Floats, vertex: Vertex, nudge: float) -> Band:
    """The band, with each row scored by its side of the vertex."""
    rank, size = len(rows.columns), len(members)
    band = Band(np.empty((rank, size)), np.empty(size), np.empty(size), np.empty(size), np.empty(size))
    for j in range(rank):
        source, target = rows.columns[j], band.columns[j]
        for place in range(size):
            target[place] = source[np.uint64(members[place])]
    shift = np.empty(rank)
    _through_basis(rows, members, vertex, nudge, shift)
    combine(band.columns, shift, band.residuals)
    for place, row in enumerate(members):
        residual = rows.residuals[row] + nudge * rows.nudges[row] - band.residuals[place]
        band.lengths[place], band.weights[place] = rows.lengths[row], weights[row]
        band.residuals[place], band.scores[place] = residual, scores[row]
        if residual * scores[row] < 0:
            rescore(band, vertex.pull, place, weights[row] * (rows.tau - (residual < 0)))
    return band


@subroutine
def _through_basis(rows: Rows, members: Ints, vertex: Vertex, nudge: float, shift: Floats) -> None:
    responses = np.empty(len(shift))
    for place in range(len(shift)):
        responses[place] = 0.0
        if vertex.basis[place] >= 0:
            row = members[vertex.basis[place]]
            responses[place] = rows.residuals[row] + nudge * rows.nudges[row]
    combine(vertex.edges, responses, shift)


@subroutine
def _on_wrong_side(rows: Rows, scores: Floats, shift: Floats, found: Ints) -> int:
    """Put those rows first in `found`, and give their count."""
    distance, reached, count = np.sqrt(inner(shift, shift)), 0, 0
    while reached < len(scores) and rows.clearances[reached] <= distance:
        reached += 1
    moves = np.empty(reached)
    combine(rows.columns, shift, moves)
    for i in range(reached):
        residual, found[count] = rows.residuals[i] - moves[i], i
        count += (residual * scores[i] < 0) & (abs(residual) > _ON_THE_FIT * distance * rows.lengths[i])
    return count


@subroutine
def _moving(rows: Rows, weights: Floats, edge: Floats, found: Ints) -> int:
    moves, least = np.empty(len(weights)), PARALLEL * np.sqrt(inner(edge, edge))
    combine(rows.columns, edge, moves)
    count = 0
    for i in range(len(moves)):
        found[count] = i
        count += (weights[i] > 0) & (abs(moves[i]) > least * rows.lengths[i])
    return count


@subroutine
def _admit(wanted: Ints, members: Ints, is_member: Ints, size: int, most: int) -> int:
    """Add rows to the band, up to a size of `most`, and give its new size."""
    for row in wanted:
        if size < most and not is_member[row]:
            members[size], is_member[row] = row, 1
            size += 1
    return size
