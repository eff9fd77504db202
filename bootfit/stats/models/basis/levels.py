"""A factor's columns, held by their non-zeros."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.stats.cached import cached
from bootfit.stats.kernels.groups import add_level_moves, add_level_scores

_CONSTANT = 1e-13


@dataclass(frozen=True)
class Levels:
    """The columns have unit length, and are never formed. A row has a level, and an entry in its column."""

    codes: Ints
    entries: Floats

    @classmethod
    def of(cls, codes: Ints, root_weights: Floats) -> "Levels":
        codes = renumbered(codes)
        return cls(codes, root_weights / np.sqrt(np.bincount(codes, root_weights**2))[codes])

    @cached
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @cached
    def rank(self) -> int:
        """Count the effects that `within` takes out."""
        return self.count

    def totals(self, column: Floats) -> Floats:
        """Multiply the column by every level's."""
        return np.asarray(np.bincount(self.codes, self.entries * column), float)

    def add_moves(self, moves: Floats, effects: Floats, rows: slice) -> None:
        """Add to a tile of `moves` what the `effects`, replicates by levels, give those rows."""
        add_level_moves(moves, effects, self.codes[rows], self.entries[rows])

    def add_scores(self, scores: Floats, values: Floats, rows: slice) -> None:
        """Add a tile's `totals` to the `scores`, which are levels by replicates."""
        add_level_scores(scores, values, self.codes[rows], self.entries[rows])

    def projected(self, column: Floats) -> Floats:
        return np.asarray(self.totals(column)[self.codes] * self.entries)

    def residuals(self, columns: Floats) -> Floats:
        """A column is stored as a row."""
        rest, totals = np.array(columns, order="C"), np.zeros((self.count, len(columns)))
        self.add_scores(totals, rest, slice(None))
        self.add_moves(rest, -totals.T.copy(), slice(None))
        return rest

    def within(self, column: Floats) -> Floats:
        """Take the means out twice, as once leaves the rounding of large ones. A constant leaves 0."""
        rest = column - self.projected(column)
        rest -= self.projected(rest)
        return rest if np.abs(rest).max() > _CONSTANT * np.abs(column).max() else np.zeros_like(rest)


def numbered_through(factors: Sequence[Ints]) -> list[Ints]:
    """Number the levels of several factors in one sequence, with no gaps."""
    places: list[Ints] = []
    for codes in factors:
        places.append(renumbered(codes) + (places[-1].max() + 1 if places else 0))
    return places


def level_bounds(codes: Ints) -> Ints:
    """Find where every level would start if the rows were sorted by it, and where the last would end."""
    return np.append(0, np.cumsum(np.bincount(codes)))
