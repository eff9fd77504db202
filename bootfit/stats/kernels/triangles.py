"""Many QR factorizations, each updated a row at a time, by Givens rotations with no square roots.

After Gentleman (1973), "Least squares computations by Givens transformations without square roots".
"""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def add_rows(triangles: Floats, places: Ints, rows: Floats, weights: Floats) -> None:
    """Rotate each row into the triangle at its place. The `rows` are overwritten.

    A triangle holds the squares of R's diagonal, and above them R's rows divided by that diagonal.
    """
    width = rows.shape[1]
    for number in range(len(places)):
        triangle, row, weight = triangles[places[number]], rows[number], weights[number]
        for i in range(width):
            added = weight * row[i] * row[i]
            if added == 0:
                continue
            total = triangle[i, i] + added
            cosine, sine = triangle[i, i] / total, weight * row[i] / total
            triangle[i, i], weight = total, weight * cosine
            for j in range(i + 1, width):
                value = row[j]
                row[j] = value - row[i] * triangle[i, j]
                if row[j] != 0:  # so that a constant column stays exactly so
                    triangle[i, j] = cosine * triangle[i, j] + sine * value


def as_factors(triangles: Floats) -> Floats:
    """Give each triangle's R."""
    roots = np.sqrt(np.diagonal(triangles, axis1=1, axis2=2))
    return np.asarray(roots[:, :, None] * (np.triu(triangles, 1) + np.eye(triangles.shape[1])))
