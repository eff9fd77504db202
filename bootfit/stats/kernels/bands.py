"""Minimise the check loss near a known fit (Portnoy and Koenker, 1997).

Only a band of rows near that fit enters the simplex. The others count as one sum, on the side where they lie.
Any of them that ends on the wrong side joins the band, so the minimum is that of all the rows.

Tied rows would stall the simplex, so it sees each response nudged by a tiny amount of its own. The fit is
that of the true responses through the basis that it finds, and is checked against them.
"""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.compile import kernel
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
    pull = np.zeros((1, rank))
    add_dots(pull, scores, rows.columns)
    vertex = Vertex(np.full(rank, UNFILLED), np.eye(rank), pull[0])
    members, is_member, size = np.empty(count, np.int64), np.zeros(count, np.bool_), 0
    for i in range(rows.band):
        members[size], is_member[i] = i, True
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
            wanted = _on_wrong_side(rows, scores[0], shift)
        else:
            wanted = _moving(rows, weights, vertex.edges[outcome])
        before, size = size, _admit(wanted, members, is_member, size, 2 * size + rank)
        if size > before:
            continue
        if outcome != OPTIMAL:
            if vertex.basis[outcome] >= 0:
                return False
            vertex.basis[outcome] = UNFILLABLE
        elif len(wanted) and may_grow and nudge > _LEAST_NUDGE:
            nudge *= _SHRINK
        else:
            break
    for place, member in enumerate(vertex.basis):
        basis[place] = members[member] if member >= 0 else member
        for j in range(rank):
            edges[place, j] = vertex.edges[place, j]
    return True


@kernel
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


@kernel
def _through_basis(rows: Rows, members: Ints, vertex: Vertex, nudge: float, shift: Floats) -> None:
    responses = np.zeros(len(shift))
    for place, member in enumerate(vertex.basis):
        if member >= 0:
            responses[place] = rows.residuals[members[member]] + nudge * rows.nudges[members[member]]
    combine(vertex.edges, responses, shift)


@kernel
def _on_wrong_side(rows: Rows, scores: Floats, shift: Floats) -> Ints:
    distance = np.sqrt(inner(shift, shift))
    moves = np.empty(np.searchsorted(rows.clearances, distance, side="right"))
    combine(rows.columns, shift, moves)
    wrong = np.empty(len(moves), np.bool_)
    for i in range(len(moves)):
        residual = rows.residuals[i] - moves[i]
        wrong[i] = (residual * scores[i] < 0) & (abs(residual) > _ON_THE_FIT * distance * rows.lengths[i])
    return np.nonzero(wrong)[0]


@kernel
def _moving(rows: Rows, weights: Floats, edge: Floats) -> Ints:
    moves, least = np.empty(len(weights)), PARALLEL * np.sqrt(inner(edge, edge))
    combine(rows.columns, edge, moves)
    moving = np.empty(len(moves), np.bool_)
    for i in range(len(moves)):
        moving[i] = (weights[i] > 0) & (abs(moves[i]) > least * rows.lengths[i])
    return np.nonzero(moving)[0]


@kernel
def _admit(wanted: Ints, members: Ints, is_member: Bools, size: int, most: int) -> int:
    """Add rows to the band, up to a size of `most`, and give its new size."""
    for row in wanted:
        if size < most and not is_member[row]:
            members[size], is_member[row] = row, True
            size += 1
    return size
