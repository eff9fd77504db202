"""What leaving out a cluster does to a fit with a large factor.

As in `LeaveOneOut`, a cluster's rows are rotated until they act as ordinary rows. Here they are held in
the basis's stored coordinates, and only in the columns that the cluster touches: its entries.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.grams import add_gram_squares
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.basis.levels import level_bounds
from bootfit.stats.models.basis.one_factor import OneFactor
from bootfit.stats.models.regression import ORTHOGONAL, Regression
from bootfit.stats.resampling.strata import Strata, adding
from bootfit.stats.resampling.variance import Traces
from bootfit.stats.variance.leave_one_out import alike_clusters, rest_on, rotated_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_HEAVY = 0.999
"""Past this leverage a cluster's product with itself would swamp those with the others."""
_BATCH, _BATCH_CELLS = 32, 2**22


class Alike(NamedTuple):
    """These clusters all have the same numbers of rows and of entries."""

    clusters: Ints
    entries: Ints
    """It is clusters by their entries."""
    q: Floats
    """It is clusters by rotated rows by entries."""
    residuals: Floats
    leverage: Floats


@dataclass(frozen=True)
class SparseClusters:
    rotation: Floats
    groups: list[Alike]
    columns: Ints
    """An entry lies in one of these stored coordinates."""
    bounds: Ints
    """A cluster's entries lie between two of these."""

    @classmethod
    def of(cls, fit: Regression, basis: OneFactor) -> Self:
        units, size, levels = fit.sampling, len(basis.dense), basis.levels
        assert units.bounds is not None
        unit = units.of_rows
        dense_keys = (np.arange(units.count)[:, None] * fit.rank + np.arange(size)).ravel()
        level_keys = unit * fit.rank + size + levels.codes
        keys = np.union1d(dense_keys, level_keys)
        bounds = np.searchsorted(keys, np.arange(units.count + 1) * fit.rank)
        places = np.searchsorted(keys, level_keys) - bounds[unit]
        widths, groups = np.diff(bounds), []
        for clusters, rows in alike_clusters(units, np.diff(units.bounds) * (fit.rank + 1) + widths):
            entries = bounds[clusters, None] + np.arange(widths[clusters[0]])
            q = np.zeros((*rows.shape, entries.shape[1]))
            q[..., :size] = basis.dense.T[rows]
            np.put_along_axis(q, places[rows, None], levels.entries[rows, None], axis=2)
            q, residuals = rotated_rows(q, fit.residuals[rows])
            groups.append(Alike(clusters, entries, q, residuals, np.vecdot(q, q)))
        return cls(basis.rotation, groups, keys % fit.rank, bounds)

    def rests_on_one(self, loadings: Floats, cosine: float = ORTHOGONAL) -> Bools:
        return rest_on(self._alone, loadings, cosine)

    def changes(self, loadings: Floats) -> Floats:
        return self._by_cluster((loadings @ self.rotation).take(self.columns, axis=-1) * self._moves, axis=-1)

    def traces(self, directions: Floats, strata: Strata | None) -> Iterator[Traces]:
        size = int(np.clip(_BATCH_CELLS // len(self.columns), 1, _BATCH))
        for first in range(0, len(directions), size):
            diagonals, u = self._pulled(self.rotation.T @ directions[first : first + size].T)
            overlaps = self._overlaps(u, strata).T if strata else repeat(None)
            yield from map(Traces, diagonals.T.copy(), self._off_diagonal(u), repeat(1.0), overlaps)

    def _pulled(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Give L's diagonal, clusters by directions, and the clusters' u, entries by directions."""
        diagonals = np.empty((len(self.bounds) - 1, coordinates.shape[1]))
        u = np.empty((len(self.columns), coordinates.shape[1]))
        for group in self.groups:
            along = group.q @ coordinates[self.columns[group.entries]]
            pulls = over_leverage(along, group.leverage[..., None])
            diagonals[group.clusters] = np.einsum("grt,grt->gt", pulls, along)
            u[group.entries] = group.q.swapaxes(1, 2) @ pulls
        return diagonals, u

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
        """An entry belongs to one of these."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @cached
    def _summing(self) -> "csr_array":
        return adding(self._clusters)

    @cached
    def _by_column(self) -> tuple[Ints, Ints, Ints]:
        return (
            self.bounds[self._clusters],
            np.argsort(self.columns, kind="stable"),
            level_bounds(self.columns),
        )

    @cached
    def _moves(self) -> Floats:
        moves = np.empty(len(self.columns))
        for group in self.groups:
            moves[group.entries] = -np.vecmat(over_leverage(group.residuals, group.leverage), group.q)
        return moves

    @cached
    def _heavy(self) -> Ints:
        flags = (
            ((group.leverage > _HEAVY) & (1 - group.leverage > LOST)).any(axis=1) for group in self.groups
        )
        return np.concatenate([group.clusters[flag] for group, flag in zip(self.groups, flags, strict=True)])

    @cached
    def _alone(self) -> Floats:
        """The fit passes through these rotated rows, in Q's coordinates."""
        found = [np.empty((0, len(self.rotation)))]
        for group in self.groups:
            clusters, rows = np.nonzero(1 - group.leverage <= LOST)
            found.append(np.zeros((len(rows), len(self.rotation))))
            np.put_along_axis(
                found[-1], self.columns[group.entries[clusters]], group.q[clusters, rows], axis=1
            )
        return np.asarray(np.vstack(found) @ self.rotation.T)
