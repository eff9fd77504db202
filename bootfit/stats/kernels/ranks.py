"""Where a running sum of weights passes a target."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def count_up_to(drawn: Floats, units: Ints, own: Floats, start: Floats, targets: Floats) -> Ints:
    """For each replicate and each of its ascending targets, how many of its running sums are at most that.

    The first sum is `start`. Each later one adds a row's `own` weight times what was `drawn` for its unit.
    """
    counts = np.empty(targets.shape, np.int64)
    for replicate in range(len(targets)):
        weights, total, count = drawn[replicate], start[replicate], 0
        for j in range(targets.shape[1]):
            while total <= targets[replicate, j] and count <= len(own):
                total += weights[units[count]] * own[count] if count < len(own) else np.inf
                count += 1
            counts[replicate, j] = count
    return counts
