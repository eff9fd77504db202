"""What leaving out each row or cluster does to a fit, in closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.models.levels import Levels


@dataclass(frozen=True)
class LeaveOneOut:
    """A cluster's rows are rotated to its singular vectors, after which each acts as an ordinary row."""

    q: Floats
    residuals: Floats
    leverage: Floats
    starts: Ints | None
    """Where each cluster's rotated rows start. None if units are rows."""
    shared: "SharedLevels | None" = None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        units = fit.sampling
        if units.bounds is None:
            return cls(fit.q, fit.residuals, fit.leverage, None)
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
            left, values, right = np.linalg.svd(columns[:-1].T[rows], full_matrices=False)
            places = bounds[alike, None] + np.arange(values.shape[1])
            q[places] = values[..., None] * right
            residuals[places] = np.einsum("gik,gi->gk", left, columns[-1, rows])
        return cls(q, residuals, np.einsum("ij,ij->i", q, q), bounds[:-1], shared)

    def rests_on_one(self, loadings: Floats, cosine: float = ORTHOGONAL) -> Bools:
        """Which targets some single row or cluster is needed to identify."""
        alone = self.q[1 - self.leverage <= LOST]
        return np.asarray((np.abs(alone @ loadings.T) > cosine * np.linalg.norm(loadings, axis=1)).any(0))

    def pull(self, loadings: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """Targets by rows: leaving a unit out takes away the sum of its pulls times residuals."""
        return over_leverage(loadings @ self.q[rows].T, self.leverage[rows])

    def changes(self, loadings: Floats) -> Floats:
        """Targets by units: the change in the estimate when the unit is left out."""
        return -self.total(self.pull(loadings) * self.residuals)

    def total(self, values: Floats) -> Floats:
        """Each unit's sum, along the last axis."""
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)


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
