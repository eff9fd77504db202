"""The parts of Newton and quasi-Newton steps that are not matrix products."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel, subroutine

_LONGEST_STEP = 10.0


def reach(
    predictors: Floats, steps: Floats, weights: Floats, guess: Floats, lower: Floats, upper: Floats
) -> Floats:
    """Give the replicates' longest steps of a row's predictor, and the multiples of them that are safe.

    What lies beyond a row's `lower` or `upper` limit does not count. A row far from its `guess` is where the
    likelihood is nearly straight, and is allowed longer steps.
    """
    found = np.empty((2, len(steps)))
    _measure(predictors, steps, weights, guess, lower, upper, found)
    return found


@kernel
def _measure(
    predictors: Floats,
    steps: Floats,
    weights: Floats,
    guess: Floats,
    lower: Floats,
    upper: Floats,
    found: Floats,
) -> None:
    for k in range(len(steps)):
        longest, excess = 0.0, 0.0
        for i in range(steps.shape[1]):
            beyond = predictors[k, i] - min(max(predictors[k, i], lower[i]), upper[i])
            length = abs(steps[k, i]) if (weights[k, i] > 0) & (beyond * steps[k, i] <= 0) else 0.0
            shrink = _LONGEST_STEP / (_LONGEST_STEP + abs(predictors[k, i] - guess[i]))
            longest = max(longest, (length - abs(beyond)) * shrink)
            excess = max(excess, length * shrink)
        found[0, k], found[1, k] = longest, _LONGEST_STEP / excess


@kernel
def bfgs_steps(
    updates: Floats,
    replicates: Ints,
    steps: Floats,
    falls: Floats,
    predicted: Floats,
    scores: Floats,
    plain: Floats,
) -> None:
    """Fill in the last of the `updates` for these replicates' `steps`, which are overwritten with the next.

    An inverse is the first one plus, for every update's two vectors, ab′ + ba′. It then takes the `falls` in
    the scores to the step (Nocedal and Wright, equation 6.17). The first inverse takes the falls to
    `predicted`, and the `scores` to `plain`.
    """
    last, size = len(updates) - 1, steps.shape[1]
    for k in range(len(replicates)):
        replicate, step, fall, expected = replicates[k], steps[k], falls[k], predicted[k]
        for count in range(last):
            _add_update(updates[count, replicate], fall, expected)
        curvature, foreseen = 0.0, 0.0
        for i in range(size):
            curvature += step[i] * fall[i]
            foreseen += expected[i] * fall[i]
        scale = 1 / curvature if curvature > 0 else 0.0
        for i in range(size):
            updates[last, replicate, 0, i] = step[i] * scale
            updates[last, replicate, 1, i] = step[i] * (1 + scale * foreseen) / 2 - expected[i]
            step[i] = plain[k, i]
        for count in range(last + 1):
            _add_update(updates[count, replicate], scores[k], step)


@subroutine
def _add_update(update: Floats, vector: Floats, product: Floats) -> None:
    first, second = 0.0, 0.0
    for i in range(len(vector)):
        first += update[0, i] * vector[i]
        second += update[1, i] * vector[i]
    for i in range(len(vector)):
        product[i] += update[0, i] * second + update[1, i] * first
