"""A likelihood's information matrices, from its rows' weighted curvatures."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.sandwich import invert
from bootfit.stats.models.crossed.cells import CrossedCells
from bootfit.stats.models.fit import row_slices
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.moments import cross_products, in_tiles

_RIDGE = 1e-15  # of the trace: about what rounding can take from a pivot
_WIDE = 32
_SHARING = 4  # for fewer replicates, the rows' products cost more to form than they save


@dataclass(frozen=True)
class Information:
    """Of the basis's coordinates, once any absorbed levels are allowed for."""

    matrices: Floats
    means: Floats | None = None
    """Replicates by coordinates by levels."""
    masses: Floats | None = None
    """Of the levels. One with no weight is given an infinite mass, and so does not move."""
    cells: CrossedCells | None = None
    """As the likelihood's. `means` are then fits by all the factors, and no mass is infinite."""

    @classmethod
    def of(cls, likelihood: Likelihood, curvatures: Floats) -> Self:
        basis = likelihood.basis
        if likelihood.sparse and len(basis) > _WIDE:
            matrices = np.array([likelihood.sparse.gram(each) for each in curvatures])
        elif len(curvatures) >= _SHARING:
            matrices = cross_products(likelihood.products, in_tiles(curvatures), len(curvatures))
        else:
            matrices = np.zeros((len(curvatures), len(basis), len(basis)))
            for rows in row_slices(*basis.T.shape):
                matrices += (basis[:, rows] * curvatures[:, None, rows]) @ basis[:, rows].T
        if likelihood.levels is None:
            return cls(matrices)
        masses = likelihood.level_sums(curvatures)
        sums = np.empty((len(curvatures), len(basis), masses.shape[1]))
        for j in range(len(basis)):
            sums[:, j] = likelihood.level_sums(curvatures * basis[j])
        if cells := likelihood.cells:
            fits, explained = zip(*map(cells.fitted, masses, sums), strict=True)
            return cls(matrices - np.array(explained), np.array(fits), masses, cells)
        masses[masses == 0] = np.inf
        means = sums / masses[:, None]
        return cls(matrices - means @ sums.swapaxes(1, 2), means, masses)

    def solve(self, scores: Floats) -> Floats:
        """Newton's steps. A direction with no information is given none."""
        inverses, size = self.matrices.copy(), self.matrices.shape[1]
        diagonals = np.einsum("kii->ki", inverses)
        diagonals += _RIDGE * diagonals.sum(axis=1, keepdims=True)
        invert(inverses)
        if self.means is None or self.masses is None:
            return np.asarray(np.matvec(inverses, scores))
        own, levels = scores[:, :size], scores[:, size:]
        steps = np.matvec(inverses, own - np.matvec(self.means, levels))
        if self.cells:
            alone = np.vstack([fits for fits, _ in map(self.cells.fitted, self.masses, levels[:, None])])
        else:
            alone = levels / self.masses
        return np.hstack([steps, alone - np.vecmat(steps, self.means)])
