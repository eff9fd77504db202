"""What leaving out a row or cluster does to a fit, in closed form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.basis.crossed import UNSOLVED, Crossed
from bootfit.stats.models.basis.dense import Basis
from bootfit.stats.models.basis.levels import Levels, level_bounds
from bootfit.stats.models.regression import ORTHOGONAL, Regression
from bootfit.stats.resampling.design import SamplingDesign

_REFITTED = 0.02
"""A cluster with this much leverage is refitted. At most about 50 clusters a term can have it."""


@dataclass(frozen=True)
class LeftOut:
    """Clusters with iterated effects need these too."""

    columns: Floats
    """These are Q's, less the effects that are fitted to them without the row's cluster."""
    approximate: Bools
    """For these clusters only the largest factor's effects are fitted again."""


@dataclass(frozen=True)
class LeaveOneOut:
    """A cluster's rows are rotated to its singular vectors, after which they act as ordinary rows."""

    basis: Basis
    residuals: Floats
    leverage: Floats
    starts: Ints | None = None
    """A cluster's rotated rows start at one of these. It is None if the units are rows."""
    shared: "SharedLevels | None" = None
    left_out: LeftOut | None = None

    @classmethod
    def of(cls, fit: Regression) -> Self:
        units = fit.sampling
        if units.bounds is None:
            return cls(fit.basis, fit.residuals, fit.leverage)
        levels = fit.basis.split_levels(units)
        shared = SharedLevels.of(fit, levels) if levels else None
        columns = shared.inflated(fit.columns) if shared else fit.columns
        bounds = np.append(0, np.cumsum(np.minimum(np.diff(units.bounds), fit.rank)))
        q, residuals = np.empty((bounds[-1], fit.rank)), np.empty(bounds[-1])
        for clusters, rows in alike_clusters(units, np.diff(units.bounds)):
            places = bounds[clusters, None] + np.arange(min(rows.shape[1], fit.rank))
            q[places], residuals[places] = rotated_rows(columns[:-1].T[rows], columns[-1, rows])
        found = cls(Basis(q.T), residuals, np.einsum("ij,ij->i", q, q), bounds[:-1], shared)
        if not isinstance(fit.basis, Crossed):
            return found
        columns = shared.inflated(columns[:-1]) if shared else columns[:-1].copy()
        return found._with_refits(fit, fit.basis, bounds, columns)

    def _with_refits(self, fit: Regression, basis: Crossed, bounds: Ints, columns: Floats) -> Self:
        """Iterated effects have no closed form, so a cluster that matters is left out and refitted."""
        approximate = np.maximum.reduceat(self.leverage, bounds[:-1]) < _REFITTED
        q, residuals, leverage = self.q.copy(), self.residuals.copy(), self.leverage.copy()
        effects, units = basis.normal_equations(fit.columns, fit.sampling), fit.sampling.of_rows
        for cluster in np.flatnonzero(~approximate).tolist():
            fits, products = effects.without(cluster)
            rows, rotated = np.flatnonzero(units == cluster), np.arange(*bounds[cluster : cluster + 2])
            columns[:, rows] = fit.q[rows].T - fit.root_weights[rows] * fits[:-1, effects.cells.of_rows[rows]]
            left, vectors = (part[..., : len(rotated)] for part in np.linalg.eigh(products[:-1, :-1]))
            leverage[rotated] = np.where(left < UNSOLVED, 1, np.maximum(1 - left, LOST))
            q[rotated] = (vectors * np.sqrt(leverage[rotated])).T
            residuals[rotated] = -(products[-1, :-1] @ vectors) / np.sqrt(leverage[rotated])
        left_out = LeftOut(columns, approximate)
        return replace(self, basis=Basis(q.T), residuals=residuals, leverage=leverage, left_out=left_out)

    @property
    def q(self) -> Floats:
        return self.basis.columns.T

    def rests_on_one(self, loadings: Floats, cosine: float = ORTHOGONAL) -> Bools:
        """Say which targets some single row or cluster is needed to identify."""
        return rest_on(self.q[np.flatnonzero(1 - self.leverage <= LOST)], loadings, cosine)

    def pull(self, loadings: Floats) -> Floats:
        """Give targets by rows. Leaving a unit out takes away the sum of its pulls times residuals."""
        return self.pulling(loadings)(slice(None))

    def pulling(self, loadings: Floats) -> Callable[[slice | Ints], Floats]:
        """Make a function that gives the pulls of some of the rows."""
        coordinates = self.basis.stored(loadings)
        return lambda rows: self.basis.combined(coordinates, rows) * self._inflation[rows]

    @cached
    def _inflation(self) -> Floats:
        return over_leverage(np.ones(len(self.leverage)), self.leverage)

    def changes(self, loadings: Floats) -> Floats:
        """Give the change in the estimate when a unit is left out, targets by units."""
        return -self.total(self.pull(loadings) * self.residuals)

    def total(self, values: Floats) -> Floats:
        """Sum by unit, along the last axis."""
        return values if self.starts is None else np.add.reduceat(values, self.starts, axis=-1)


def rest_on(rows: Floats, loadings: Floats, cosine: float) -> Bools:
    """Say which targets move with any of these rows of Q, which the fit passes through."""
    return np.asarray((np.abs(rows @ loadings.T) > cosine * np.linalg.norm(loadings, axis=1)).any(0))


def alike_clusters(units: SamplingDesign, kinds: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Give the clusters of every kind, and their rows. Those of one kind must have as many rows."""
    assert units.bounds is not None
    order, sizes = np.arange(units.bounds[-1])[units.order], np.diff(units.bounds)
    for clusters in np.split(np.argsort(kinds, kind="stable"), level_bounds(renumbered(kinds))[1:-1]):
        yield clusters, order[units.bounds[clusters, None] + np.arange(sizes[clusters[0]])]


def rotated_rows(q: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """Turn the rows of clusters of one size to right angles, keeping their Q′Q and Q′e."""
    if q.shape[1] == 1:
        return q, residuals
    if q.shape[1] <= q.shape[2]:
        turn = np.linalg.eigh(q @ q.mT)[1].mT
        return turn @ q, np.matvec(turn, residuals)
    leverage, directions = np.linalg.eigh(q.mT @ q)
    lengths = np.sqrt(np.maximum(leverage, 1e-30))
    return directions.mT * lengths[..., None], np.vecmat(np.vecmat(residuals, q), directions) / lengths


@dataclass(frozen=True)
class SharedLevels:
    """Where absorbed levels span clusters, leaving a cluster out moves their means too.

    A cell is a level's rows in one cluster. With s its share of the level, that magnifies the cell's mean by
    1 / (1 − s), as leverage does a row's residual.
    """

    cells: Levels
    cluster: Ints
    level: Ints
    shares: Floats
    sums: Floats
    """These are the cells' shares of Q's projection on their levels."""

    @classmethod
    def of(cls, fit: Regression, levels: Levels) -> Self:
        unit = fit.sampling.of_rows
        keys, codes = np.unique(unit * levels.count + levels.codes, return_inverse=True)
        sums = np.array([np.bincount(codes, column * levels.entries) for column in fit.q.T], float)
        cluster, level = np.divmod(keys, levels.count)
        shares = np.bincount(codes, levels.entries**2).astype(float)
        return cls(Levels.of(codes, levels.entries), cluster, level, shares, sums)

    def inflated(self, columns: Floats) -> Floats:
        growth = (over_leverage(np.ones_like(self.shares), self.shares, 0.5) - 1)[self.cells.codes]
        return np.array([column + growth * self.cells.projected(column) for column in columns])

    def projections(self, directions: Floats) -> Floats:
        """Give the cells' entries in u, from the direction that every cluster's pulls take in Q."""
        return over_leverage(np.einsum("rc,rc->c", self.sums, directions[:, self.cluster]), self.shares)
