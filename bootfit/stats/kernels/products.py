"""The products of columns whose weighted sums make a replicate's normal equations."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def row_products(columns: Floats, pairs: Ints, start: int, stop: int) -> Floats:
    """For each pair of `columns`, their product on each of the rows `start` to `stop`."""
    products = np.empty((len(pairs), stop - start))
    for k in range(len(pairs)):
        left, right, out = columns[pairs[k, 0], start:stop], columns[pairs[k, 1], start:stop], products[k]
        for i in range(len(out)):
            out[i] = left[i] * right[i]
    return products


@kernel
def cluster_products(columns: Floats, pairs: Ints, bounds: Ints) -> Floats:
    """The same, summed over the rows between consecutive `bounds`."""
    products = np.empty((len(pairs), len(bounds) - 1))
    for k in range(len(pairs)):
        left, right = columns[pairs[k, 0]], columns[pairs[k, 1]]
        for cluster in range(len(bounds) - 1):
            total = 0.0
            for i in range(bounds[cluster], bounds[cluster + 1]):
                total += left[i] * right[i]
            products[k, cluster] = total
    return products


@kernel
def add_level_sums(sums: Floats, weights: Floats, bounds: Ints, levels: Ints, products: Floats) -> None:
    """Add each unit's cells, times its `weights` (units by replicates), to the sums of the cells' levels."""
    for unit in range(len(weights)):
        weight = weights[unit]
        for cell in range(bounds[unit], bounds[unit + 1]):
            for j in range(products.shape[1]):
                product, total = products[cell, j], sums[levels[cell], j]
                for replicate in range(len(weight)):
                    total[replicate] += product * weight[replicate]
