"""The traces of a fit's jackknife variance V = ε′Lε. They depend on the design alone, and L is never formed.

If V = Σ (c_g′ e)² and e = Mε, then L has the traces of the matrix with entries c_g′c_h − u_g′u_h, where
u_g = Q′c_g. Centring within strata takes from V the products of every two units of a stratum.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.basis.crossed import Crossed
from bootfit.stats.models.basis.moments import Moments
from bootfit.stats.models.basis.one_factor import OneFactor
from bootfit.stats.models.regression import Regression
from bootfit.stats.resampling.strata import Strata
from bootfit.stats.resampling.variance import Traces
from bootfit.stats.variance.leave_one_out import LeaveOneOut
from bootfit.stats.variance.probed import probed_traces
from bootfit.stats.variance.sparse_clusters import SparseClusters

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# Past this leverage a unit's diagonal entry cancels, so its row of the matrix is formed and summed directly.
_HEAVY = 0.99
_BATCH, _MOST_FORMED = 64, 3000


def leave_out_units(fit: Regression) -> LeaveOneOut | SparseClusters:
    if fit.sampling.clustered and isinstance(fit.basis, OneFactor):
        return SparseClusters.of(fit, fit.basis)
    return LeaveOneOut.of(fit)


def jackknife_traces(
    fit: Regression, leave_one_out: LeaveOneOut | SparseClusters, directions: Floats, strata: Strata | None
) -> Iterator[Traces]:
    """The directions have unit length, and are in Q's coordinates."""
    if isinstance(leave_one_out, SparseClusters):
        yield from leave_one_out.traces(directions, strata)
    elif isinstance(fit.basis, Crossed):
        yield from probed_traces(fit, fit.basis, leave_one_out, directions, strata)
    elif leave_one_out.starts is not None:
        yield from (_by_cluster(leave_one_out, strata, direction) for direction in directions)
    else:
        yield from _by_row(fit, leave_one_out, strata, directions)


def _by_cluster(leave_one_out: LeaveOneOut, strata: Strata | None, direction: Floats) -> Traces:
    pull = leave_one_out.pull(direction)
    diagonal = leave_one_out.total(pull**2 * (1 - leave_one_out.leverage))
    u = leave_one_out.total(leave_one_out.q.T * pull)
    heavy = leave_one_out.total((leave_one_out.leverage > _HEAVY).astype(float)) > 0
    if shared := leave_one_out.shared:
        from scipy import sparse

        by_level = sparse.csc_array(
            (shared.projections(direction[:, None] + u), (shared.level, shared.cluster))
        )
        u = sparse.vstack([sparse.csc_array(u), by_level], format="csc")
        heavy[shared.cluster[(shared.shares > _HEAVY) & (1 - shared.shares > LOST)]] = True
    light, weighty = u[:, np.flatnonzero(~heavy)], u[:, np.flatnonzero(heavy)]
    product = light.T @ light if light.shape[1] < min(light.shape[0], _MOST_FORMED) else light @ light.T
    among_light = (product**2).sum() - ((light**2).sum(axis=0) ** 2).sum()
    among_heavy = (weighty.T @ weighty) ** 2 * (1 - np.eye(heavy.sum()))
    crossed = among_heavy.sum() + 2 * ((weighty.T @ light) ** 2).sum()
    return Traces(diagonal, among_light + crossed, 1.0, _overlaps(strata, u) if strata else None)


def _overlaps(strata: Strata, u: "Floats | csc_array") -> Floats:
    members = strata.members
    return np.asarray(((members @ u.T) ** 2).sum(axis=1) - members @ (u**2).sum(axis=0))


def _by_row(
    fit: Regression, leave_one_out: LeaveOneOut, strata: Strata | None, directions: Floats
) -> Iterator[Traces]:
    moments = fit.basis.moments(fit.columns, fit.sampling)
    size = int(np.clip(2**23 // (1 + moments.levels * moments.size), 1, _BATCH))
    overlaps = _row_overlaps(fit, strata) if strata else None
    for batch in (directions[start : start + size] for start in range(0, len(directions), size)):
        off_diagonals = _off_diagonals(fit, leave_one_out, moments, batch)
        for pull, off_diagonal in zip(map(leave_one_out.pull, batch), off_diagonals, strict=True):
            diagonal = pull**2 * (1 - fit.leverage)
            yield Traces(diagonal, off_diagonal, 1.0, overlaps(pull) if overlaps else None)


def _row_overlaps(fit: Regression, strata: Strata) -> Callable[[Floats], Floats]:
    """Make a function of the rows' pulls. A row's u is its pull times its row of Q and any absorbed level."""
    from scipy import sparse

    dense, levels = fit.basis.dense.T, fit.basis.levels
    members, bases = strata.members.copy(), [np.ascontiguousarray(dense)]
    if levels:
        bases.append(sparse.csr_array((levels.entries, (np.arange(len(dense)), levels.codes))))

    def overlaps(pull: Floats) -> Floats:
        members.data = pull[members.indices]
        totals = sum(((members @ basis) ** 2).sum(axis=1) for basis in bases)
        return np.asarray(totals - np.bincount(strata.codes, pull**2 * fit.leverage), float)

    return overlaps


def _off_diagonals(
    fit: Regression, leave_one_out: LeaveOneOut, moments: Moments, directions: Floats
) -> Floats:
    """Here Σ u u′ is Q′WQ with the squared pulls as weights, so a term costs what a replicate does."""
    leverage, pull = leave_one_out.leverage, leave_one_out.pulling(directions)
    heavy = np.flatnonzero((leverage > _HEAVY) & (1 - leverage > LOST))
    heavy_weights, square = np.square(pull(heavy)), np.zeros(len(directions))

    def light_weights(rows: slice | Ints) -> Floats:
        """Also add these rows' products with the heavy rows, and take away those with themselves."""
        weights, h = np.square(pull(rows)), leverage[rows]
        square[:] -= np.square(weights) @ (h**2 * (h <= _HEAVY))
        if len(heavy):
            square[:] += np.vecdot(
                heavy_weights @ (_squared_hats(fit, heavy, rows) * (2 - (h > _HEAVY))), weights
            )
        weights[:, h > _HEAVY] = 0
        return weights

    order, pieces = fit.sampling.order, (slice(at, at + TILE) for at in range(0, len(leverage), TILE))
    tiles = (light_weights(rows if isinstance(order, slice) else order[rows]) for rows in pieces)
    among_light = moments.squared_norms(tiles, len(directions))
    return square + among_light


def _squared_hats(fit: Regression, some: Ints, rows: slice | Ints) -> Floats:
    """Give the hat matrix's entries between `some` and `rows`, with 0 for its diagonal."""
    hat = fit.q[some] @ fit.q[rows].T
    if fit.levels:
        codes, entries = fit.levels.codes, fit.levels.entries
        hat += (codes[some, None] == codes[rows]) * entries[some, None] * entries[rows]
    numbers = np.arange(*rows.indices(len(fit.q))) if isinstance(rows, slice) else rows
    return np.where(some[:, None] == numbers, 0, np.square(hat))
