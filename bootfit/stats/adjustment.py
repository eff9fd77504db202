"""Small-sample adjustments of a variance estimate V = ε′Lε, after Hansen (2022), "Jackknife standard errors
for clustered regression". They depend on the design alone, and L is never formed.

If V = Σ (c_g′ e)² and e = Mε, then L has the traces of the matrix with entries c_g′c_h − u_g′u_h, where
u_g = Q′c_g. Centring within strata takes from V the products of each two units of a stratum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.stats.absorbed import AbsorbedFit
from bootfit.stats.deletion import Deletion
from bootfit.stats.fit import Fit, row_slices
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.moments import Moments
from bootfit.stats.strata import Strata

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

    @classmethod
    def of(cls, trace: float, trace_of_square: float) -> "Adjustment":
        """From the traces for a direction of unit length."""
        return cls(np.divide(trace**2, trace_of_square), np.sqrt(trace))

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
        return self.strata.centred(changes) if self.strata else changes

    def margin(self, level: float) -> float:
        return float(-special.stdtrit(self.df, (1 - level) / 2) / self.scale)

    def tail(self, statistic: float) -> float:
        return float(special.stdtr(self.df, -statistic * self.scale))


def jackknife_adjustments(fit: Fit, deletion: Deletion, loadings: Floats) -> list[Adjustment]:
    directions = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
    strata = Strata.of(fit)
    if deletion.starts is not None:
        return [_by_cluster(deletion, strata, direction) for direction in directions]
    moments = Moments.of(fit)
    size = int(np.clip(2**23 // (1 + moments.levels * moments.size), 1, _BATCH))
    batches = (directions[start : start + size] for start in range(0, len(directions), size))
    plain = [each for batch in batches for each in _by_row(fit, deletion, moments, batch)]
    if not strata:
        return plain
    parts = _row_overlaps(fit, deletion, strata, directions)
    return [each.within(strata, *part) for each, part in zip(plain, parts, strict=True)]


def _by_cluster(deletion: Deletion, strata: Strata | None, direction: Floats) -> Adjustment:
    pull = deletion.pull(direction)
    own, u = deletion.total(pull**2 * (1 - deletion.leverage)), deletion.total(deletion.q.T * pull)
    heavy = deletion.total((deletion.leverage > _HEAVY).astype(float)) > 0
    if shared := deletion.shared:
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
    plain = Adjustment.of(own.sum(), own @ own + among_light + crossed)
    return plain.within(strata, own, _overlaps(strata, u)) if strata else plain


def _overlaps(strata: Strata, u: "Floats | csc_array") -> Floats:
    members = strata.members()
    return np.asarray(((members @ u.T) ** 2).sum(axis=1) - members @ (u**2).sum(axis=0))


def _row_overlaps(
    fit: Fit, deletion: Deletion, strata: Strata, directions: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """As `Adjustment.within` takes them. A row's u is its pull times its row of Q and any absorbed level."""
    from scipy import sparse

    members, bases = strata.members(), [np.ascontiguousarray(fit.q)]
    if isinstance(fit, AbsorbedFit):
        bases.append(sparse.csr_array((fit.levels.entries, (np.arange(len(fit.q)), fit.levels.codes))))
    for pull in map(deletion.pull, directions):
        members.data = pull[members.indices]
        totals = sum(((members @ basis) ** 2).sum(axis=1) for basis in bases)
        own = np.bincount(strata.codes, pull**2 * fit.leverage)
        yield pull**2 * (1 - fit.leverage), np.asarray(totals - own, float)


def _by_row(fit: Fit, deletion: Deletion, moments: Moments, directions: Floats) -> list[Adjustment]:
    """Here Σ u u′ is Q′WQ with the squared pulls as weights, so a term costs what a replicate does."""
    leverage, heavy = (
        deletion.leverage,
        np.flatnonzero((deletion.leverage > _HEAVY) & (1 - deletion.leverage > LOST)),
    )
    heavy_weights = np.square(deletion.pull(directions, heavy))
    trace, square = np.zeros((2, len(directions)))
    for rows in row_slices(len(leverage), len(directions)):
        weights, h = np.square(deletion.pull(directions, rows)), leverage[rows]
        trace += weights @ (1 - h)
        square += weights**2 @ ((1 - h) ** 2 - h**2 * (h <= _HEAVY))
        hat = deletion.q[heavy] @ deletion.q[rows].T
        if isinstance(fit, AbsorbedFit):
            codes, entries = fit.levels.codes, fit.levels.entries
            hat += (codes[heavy, None] == codes[rows]) * entries[heavy, None] * entries[rows]
        crossed = np.square(hat) * (2 - (h > _HEAVY))
        crossed[heavy[:, None] == np.arange(rows.start, rows.start + len(h))] = 0
        square += (heavy_weights @ crossed * weights).sum(axis=1)
    order = np.arange(len(leverage))[fit.units.order]
    pieces = (order[start : start + TILE] for start in range(0, len(order), TILE))
    tiles = (np.square(deletion.pull(directions, rows)) * (leverage[rows] <= _HEAVY) for rows in pieces)
    square += moments.squared_norms(tiles, len(directions))
    return [Adjustment.of(*traces) for traces in zip(trace, square, strict=True)]


def cosine_variance(fit: Fit, loadings: Floats, spread: Floats) -> tuple[float, Adjustment]:
    """The equal-weighted cosine estimate of a long-run variance (Lazarus, Lewis, Stock and Watson, 2018).

    It is adjusted for independent errors whose SDs are in proportion to `spread`.
    """
    from scipy.fft import dct

    along = fit.q @ loadings
    observed, variances = cosines(along * fit.residuals), np.square(spread / np.linalg.norm(along * spread))
    count = len(observed)
    u, v = (np.array([cosines(along * column * times) for column in fit.q.T]) for times in (1, variances))
    v -= (fit.q.T * variances) @ fit.q @ u / 2
    # A product of two cosines is the sum of two, so one transform of the squares gives every c_j′c_k.
    squares, terms = dct(along**2 * variances) / (2 * count), np.arange(1, count + 1)
    trace = square = 0.0
    for part in row_slices(count, 1 + count // 64):
        own = terms[part, None]
        entries = squares[np.abs(own - terms)] + squares[own + terms] - u[:, part].T @ v - v[:, part].T @ u
        trace, square = trace + entries[own == terms].sum(), square + np.square(entries).sum()
    return float(observed @ observed), Adjustment.of(trace, square)


def cosines(series: Floats) -> Floats:
    """The series' slowest waves, whose squares add up to the long-run variance of its sum."""
    from scipy.fft import dct

    count = min(max(1, int(0.4 * len(series) ** (2 / 3) + 1e-9)), len(series) - 1)
    return np.asarray(dct(series)[1 : count + 1] / np.sqrt(2 * count))
