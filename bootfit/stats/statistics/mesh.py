"""The rows' linear predictors, gathered on a mesh. A smooth function's average then costs its nodes.

The error is about 5e-12 times the function's sixth derivative.
"""

from collections.abc import Callable, Iterable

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

    def averages(self, functions: Iterable[Callable[[Floats], Floats]]) -> Floats:
        """Functions by groups by replicates. Rounding must not take an average of chances past 1."""
        assert self._starts is not None
        used, found = np.flatnonzero(self._masses.any(axis=(0, 1))), []
        masses, nodes = self._masses[:, :, used], self._starts + used / _NODES_A_UNIT
        shares = masses / masses.sum(axis=2, keepdims=True)
        for values in (function(nodes) for function in functions):
            least, most = values.min(axis=1, initial=np.inf), values.max(axis=1, initial=-np.inf)
            found.append(np.clip(np.matvec(shares, values).T, least, most))
        return np.array(found)
