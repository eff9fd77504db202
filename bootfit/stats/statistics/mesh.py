"""The rows' linear predictors, gathered on a mesh. An average after any shift of them then costs its nodes.

For a link's mean, the error is about 5e-12 times the sixth derivative.
"""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.mesh import add_to_mesh

NODES, _NODES_A_UNIT = 2048, 32


class Mesh:
    def __init__(self, replicates: int, groups: int) -> None:
        self._masses = np.zeros((replicates, groups, NODES))
        self._starts: Floats | None = None

    def add(self, predictors: Floats, weights: Floats, groups: Ints) -> bool:
        """False if a row is off the mesh, which is centred on the first that were added."""
        if self._starts is None:
            self._starts = predictors.mean(axis=1, keepdims=True) - NODES / _NODES_A_UNIT / 2
        return add_to_mesh(self._masses, (predictors - self._starts) * _NODES_A_UNIT, weights, groups)

    def averages(self, function: Callable[[Floats], Floats], shifts: list[Floats]) -> Floats:
        """Shifts by groups by replicates. Rounding must not take an average of chances past 1."""
        assert self._starts is not None
        used, found = np.flatnonzero(self._masses.any(axis=(0, 1))), []
        masses, nodes = self._masses[:, :, used], self._starts + used / _NODES_A_UNIT
        shares = masses / masses.sum(axis=2, keepdims=True)
        for shift in shifts:
            values = function(nodes + shift)
            found.append(np.clip(np.matvec(shares, values).T, values.min(axis=1), values.max(axis=1)))
        return np.array(found)
