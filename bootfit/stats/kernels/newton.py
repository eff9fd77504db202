"""How far a Newton step may go."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import kernel

_LONGEST_STEP = 10.0


@kernel
def reach(
    predictors: Floats, steps: Floats, weights: Floats, guess: Floats, lower: Floats, upper: Floats
) -> Floats:
    """For each replicate, the longest step of a row's predictor, and the multiple of the steps that is safe.

    What lies beyond a row's `lower` or `upper` limit does not count. A row far from its `guess` is where the
    likelihood is nearly straight, and is allowed longer steps.
    """
    found = np.empty((2, len(steps)))
    for k in range(len(steps)):
        longest, excess = 0.0, 0.0
        for i in range(steps.shape[1]):
            beyond = predictors[k, i] - min(max(predictors[k, i], lower[i]), upper[i])
            length = abs(steps[k, i]) if (weights[k, i] > 0) & (beyond * steps[k, i] <= 0) else 0.0
            shrink = _LONGEST_STEP / (_LONGEST_STEP + abs(predictors[k, i] - guess[i]))
            longest = max(longest, (length - abs(beyond)) * shrink)
            excess = max(excess, length * shrink)
        found[0, k], found[1, k] = longest, _LONGEST_STEP / excess
    return found
