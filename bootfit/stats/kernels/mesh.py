"""Share weights among the nearest nodes of an even mesh, by Lagrange's polynomial through six of them."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def add_to_mesh(masses: Floats, places: Floats, weights: Floats, groups: Ints) -> bool:
    """`masses` are replicates by groups by nodes, and `places` count nodes. False if one is off the mesh."""
    for replicate in range(len(places)):
        for i in range(len(groups)):
            place, weight = places[replicate, i], weights[replicate, i] / 120
            if not 2 <= place < masses.shape[2] - 3:
                return False
            below = np.uint64(place)
            c = place - below
            a, b, d, e, f = c + 2, c + 1, c - 1, c - 2, c - 3
            ab, cd, ef = a * b, c * d, e * f
            nodes = masses[replicate, np.uint64(groups[i]), below - np.uint64(2) :]
            nodes[0] -= weight * cd * ef * b
            nodes[1] += weight * cd * ef * a * 5
            nodes[2] -= weight * ab * ef * d * 10
            nodes[3] += weight * ab * ef * c * 10
            nodes[4] -= weight * ab * cd * f * 5
            nodes[5] += weight * ab * cd * e
    return True
