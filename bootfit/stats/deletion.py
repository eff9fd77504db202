"""What leaving out each row or cluster does to a fit, in closed form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.fit import ORTHOGONAL, Fit
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.robust import over_leverage


@dataclass(frozen=True)
class Deletion:
    """A cluster's rows are rotated to its singular vectors, after which each acts as an ordinary row."""

    q: Floats
    residuals: Floats
    leverage: Floats
    starts: Ints | None
    """Where each cluster's rotated rows start. None if units are rows."""

    @classmethod
    def of(cls, fit: Fit) -> Self:
        units = fit.units
        if units.bounds is None:
            return cls(fit.q, fit.residuals, fit.leverage, None)
        sizes, order = np.diff(units.bounds), np.arange(len(fit.residuals))[units.order]
        bounds = np.concatenate([[0], np.cumsum(np.minimum(sizes, fit.rank))])
        q, residuals = np.empty((bounds[-1], fit.rank)), np.empty(bounds[-1])
        for size in np.unique(sizes):
            alike = np.flatnonzero(sizes == size)
            rows = order[units.bounds[alike, None] + np.arange(size)]
            left, values, right = np.linalg.svd(fit.q[rows], full_matrices=False)
            places = bounds[alike, None] + np.arange(values.shape[1])
            q[places] = values[..., None] * right
            residuals[places] = np.einsum("gik,gi->gk", left, fit.residuals[rows])
        return cls(q, residuals, np.einsum("ij,ij->i", q, q), bounds[:-1])

    def rests_on_one(self, loadings: Floats) -> Bools:
        """Which targets some single row or cluster is needed to identify."""
        alone = self.q[1 - self.leverage <= LOST]
        return np.asarray((np.abs(alone @ loadings.T) > ORTHOGONAL * np.linalg.norm(loadings, axis=1)).any(0))

    def pull(self, loadings: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """Targets by rows: leaving a unit out takes away the sum of its pulls times residuals."""
        return over_leverage(loadings @ self.q[rows].T, self.leverage[rows])

    def changes(self, loadings: Floats) -> Floats:
        """Targets by units: the change in the estimate when the unit is left out."""
        return -self.total(self.pull(loadings) * self.residuals)

    def total(self, values: Floats) -> Floats:
        """Each unit's sum, along the last axis."""
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)
