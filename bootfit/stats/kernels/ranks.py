"""Running sums of weights over sorted rows."""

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


@kernel
def count_ranked_pairs(
    order: Ints, values: Floats, y: Floats, weights: Floats, tie: float, pairs: Floats
) -> None:
    """For each row of `weights`: the pairs of an event and another trial that `values` rank rightly, and all.

    `y` is each row's share of events. Values within `tie` of their neighbours in `order` count as half right.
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
