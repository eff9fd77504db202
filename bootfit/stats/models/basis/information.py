"""A block of replicates' information matrices, with the levels of any large factor eliminated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.models.basis.cells import CrossedCells


@dataclass(frozen=True)
class Information:
    """Scores and steps have the dense coordinates first, and then the levels'."""

    matrices: Floats
    """These are for the dense coordinates, once the levels are allowed for."""
    means: Floats
    """These are the dense columns' fits by the levels: replicates by coordinates by levels."""
    masses: Floats
    """A level with no weight is given an infinite mass, and so does not move."""

    @classmethod
    def without_levels(cls, matrices: Floats) -> Self:
        return cls(matrices, matrices[:, :, :0], matrices[:, :0, :0].sum(axis=2))

    @classmethod
    def eliminating(cls, matrices: Floats, sums: Floats, masses: Floats) -> Self:
        """`sums` are the dense columns' products with the levels, whose squares are the `masses`."""
        masses = np.where(masses == 0, np.inf, masses)
        means = sums / masses[:, None]
        return cls(matrices - means @ sums.mT, means, masses)

    def steps(self, inverses: Floats, replicates: Ints | slice, scores: Floats) -> Floats:
        """Give Newton's steps for some replicates' scores, from the `inverses` of all the matrices."""
        if not self.masses.size:
            return np.asarray(np.matvec(inverses[replicates], scores))
        size, means = inverses.shape[1], self.means[replicates]
        steps = np.matvec(inverses[replicates], scores[:, :size] - np.matvec(means, scores[:, size:]))
        return np.hstack([steps, self._level_steps(replicates, scores[:, size:]) - np.vecmat(steps, means)])

    def _level_steps(self, replicates: Ints | slice, scores: Floats) -> Floats:
        return scores / self.masses[replicates]


@dataclass(frozen=True)
class CrossedInformation(Information):
    """Its levels are the cells of several factors, and a step stays a sum of those factors' effects."""

    cells: CrossedCells

    @classmethod
    def of(cls, matrices: Floats, sums: Floats, masses: Floats, cells: CrossedCells) -> Self:
        fits, explained = zip(*map(cells.fitted, masses, sums), strict=True)
        return cls(matrices - np.array(explained), np.array(fits), masses, cells)

    def _level_steps(self, replicates: Ints | slice, scores: Floats) -> Floats:
        return np.vstack(
            [fits for fits, _ in map(self.cells.fitted, self.masses[replicates], scores[:, None])]
        )
