"""Small-sample adjustments of a variance estimate V = ε′Lε, after Hansen (2022), "Jackknife standard errors
for clustered regression". They depend on the design alone, and L is never formed.

If V = Σ (c_g′ e)² and e = Mε, then L has the traces of the matrix with entries c_g′c_h − u_g′u_h, where
u_g = Q′c_g. Centring within strata takes from V the products of each two units of a stratum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.moments import Moments
from bootfit.stats.resampling.strata import Strata
from bootfit.stats.variance.leave_one_out import LeaveOneOut
from bootfit.stats.variance.probed import ProbedChanges, probed_changes
from bootfit.stats.variance.sparse_clusters import SparseClusters

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# Past this leverage a unit's own entry cancels, so its row of the matrix is formed and summed directly.
_HEAVY = 0.99
_BATCH, _MOST_FORMED = 64, 3000
_LEAST_LEFT = 0.5


@dataclass(frozen=True)
class Adjustment:
    df: float
    """K = (tr L)² / tr L²."""
    scale: float
    """a, with a² = tr L over the true variance under independent, equal errors."""
    strata: Strata | None = None
    """The strata within which V's changes are centred."""
    two_way: tuple[int, float] | None = None
    """How many of the changes are those of the two ways, and what they are multiplied by to add up to V."""

    @classmethod
    def of(cls, trace: float, trace_of_square: float) -> "Adjustment":
        """From the traces for a direction of unit length."""
        return cls(np.divide(trace**2, trace_of_square), np.sqrt(trace))

    @classmethod
    def of_views(cls, adjustments: Sequence["Adjustment"], changes: Sequence[Floats]) -> "Adjustment":
        """For two-way clusters, from the jackknife by each way and by their cells.

        V is the largest of each way's and their sum less the cells' (MacKinnon, Nielsen and Webb, 2024).
        """
        squares = np.array([each @ each for each in changes])
        first, second, cells = squares / np.square([each.scale for each in adjustments])
        stretch = np.sqrt(max(first, second, first + second - cells) / squares[:2].sum())
        size = len(changes[0]) + len(changes[1])
        return cls(min(each.df for each in adjustments[:2]), 1.0, None, (size, float(np.nan_to_num(stretch))))

    def within(self, strata: Strata, own: Floats, overlaps: Floats) -> "Adjustment":
        """From the diagonal c_g′Mc_g, and each stratum's sum of u_g′u_h over its pairs of units.

        The trace is exact, and K takes the units as independent. Where the model gives a stratum of two its
        own effect, both units' changes are the same and centring would leave nothing, so it is not done.
        """
        trace = self.scale**2 + strata.pair_weights @ overlaps
        if not trace > _LEAST_LEFT * self.scale**2:
            return self
        pairs = np.bincount(strata.codes, own) ** 2 - np.bincount(strata.codes, own**2)
        df = 1 / (1 / self.df + strata.pair_weights**2 @ pairs / own.sum() ** 2)
        return Adjustment(float(max(min(df, strata.df), 1)), float(np.sqrt(trace)), strata)

    def centred(self, changes: Floats) -> Floats:
        if self.two_way:
            return changes[..., : self.two_way[0]] * self.two_way[1]
        return self.strata.centred(changes) if self.strata else changes

    def margin(self, level: float) -> float:
        return float(-special.stdtrit(self.df, (1 - level) / 2) / self.scale)

    def tail(self, statistic: float) -> float:
        return float(special.stdtr(self.df, -statistic * self.scale))


def joint_df(adjustments: Sequence[Adjustment]) -> float:
    """Of the covariance of several directions at right angles (Pustejovsky and Tipton, 2018)."""
    count, roots = len(adjustments), np.array([each.df for each in adjustments]) ** -0.5
    return float(count * (count + 1) / (roots @ roots + roots.sum() ** 2))


def hotelling(statistic: Floats | float, count: int, df: float) -> Floats:
    """The p-value of Wald's statistic for `count` hypotheses, as Hotelling's T²."""
    df = max(df, count)
    return np.asarray(special.fdtrc(count, df - count + 1, statistic * (df - count + 1) / (df * count)))


def jackknife_adjustments(
    fit: Fit, leave_one_out: LeaveOneOut | SparseClusters, loadings: Floats
) -> list[Adjustment]:
    directions = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
    strata = fit.sampling.strata
    if isinstance(leave_one_out, SparseClusters):
        return [_from_traces(strata, *each) for each in leave_one_out.traces(directions, strata)]
    if fit.crossed:
        return list(map(_by_probes, probed_changes(fit, leave_one_out, directions)))
    if leave_one_out.starts is not None:
        return [_by_cluster(leave_one_out, strata, direction) for direction in directions]
    moments = Moments.of(fit)
    size = int(np.clip(2**23 // (1 + moments.levels * moments.size), 1, _BATCH))
    batches = (directions[start : start + size] for start in range(0, len(directions), size))
    plain = [each for batch in batches for each in _by_row(fit, leave_one_out, moments, batch)]
    if not strata:
        return plain
    parts = _row_overlaps(fit, leave_one_out, strata, directions)
    return [each.within(strata, *part) for each, part in zip(plain, parts, strict=True)]


def _by_probes(changes: ProbedChanges) -> Adjustment:
    plain = Adjustment(changes.df, np.sqrt(changes.own.sum()))
    return plain.within(changes.strata, changes.own, changes.overlaps) if changes.strata else plain


def _by_cluster(leave_one_out: LeaveOneOut, strata: Strata | None, direction: Floats) -> Adjustment:
    pull = leave_one_out.pull(direction)
    own, u = (
        leave_one_out.total(pull**2 * (1 - leave_one_out.leverage)),
        leave_one_out.total(leave_one_out.q.T * pull),
    )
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
    return _from_traces(strata, own, among_light + crossed, _overlaps(strata, u) if strata else None)


def _from_traces(
    strata: Strata | None, own: Floats, off_diagonal: float, overlaps: Floats | None
) -> Adjustment:
    plain = Adjustment.of(own.sum(), float(own @ own) + off_diagonal)
    return plain.within(strata, own, overlaps) if strata and overlaps is not None else plain


def _overlaps(strata: Strata, u: "Floats | csc_array") -> Floats:
    members = strata.members
    return np.asarray(((members @ u.T) ** 2).sum(axis=1) - members @ (u**2).sum(axis=0))


def _row_overlaps(
    fit: Fit, leave_one_out: LeaveOneOut, strata: Strata, directions: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """As `Adjustment.within` takes them. A row's u is its pull times its row of Q and any absorbed level."""
    from scipy import sparse

    dense, levels = (fit.sparse.dense.T, fit.sparse.levels) if fit.sparse else (fit.q, fit.levels)
    members, bases = strata.members.copy(), [np.ascontiguousarray(dense)]
    if levels:
        bases.append(sparse.csr_array((levels.entries, (np.arange(len(dense)), levels.codes))))
    for pull in map(leave_one_out.pull, directions):
        members.data = pull[members.indices]
        totals = sum(((members @ basis) ** 2).sum(axis=1) for basis in bases)
        own = np.bincount(strata.codes, pull**2 * fit.leverage)
        yield pull**2 * (1 - fit.leverage), np.asarray(totals - own, float)


def _by_row(fit: Fit, leave_one_out: LeaveOneOut, moments: Moments, directions: Floats) -> list[Adjustment]:
    """Here Σ u u′ is Q′WQ with the squared pulls as weights, so a term costs what a replicate does."""
    leverage, pull = leave_one_out.leverage, leave_one_out.pulling(directions)
    heavy = np.flatnonzero((leverage > _HEAVY) & (1 - leverage > LOST))
    heavy_weights, (trace, square) = np.square(pull(heavy)), np.zeros((2, len(directions)))

    def light_weights(rows: slice | Ints) -> Floats:
        """Adds to both traces all that these rows give but for their products with light rows."""
        weights, h = np.square(pull(rows)), leverage[rows]
        trace[:] += weights @ (1 - h)
        square[:] += np.square(weights) @ ((1 - h) ** 2 - h**2 * (h <= _HEAVY))
        if len(heavy):
            square[:] += np.vecdot(
                heavy_weights @ (_squared_hats(fit, heavy, rows) * (2 - (h > _HEAVY))), weights
            )
        weights[:, h > _HEAVY] = 0
        return weights

    order, pieces = fit.sampling.order, (slice(at, at + TILE) for at in range(0, len(leverage), TILE))
    tiles = (light_weights(rows if isinstance(order, slice) else order[rows]) for rows in pieces)
    among_light = moments.squared_norms(tiles, len(directions))
    return [Adjustment.of(*traces) for traces in zip(trace, square + among_light, strict=True)]


def _squared_hats(fit: Fit, some: Ints, rows: slice | Ints) -> Floats:
    """The hat matrix's entries between `some` and `rows`, with 0 for its diagonal."""
    hat = fit.q[some] @ fit.q[rows].T
    if fit.levels:
        codes, entries = fit.levels.codes, fit.levels.entries
        hat += (codes[some, None] == codes[rows]) * entries[some, None] * entries[rows]
    numbers = np.arange(*rows.indices(len(fit.q))) if isinstance(rows, slice) else rows
    return np.where(some[:, None] == numbers, 0, np.square(hat))
