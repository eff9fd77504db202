"""What leaving out each cluster does to a fit with a large factor.

As in `LeaveOneOut`, a cluster's rows are rotated until each acts as an ordinary row. Here they are held in
the fit's sparse basis, and only in the columns that the cluster touches: its entries.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.grams import add_gram_squares
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.models.sparse_basis import SparseBasis
from bootfit.stats.resampling.strata import Strata, adding
from bootfit.stats.variance.leave_one_out import rotated_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_HEAVY = 0.999
"""Past this leverage a cluster's product with itself would swamp those with the others."""
_BATCH, _BATCH_CELLS = 32, 2**22


class Alike(NamedTuple):
    """Clusters that have as many rows as each other, and as many entries."""

    clusters: Ints
    entries: Ints
    """Clusters by their entries."""
    q: Floats
    """Clusters by rotated rows by entries."""
    residuals: Floats
    leverage: Floats


@dataclass(frozen=True)
class SparseClusters:
    rotation: Floats
    groups: list[Alike]
    columns: Ints
    """Each entry's, in the sparse basis."""
    bounds: Ints
    """Where each cluster's entries start, and where the last's end."""

    @classmethod
    def of(cls, fit: Fit, basis: SparseBasis) -> Self:
        units, size, levels = fit.sampling, len(basis.dense), basis.levels
        assert units.bounds is not None
        unit, order = units.of_rows, np.arange(len(fit.residuals))[units.order]
        dense_keys = (np.arange(units.count)[:, None] * fit.rank + np.arange(size)).ravel()
        level_keys = unit * fit.rank + size + levels.codes
        keys = np.union1d(dense_keys, level_keys)
        bounds = np.searchsorted(keys, np.arange(units.count + 1) * fit.rank)
        places = np.searchsorted(keys, level_keys) - bounds[unit]
        shapes, kinds = np.unique([np.diff(units.bounds), np.diff(bounds)], axis=1, return_inverse=True)
        members = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
        groups = []
        for (count, width), clusters in zip(shapes.T, members, strict=True):
            rows = order[units.bounds[clusters, None] + np.arange(count)]
            q = np.zeros((*rows.shape, width))
            q[..., :size] = basis.dense.T[rows]
            np.put_along_axis(q, places[rows, None], levels.entries[rows, None], axis=2)
            q, residuals = rotated_rows(q, fit.residuals[rows])
            groups.append(
                Alike(clusters, bounds[clusters, None] + np.arange(width), q, residuals, np.vecdot(q, q))
            )
        return cls(basis.rotation, groups, keys % fit.rank, bounds)

    def rests_on_one(self, loadings: Floats, cosine: float = ORTHOGONAL) -> Bools:
        """Which targets some single cluster is needed to identify."""
        return np.asarray(
            (np.abs(self._alone @ loadings.T) > cosine * np.linalg.norm(loadings, axis=1)).any(0)
        )

    def changes(self, loadings: Floats) -> Floats:
        """Targets by clusters: the change in the estimate when the cluster is left out."""
        return self._by_cluster((loadings @ self.rotation).take(self.columns, axis=-1) * self._moves, axis=-1)

    def traces(
        self, directions: Floats, strata: Strata | None
    ) -> Iterator[tuple[Floats, float, Floats | None]]:
        """For each direction, in the terms of `traces.py`: L's diagonal, the sum of its other entries'
        squares, and each stratum's overlaps.
        """
        size = int(np.clip(_BATCH_CELLS // len(self.columns), 1, _BATCH))
        for first in range(0, len(directions), size):
            own, u = self._pulled(self.rotation.T @ directions[first : first + size].T)
            overlaps = self._overlaps(u, strata).T if strata else [None] * len(own.T)
            yield from zip(np.ascontiguousarray(own.T), self._off_diagonal(u), overlaps, strict=True)

    def _pulled(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """L's diagonal, clusters by directions, and the clusters' u, entries by directions."""
        own, u = (
            np.empty((count, coordinates.shape[1])) for count in (len(self.bounds) - 1, len(self.columns))
        )
        for group in self.groups:
            along = group.q @ coordinates[self.columns[group.entries]]
            pulls = over_leverage(along, group.leverage[..., None])
            own[group.clusters] = np.einsum("grt,grt->gt", pulls, along)
            u[group.entries] = group.q.swapaxes(1, 2) @ pulls
        return own, u

    def _off_diagonal(self, u: Floats) -> Floats:
        squares, scratch = np.zeros(u.shape[1]), np.zeros((len(self.rotation), u.shape[1]))
        u = u.copy() if len(self._heavy) else u
        for cluster in self._heavy:
            entries = slice(*self.bounds[cluster : cluster + 2])
            scratch[self.columns[entries]], u[entries] = u[entries], 0
            squares += 2 * np.square(self._by_cluster(u * scratch[self.columns])).sum(axis=0)
            scratch[:] = 0
        add_gram_squares(squares, u, self.columns, *self._by_column, scratch)
        return np.asarray(squares - np.square(self._summing @ np.square(u)).sum(axis=0))

    def _overlaps(self, u: Floats, strata: Strata) -> Floats:
        width = len(self.rotation)
        keys, cells = np.unique(strata.codes[self._clusters] * width + self.columns, return_inverse=True)
        totals = adding(keys // width) @ np.square(adding(cells) @ u)
        return np.asarray(totals - strata.members @ (self._summing @ np.square(u)))

    def _by_cluster(self, values: Floats, axis: int = 0) -> Floats:
        return np.add.reduceat(values, self.bounds[:-1], axis=axis)

    @cached
    def _clusters(self) -> Ints:
        """Each entry's."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @cached
    def _summing(self) -> "csr_array":
        return adding(self._clusters)

    @cached
    def _by_column(self) -> tuple[Ints, Ints, Ints]:
        limits = np.append(0, np.cumsum(np.bincount(self.columns)))
        return self.bounds[self._clusters], np.argsort(self.columns, kind="stable"), limits

    @cached
    def _moves(self) -> Floats:
        moves = np.empty(len(self.columns))
        for group in self.groups:
            moves[group.entries] = -np.vecmat(over_leverage(group.residuals, group.leverage), group.q)
        return moves

    @cached
    def _heavy(self) -> Ints:
        flags = (((each.leverage > _HEAVY) & (1 - each.leverage > LOST)).any(axis=1) for each in self.groups)
        return np.concatenate([each.clusters[flag] for each, flag in zip(self.groups, flags, strict=True)])

    @cached
    def _alone(self) -> Floats:
        """The rotated rows that the fit passes through, in Q's coordinates."""
        found = [np.empty((0, len(self.rotation)))]
        for group in self.groups:
            clusters, rows = np.nonzero(1 - group.leverage <= LOST)
            found.append(np.zeros((len(rows), len(self.rotation))))
            np.put_along_axis(
                found[-1], self.columns[group.entries[clusters]], group.q[clusters, rows], axis=1
            )
        return np.asarray(np.vstack(found) @ self.rotation.T)
