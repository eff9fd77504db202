"""A factor's columns, held by their non-zeros."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached

_CONSTANT = 1e-13


@dataclass(frozen=True)
class Levels:
    """A factor's columns of unit length, which are never formed: each row's level, and its entry there."""

    codes: Ints
    entries: Floats

    @classmethod
    def of(cls, codes: Ints, root_weights: Floats) -> "Levels":
        codes = np.unique(codes, return_inverse=True)[1]
        return cls(codes, root_weights / np.sqrt(np.bincount(codes, root_weights**2))[codes])

    @cached
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @cached
    def rank(self) -> int:
        """How many effects `within` takes out."""
        return self.count

    def totals(self, column: Floats) -> Floats:
        """Its product with each level's column."""
        return np.asarray(np.bincount(self.codes, self.entries * column), float)

    def projected(self, column: Floats) -> Floats:
        return np.asarray(self.totals(column)[self.codes] * self.entries)

    def residuals(self, columns: Floats) -> Floats:
        """Each column is stored as a row."""
        return np.array([column - self.projected(column) for column in columns])

    def within(self, column: Floats) -> Floats:
        """Twice, since once leaves the rounding of large means. What is left of a constant is set to 0."""
        rest = column - self.projected(column)
        rest -= self.projected(rest)
        return rest if np.abs(rest).max() > _CONSTANT * np.abs(column).max() else np.zeros_like(rest)
