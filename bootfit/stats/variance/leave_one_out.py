"""What leaving out each row or cluster does to a fit, in closed form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.crossed.levels import UNSOLVED
from bootfit.stats.models.crossed.moments import CrossedMoments
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.models.levels import Levels
from bootfit.stats.models.sparse_basis import SparseBasis

_REFITTED = 0.02
"""A cluster's leverage. At most about 50 clusters a term can pass it."""


@dataclass(frozen=True)
class LeftOut:
    """For clusters with iterated effects."""

    columns: Floats
    """Each of Q's, less the effects that are fitted to it without the row's own cluster."""
    approximate: Bools
    """The clusters for which only the largest factor's effects are fitted again."""


@dataclass(frozen=True)
class LeaveOneOut:
    """A cluster's rows are rotated to its singular vectors, after which each acts as an ordinary row."""

    q: Floats
    residuals: Floats
    leverage: Floats
    starts: Ints | None
    """Where each cluster's rotated rows start. None if units are rows."""
    shared: "SharedLevels | None" = None
    left_out: LeftOut | None = None
    sparse: SparseBasis | None = None
    """The fit's, if units are rows."""

    @classmethod
    def of(cls, fit: Fit) -> Self:
        units = fit.sampling
        if units.bounds is None:
            return cls(fit.q, fit.residuals, fit.leverage, None, sparse=fit.sparse)
        columns, shared = fit.columns, None
        if fit.split_levels:
            shared = SharedLevels.of(fit, fit.split_levels)
            columns = shared.inflated(columns)
        sizes, order = np.diff(units.bounds), np.arange(len(fit.residuals))[units.order]
        bounds = np.concatenate([[0], np.cumsum(np.minimum(sizes, fit.rank))])
        q, residuals = np.empty((bounds[-1], fit.rank)), np.empty(bounds[-1])
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            rows = order[units.bounds[alike, None] + np.arange(size)]
            if size == 1:
                q[bounds[alike]], residuals[bounds[alike]] = (
                    columns[:-1].T[rows[:, 0]],
                    columns[-1, rows[:, 0]],
                )
                continue
            places = bounds[alike, None] + np.arange(min(size, fit.rank))
            q[places], residuals[places] = rotated_rows(columns[:-1].T[rows], columns[-1, rows])
        found = cls(q, residuals, np.einsum("ij,ij->i", q, q), bounds[:-1], shared)
        if not fit.crossed:
            return found
        return found._with_refits(
            fit, bounds, shared.inflated(columns[:-1]) if shared else columns[:-1].copy()
        )

    def _with_refits(self, fit: Fit, bounds: Ints, columns: Floats) -> Self:
        """Iterated effects have no closed form, so each cluster that matters is left out and refitted."""
        approximate = np.maximum.reduceat(self.leverage, bounds[:-1]) < _REFITTED
        q, residuals, leverage = self.q.copy(), self.residuals.copy(), self.leverage.copy()
        moments, units = CrossedMoments.of(fit), fit.sampling.of_rows
        for cluster in np.flatnonzero(~approximate).tolist():
            fits, products = moments.without(cluster)
            own, rotated = np.flatnonzero(units == cluster), np.arange(*bounds[cluster : cluster + 2])
            columns[:, own] = fit.q[own].T - fit.root_weights[own] * fits[:-1, moments.cells.of_rows[own]]
            left, vectors = (each[..., : len(rotated)] for each in np.linalg.eigh(products[:-1, :-1]))
            leverage[rotated] = np.where(left < UNSOLVED, 1, np.maximum(1 - left, LOST))
            q[rotated] = (vectors * np.sqrt(leverage[rotated])).T
            residuals[rotated] = -(products[-1, :-1] @ vectors) / np.sqrt(leverage[rotated])
        left_out = LeftOut(columns, approximate)
        return replace(self, q=q, residuals=residuals, leverage=leverage, left_out=left_out)

    def rests_on_one(self, loadings: Floats, cosine: float = ORTHOGONAL) -> Bools:
        """Which targets some single row or cluster is needed to identify."""
        alone = self.q[np.flatnonzero(1 - self.leverage <= LOST)]
        return np.asarray((np.abs(alone @ loadings.T) > cosine * np.linalg.norm(loadings, axis=1)).any(0))

    def pull(self, loadings: Floats) -> Floats:
        """Targets by rows: leaving a unit out takes away the sum of its pulls times residuals."""
        return self.pulling(loadings)(slice(None))

    def pulling(self, loadings: Floats) -> Callable[[slice | Ints], Floats]:
        """Gives the pulls of some of the rows."""
        if not (sparse := self.sparse):
            return lambda rows: loadings @ self.q[rows].T * self._inflation[rows]
        coordinates = loadings @ sparse.rotation
        return lambda rows: sparse.combined(coordinates, rows) * self._inflation[rows]

    @cached
    def _inflation(self) -> Floats:
        return over_leverage(np.ones(len(self.leverage)), self.leverage)

    def changes(self, loadings: Floats) -> Floats:
        """Targets by units: the change in the estimate when the unit is left out."""
        return -self.total(self.pull(loadings) * self.residuals)

    def total(self, values: Floats) -> Floats:
        """Each unit's sum, along the last axis."""
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)


def rotated_rows(q: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """For clusters of one size: rows at right angles to each other, with the same Q′Q and Q′e."""
    if q.shape[1] <= q.shape[2]:
        turn = np.linalg.eigh(q @ q.swapaxes(1, 2))[1].swapaxes(1, 2)
        return turn @ q, np.matvec(turn, residuals)
    leverage, directions = np.linalg.eigh(q.swapaxes(1, 2) @ q)
    lengths = np.sqrt(np.maximum(leverage, 1e-30))
    return directions.swapaxes(1, 2) * lengths[..., None], np.vecmat(
        np.vecmat(residuals, q), directions
    ) / lengths


@dataclass(frozen=True)
class SharedLevels:
    """Absorbed levels that span clusters. Leaving a cluster out then moves their means too.

    A cell is a level's rows in one cluster. With s its share of the level, that magnifies the cell's mean by
    1 / (1 − s), as leverage does a row's residual.
    """

    cells: Levels
    cluster: Ints
    level: Ints
    shares: Floats
    sums: Floats
    """Each cell's projection of Q on its level."""

    @classmethod
    def of(cls, fit: Fit, levels: Levels) -> Self:
        unit = fit.sampling.of_rows
        keys, codes = np.unique(unit * levels.count + levels.codes, return_inverse=True)
        sums = np.array([np.bincount(codes, column * levels.entries) for column in fit.q.T], float)
        cluster, level = np.divmod(keys, levels.count)
        return cls(
            Levels.of(codes, levels.entries),
            cluster,
            level,
            np.bincount(codes, levels.entries**2).astype(float),
            sums,
        )

    def inflated(self, columns: Floats) -> Floats:
        growth = (over_leverage(np.ones_like(self.shares), self.shares, 0.5) - 1)[self.cells.codes]
        return np.array([column + growth * self.cells.projected(column) for column in columns])

    def projections(self, directions: Floats) -> Floats:
        """Each cell's entry in u, given the direction that each cluster's pulls take in Q."""
        return over_leverage(np.einsum("rc,rc->c", self.sums, directions[:, self.cluster]), self.shares)
