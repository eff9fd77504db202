"""How far a Newton step may go."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import kernel

_LONGEST_STEP = 10.0


@kernel
def reach(predictors: Floats, steps: Floats, weights: Floats, lower: Floats, upper: Floats) -> Floats:
    """For each replicate, the longest step of a row's predictor, and the multiple of the steps that is safe.

    What lies beyond a row's `lower` or `upper` limit does not count.
    """
    found = np.empty((2, len(steps)))
    for k in range(len(steps)):
        longest, excess = 0.0, 0.0
        for i in range(steps.shape[1]):
            beyond = predictors[k, i] - min(max(predictors[k, i], lower[i]), upper[i])
            length = abs(steps[k, i]) if (weights[k, i] > 0) & (beyond * steps[k, i] <= 0) else 0.0
            longest = max(longest, length - abs(beyond))
            excess = max(excess, length / (_LONGEST_STEP + abs(beyond)))
        found[0, k], found[1, k] = longest, 1 / excess
    return found
