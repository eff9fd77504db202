"""A basis with a large factor among the terms.

Columns that share no row, such as a factor's, are at right angles under any weights. So they are stored as
they are, and only the few other directions are dense.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.models.basis.dense import Basis, divided
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.basis.moments import Moments
from bootfit.stats.resampling.design import SamplingDesign

FEWEST_LEVELS = 8
_WIDE = 32
_SPANNED = 1e-9


class LargeFactor(NamedTuple):
    terms: Ints
    levels: Levels
    """A row that is in none of the terms' columns has an entry of 0."""

    def among(self, kept: Ints) -> "LargeFactor | None":
        """Leave out the aliased columns, which Q spans only roughly."""
        used, codes = np.isin(self.terms, kept), self.levels.codes
        if used.sum() < FEWEST_LEVELS:
            return None
        places = np.maximum(np.cumsum(used) - 1, 0)
        return LargeFactor(self.terms[used], Levels(places[codes], self.levels.entries * used[codes]))


def large_factor(x: Floats) -> LargeFactor | None:
    """Find the longest run of columns that share no row, if it is long."""
    width = x.shape[1]
    if np.count_nonzero(x[0]) > width - FEWEST_LEVELS + 1:
        return None
    rows, columns = np.divmod(np.flatnonzero(x != 0), width)
    # A run that holds a column must start after the last one that shares a row with it.
    starts, shared = np.zeros(width, np.int64), rows[1:] == rows[:-1]
    np.maximum.at(starts, columns[1:][shared], columns[:-1][shared] + 1)
    starts = np.maximum.accumulate(starts)
    last = int(np.argmax(np.arange(width) - starts))
    inside = (starts[last] <= columns) & (columns <= last)
    run, codes = np.unique(columns[inside], return_inverse=True)
    if len(run) < FEWEST_LEVELS:
        return None
    all_codes, values = np.zeros(len(x), np.int64), np.zeros(len(x))
    all_codes[rows[inside]], values[rows[inside]] = codes, x[rows[inside], run[codes]]
    return LargeFactor(run, Levels.of(all_codes, values))


@dataclass(frozen=True, eq=False, kw_only=True)
class OneFactor(Basis):
    levels: Levels
    rest: Floats
    """These span what the levels leave of Q."""
    rotation: Floats
    """It takes stored coordinates to Q's."""

    @classmethod
    def spanning(cls, columns: Floats, factor: LargeFactor) -> Self:
        """The `columns` are orthonormal, and span the factor's."""
        terms, levels = factor
        along = np.array([levels.totals(column) for column in columns])
        across = np.linalg.qr(along, mode="complete")[0][:, levels.count :]
        return cls(
            columns, levels=levels, terms=terms, rest=across.T @ columns, rotation=np.hstack([across, along])
        )

    @property
    def dense(self) -> Floats:
        return self.rest

    def stored(self, shifts: Floats) -> Floats:
        return shifts @ self.rotation

    def in_q(self, coordinates: Floats) -> Floats:
        return coordinates @ self.rotation.T

    def combined(self, coordinates: Floats, rows: slice | Ints = slice(None)) -> Floats:
        size = len(self.rest)
        values = coordinates[..., size:].take(self.levels.codes[rows], axis=-1)
        values *= self.levels.entries[rows]
        values += super().combined(coordinates[..., :size], rows)
        return values

    def scores(self, values: Floats) -> Floats:
        return self.in_q(self._totals(values).T)

    def fill_moves(self, moves: Floats, coordinates: Floats, rows: slice) -> None:
        super().fill_moves(moves, coordinates[:, : len(self.rest)], rows)
        self.levels.add_moves(moves, coordinates[:, len(self.rest) :], rows)

    def add_scores(self, scores: Floats, values: Floats, rows: slice) -> None:
        super().add_scores(scores, values, rows)
        self.levels.add_scores(scores[len(self.rest) :], values, rows)

    def cluster_scores(self, values: Floats, units: SamplingDesign) -> Floats:
        levels = self.levels
        cells = units.of_rows * levels.count + levels.codes
        sums = np.bincount(cells, values * levels.entries, units.count * levels.count)
        return np.hstack([super().cluster_scores(values, units), sums.reshape(units.count, -1)])

    def gram(self, weights: Floats) -> Floats:
        masses = self.levels.totals(self.levels.entries * weights)
        products = np.diag(np.append(np.zeros(len(self.rest)), masses))
        products[:, : len(self.rest)] = self._totals(self.rest * weights)
        products[: len(self.rest)] = products[:, : len(self.rest)].T
        return np.asarray(self.rotation @ products @ self.rotation.T)

    def _grams(self, curvatures: Floats) -> Floats:
        if self.rank <= _WIDE:
            return super()._grams(curvatures)
        return np.array([self.gram(weights) for weights in curvatures])

    def moments(self, columns: Floats, units: SamplingDesign, others: Sequence[Floats] = ()) -> Moments:
        columns = np.vstack([self.rest, columns[-1], *others])
        return Moments.of(self.rotation, columns, self.levels, units, 1 + len(others))

    def leading(self, columns: Floats) -> Basis:
        if np.abs(self.rotation[len(columns) :, len(self.rest) :]).max(initial=0) > _SPANNED:
            return Basis(columns)
        return self.spanning(columns, LargeFactor(self.terms, self.levels))

    def over(self, divisors: Floats, order: Ints | slice) -> Self:
        levels = Levels(self.levels.codes[order].copy(), (self.levels.entries / divisors)[order].copy())
        columns, rest = divided(self.columns, divisors, order), divided(self.rest, divisors, order)
        return replace(self, columns=columns, levels=levels, rest=rest)

    def _totals(self, values: Floats) -> Floats:
        totals = np.zeros((self.rank, len(values)))
        self.add_scores(totals, np.ascontiguousarray(values), slice(0, None))
        return totals
