"""The largest absorbed factor's columns together with the others', and the projection on them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.crossed import LANES, sum_by_cell
from bootfit.stats.kernels.picks import draw_signs
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.models.crossed.cells import CrossedCells
from bootfit.stats.models.crossed.rank import effects_rank
from bootfit.stats.models.levels import Levels

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PASSES = 3
_EXPLAINED = 1e-12
_FEWEST_PROBES, _MOST_PROBES, _PROBE_CELLS = 64, 256, 2**26
UNSOLVED = 1e-9
"""A share of a sum of squares that is below this may be only what the iteration left."""


@dataclass(frozen=True)
class CrossedLevels(Levels):
    """`codes`, `entries`, `count` and `projected` are the largest factor's alone.

    The diagonal of the projection on the others would take a solve for each level. It is estimated from the
    projections of random signs, the probes, as in Kline, Saggio and Sølvsten (2020). No seed changes them.
    """

    roots: Floats
    cells: CrossedCells

    @classmethod
    def of_all(cls, absorbed: Sequence[Ints], root_weights: Floats) -> Self:
        largest = Levels.of(absorbed[0], root_weights)
        cells = CrossedCells.of(largest.codes, absorbed[1:])
        return cls(largest.codes, largest.entries, np.array(root_weights), cells)

    @cached
    def rank(self) -> int:
        return effects_rank([each.astype(np.int64) for each in (self.cells.levels, *self.cells.places)])

    def within(self, column: Floats) -> Floats:
        return self.all_within(column[None])[0, :]

    def all_within(self, columns: Floats) -> Floats:
        """Each pass solves for what the last one left. What is left of a sum of effects is set to 0."""
        rest = columns
        for _ in range(_PASSES):
            rest = self.residuals(rest)
        rest[np.abs(rest).max(axis=1) <= _EXPLAINED * np.abs(columns).max(axis=1)] = 0
        return rest

    def residuals(self, columns: Floats) -> Floats:
        """To about eight digits. Each column is stored as a row."""
        rest = self._less_largest(columns.T)
        return np.ascontiguousarray(self._less_largest(rest - self._others @ self._effects(rest.T)).T)

    def unexplained_shares(self, q: Floats) -> Floats:
        """Of each row's variance that the largest factor and Q leave, the share that the others leave too."""
        explained, left = np.zeros((2, len(q)))
        for fitted, rest in self.probes(q):
            explained += np.einsum("ij,ij->i", fitted, fitted)
            left += np.einsum("ij,ij->i", rest, rest)
        return np.divide(left, explained + left, out=np.zeros(len(q)), where=left > UNSOLVED * explained)

    def probes(self, q: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Rows by a few probes: what the other factors add to their fit, and their residuals."""
        for signs, effects in zip(self._signs(), self._probe_effects, strict=True):
            fitted = self._less_largest(self._others @ effects)
            yield fitted, self._less_largest(signs.T) - fitted - q @ (signs @ q).T

    def _effects(self, columns: Floats) -> Floats:
        cells = self.cells
        sums = sum_by_cell(cells.of_rows, cells.count, self.roots, np.ascontiguousarray(columns))
        return cells.effects(self._masses, sums)[0]

    def _less_largest(self, values: Floats) -> Floats:
        values = np.ascontiguousarray(values)
        return np.asarray(values - self._largest @ (self._largest.T @ values))

    def _signs(self) -> Iterator[Floats]:
        count = int(np.clip(_PROBE_CELLS // len(self.codes), _FEWEST_PROBES, _MOST_PROBES))
        for first in range(0, count - LANES + 1, LANES):
            signs = aligned(LANES, len(self.codes))
            draw_signs(open_streams(stream_key(0, "probes"), first, first + LANES), signs)
            yield signs

    @cached
    def _probe_effects(self) -> list[Floats]:
        return [self._effects(signs) for signs in self._signs()]

    @cached
    def _masses(self) -> Floats:
        return np.bincount(self.cells.of_rows, self.roots**2).astype(float)

    @cached
    def _largest(self) -> "csr_array":
        return _dummies(self.codes[:, None], self.entries, self.count)

    @cached
    def _others(self) -> "csr_array":
        places = np.column_stack(self.cells.places)[self.cells.of_rows]
        return _dummies(places.astype(np.int64), self.roots, self.cells.size)


def _dummies(places: Ints, entries: Floats, size: int) -> "csr_array":
    from scipy import sparse

    rows, factors = places.shape
    starts = np.arange(rows + 1) * factors
    return sparse.csr_array((entries.repeat(factors), places.ravel(), starts), shape=(rows, size))
