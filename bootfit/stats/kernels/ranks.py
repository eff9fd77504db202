"""Running sums of weights over sorted rows."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def count_up_to(drawn: Floats, units: Ints, prior: Floats, start: Floats, targets: Floats) -> Ints:
    """Count a replicate's running sums that are at most a target, for all of its ascending targets.

    The first sum is `start`. A later one adds a row's `prior` weight times what was `drawn` for its unit.
    """
    counts = np.empty(targets.shape, np.int64)
    for replicate in range(len(targets)):
        weights, total, count = drawn[replicate], start[replicate], 0
        for j in range(targets.shape[1]):
            while total <= targets[replicate, j] and count <= len(prior):
                total += weights[units[count]] * prior[count] if count < len(prior) else np.inf
                count += 1
            counts[replicate, j] = count
    return counts


@kernel
def count_ranked_pairs(
    order: Ints, values: Floats, y: Floats, weights: Floats, tie: float, pairs: Floats
) -> None:
    """Count the pairs of an event and another trial that `values` rank rightly, and all such pairs.

    `y` is a row's share of events. Values within `tie` of their neighbours in `order` count as half right.
    """
    for k in range(len(weights)):
        right = all_events = below = events = others = 0.0
        last = -np.inf
        for place in order:
            row = np.uint64(place)
            if values[row] - last > tie:
                right += events * (below + others / 2)
                all_events, below, events, others = all_events + events, below + others, 0.0, 0.0
            last = values[row]
            events += weights[k, row] * y[row]
            others += weights[k, row] * (1 - y[row])
        pairs[k, 0] = right + events * (below + others / 2)
        pairs[k, 1] = (all_events + events) * (below + others)
