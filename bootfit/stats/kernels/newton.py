"""The parts of Newton and quasi-Newton steps that are not matrix products."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import inlined, kernel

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


@kernel
def bfgs_steps(inverses: Floats, replicates: Ints, steps: Floats, falls: Floats, scores: Floats) -> None:
    """Update these replicates' inverses for their last `steps`, which are overwritten with the next.

    Each then takes the `falls` in its scores to its step (Nocedal and Wright, equation 6.17).
    """
    size = steps.shape[1]
    predicted, scaled, other = np.empty(size), np.empty(size), np.empty(size)
    for k in range(len(replicates)):
        inverse, step, fall = inverses[replicates[k]], steps[k], falls[k]
        _multiply(inverse, fall, predicted)
        curvature, expected = 0.0, 0.0
        for i in range(size):
            curvature += step[i] * fall[i]
            expected += predicted[i] * fall[i]
        if curvature > 0:
            for i in range(size):
                scaled[i] = step[i] / curvature
                other[i] = (step[i] + scaled[i] * expected) / 2 - predicted[i]
            for i in range(size):
                for j in range(size):
                    inverse[i, j] += scaled[i] * other[j] + other[i] * scaled[j]
        _multiply(inverse, scores[k], step)


@inlined
def _multiply(symmetric: Floats, vector: Floats, product: Floats) -> None:
    for j in range(len(product)):
        product[j] = 0.0
    for i in range(len(vector)):
        entry = vector[i]
        for j in range(len(product)):
            product[j] += symmetric[i, j] * entry
