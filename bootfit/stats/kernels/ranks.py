"""Running sums of weights over sorted rows."""

from collections.abc import Callable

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
    drawn: Floats, units: Ints, events: Floats, others: Floats, ends: Ints, pairs: Floats
) -> None:
    """Count the pairs of an event and another trial that sorted rows rank rightly, and all such pairs.

    A row counts its `events` and `others` times what was `drawn` for its unit. A run of tied rows stops
    before each of the `ends`, and its pairs are half right.
    """
    for k in range(len(drawn)):
        weights, right, all_events, below = drawn[k], 0.0, 0.0, 0.0
        if len(ends) == len(units):
            for row in range(len(units)):
                weight = weights[np.uint64(units[row])]
                event, other = weight * events[row], weight * others[row]
                right += event * (below + other / 2)
                all_events, below = all_events + event, below + other
        else:
            start = 0
            for end in ends:
                event = other = 0.0
                for row in range(np.uint64(start), np.uint64(end)):
                    weight = weights[np.uint64(units[row])]
                    event, other = event + weight * events[row], other + weight * others[row]
                right += event * (below + other / 2)
                all_events, below, start = all_events + event, below + other, end
        pairs[k, 0], pairs[k, 1] = right, all_events * below


def ranked_pairs(
    scores: Floats, y: Floats, prior: Floats, units: Ints, tie: float = 0.0
) -> Callable[[Floats], Floats]:
    """Sort the rows once, and give what counts their pairs under each row of the units' weights.

    `y` is a row's share of events. Scores within `tie` of their neighbours are tied.
    """
    order = np.argsort(scores)
    ends = np.flatnonzero(np.append(np.diff(scores[order]) > tie, True)) + 1
    units, events, others = units[order], (prior * y)[order], (prior * (1 - y))[order]

    def count(drawn: Floats) -> Floats:
        pairs = np.empty((len(drawn), 2))
        count_ranked_pairs(np.ascontiguousarray(drawn), units, events, others, ends, pairs)
        return pairs

    return count
