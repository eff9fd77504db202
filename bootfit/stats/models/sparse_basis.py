"""A basis in which a large factor costs its non-zeros.

Columns that share no row, such as a factor's, are at right angles under any weights. So they join the basis
as they are, and only the few other directions are dense.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.models.levels import Levels

FEWEST_LEVELS = 8


def disjoint_columns(x: Floats, among: Ints) -> tuple[Ints, Levels] | None:
    """The longest run of those columns that share no row, if it is long, and the run scaled to unit length.

    A row that is in none of them has an entry of 0.
    """
    if np.count_nonzero(x[0, among]) > len(among) - FEWEST_LEVELS + 1:
        return None
    places = np.full(x.shape[1], -1)
    places[among] = np.arange(len(among))
    rows, columns = np.divmod(np.flatnonzero(x != 0), x.shape[1])
    rows, columns = rows[places[columns] >= 0], places[columns][places[columns] >= 0]
    # A run that holds a column must start after the last one that shares a row with it.
    starts, shared = np.zeros(len(among), np.int64), rows[1:] == rows[:-1]
    np.maximum.at(starts, columns[1:][shared], columns[:-1][shared] + 1)
    starts = np.maximum.accumulate(starts)
    last = int(np.argmax(np.arange(len(among)) - starts))
    inside = (starts[last] <= columns) & (columns <= last)
    run, codes = np.unique(among[columns[inside]], return_inverse=True)
    if len(run) < FEWEST_LEVELS:
        return None
    all_codes, values = np.zeros(len(x), np.int64), np.zeros(len(x))
    all_codes[rows[inside]], values[rows[inside]] = codes, x[rows[inside], run[codes]]
    return run, Levels.of(all_codes, values)


@dataclass(frozen=True)
class SparseBasis:
    """Its coordinates are the dense columns' and then the levels'."""

    dense: Floats
    """Each column is stored as a row."""
    levels: Levels
    rotation: Floats
    """From its coordinates to Q's."""
    terms: Ints
    """The columns of X that the levels are."""

    @classmethod
    def of(cls, q: Floats, terms: Ints, levels: Levels) -> Self:
        """For an orthonormal `q` that spans the `levels`."""
        along = np.array([levels.totals(column) for column in q.T])
        across = np.linalg.qr(along, mode="complete")[0][:, levels.count :]
        return cls(across.T @ q.T, levels, np.hstack([across, along]), terms)

    def combined(self, coordinates: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """Some rows of one combination of its columns, or of each of several."""
        size, levels = len(self.dense), self.levels
        values = coordinates[..., size:].take(levels.codes[rows], axis=-1)
        values *= levels.entries[rows]
        values += coordinates[..., :size] @ self.dense[:, rows]
        return values

    def totals(self, column: Floats) -> Floats:
        """Its columns' products with `column`."""
        return np.append(self.dense @ column, self.levels.totals(column))

    def over(self, divisors: Floats, order: Ints | slice) -> Self:
        """With each row divided, and the rows in that order."""
        levels = Levels(self.levels.codes[order].copy(), (self.levels.entries / divisors)[order].copy())
        return replace(self, dense=np.ascontiguousarray((self.dense / divisors)[:, order]), levels=levels)

    def gram(self, weights: Floats) -> Floats:
        """Q′WQ"""
        size, levels, weighted = len(self.dense), self.levels, self.dense * weights
        products = np.diag(np.append(np.zeros(size), levels.totals(levels.entries * weights)))
        for j, column in enumerate(weighted):
            products[j] = products[:, j] = self.totals(column)
        return np.asarray(self.rotation @ products @ self.rotation.T)

    def sums(self, values: Floats, groups: Ints, count: int) -> Floats:
        """Groups by its coordinates: the sum of each group's rows times their `values`."""
        size, levels = len(self.dense), self.levels
        width = size + levels.count
        cells = np.bincount(groups * width + size + levels.codes, values * levels.entries, count * width)
        sums = np.asarray(cells, float).reshape(count, width)
        for j, column in enumerate(self.dense):
            sums[:, j] = np.bincount(groups, values * column, count)
        return sums
