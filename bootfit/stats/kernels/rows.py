"""Compile a family's row function into a loop over a tile. Nothing else is compiled for a family."""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel

RowFunction = Callable[[float, float, float], tuple[float, float]]
"""It takes a row's linear predictor, response and shape to its log-likelihood's gradient and curvature."""
TileFunction = Callable[[Floats, Floats, Floats, int, Floats, Ints, Floats, Ints], None]


def row_table(
    start: Floats, y: Floats | float, weights: Floats | float, floors: Floats | float = 0.0
) -> Floats:
    """Lay out what a tile function reads of the rows. `start` is the linear predictor before any move."""
    table = np.empty((4, len(start)))
    table[0], table[1], table[2], table[3] = start, y, weights, floors
    return table


def over_tiles(row: RowFunction) -> TileFunction:
    """`row` must be `inlined`, and at a module's top level, so that the cache knows it again."""

    def tile(
        moves: Floats,
        curvatures: Floats,
        table: Floats,
        first: int,
        weights: Floats,
        replicates: Ints,
        shapes: Floats,
        flattened: Ints,
    ) -> None:
        """Overwrite the `moves` of the rows from `first` on with their weighted gradients.

        Row k of `moves` belongs to `weights[replicates[k]]`. `flattened` counts its rows whose
        curvature has fallen below their floor. One row of `curvatures` is enough where they are not wanted.
        """
        start, y = table[0, first:], table[1, first:]
        prior, floor = table[2, first:], table[3, first:]
        for k in range(len(moves)):
            gradients, copies = moves[k], weights[replicates[k], first:]
            curved = curvatures[min(k, len(curvatures) - 1)]
            shape, count = shapes[k], 0
            for i in range(len(gradients)):
                gradient, curvature = row(start[i] + gradients[i], y[i], shape)
                weight = copies[i] * prior[i]
                gradients[i] = weight * gradient if weight > 0 else 0.0
                curved[i] = weight * curvature if weight > 0 else 0.0
                count += (weight > 0) & (curvature < floor[i])
            flattened[k] += count

    # numba names a cache file for the function, and two families must not share one.
    tile.__qualname__ = f"{row.__module__}.{row.__name__}"
    return kernel(tile)
