"""Passes over rows in order of time. A row weighs its `prior` times what was `drawn` for its unit."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel


@kernel
def product_limit(
    drawn: Floats, units: Ints, prior: Floats, firsts: Ints, ends: Ints, at_risk: Floats, curves: Floats
) -> None:
    """Fill each curve with 1, and then the survival after each run of tied events. NaN if no row is drawn.

    A run goes from one of the `firsts` to before one of the `ends`. `at_risk` is scratch, for a row more.
    """
    for k in range(len(drawn)):
        weights, curve, later, seen = drawn[k], curves[k], 0.0, 0.0
        at_risk[len(units)] = 0.0
        for step in range(len(units)):
            row = np.uint64(len(units) - 1 - step)
            weight = weights[np.uint64(units[row])] * prior[row]
            later, seen = later + weight, seen + abs(weight)
            at_risk[row] = later
        curve[0] = survival = 1.0 if seen > 0 else np.nan
        for run in range(len(firsts)):
            before, after = at_risk[np.uint64(firsts[run])], at_risk[np.uint64(ends[run])]
            survival *= max(after, 0.0) / before if before > 0 else 1.0
            curve[run + 1] = survival


@kernel
def concordant_shares(
    drawn: Floats,
    units: Ints,
    prior: Floats,
    events: Floats,
    ranks: Ints,
    ends: Ints,
    tree: Floats,
    shares: Floats,
) -> None:
    """Find the share of the pairs of an event and a row that outlasts it in which the event ranks higher.

    The latest rows come first, and a run that cannot be compared stops before each of the `ends`. The
    `ranks` start at 1. `tree` is scratch: a Fenwick tree of the later rows' weights, and those by rank.
    """
    sums, tied = tree[0], tree[1]
    for k in range(len(drawn)):
        for place in range(len(sums)):
            sums[place] = tied[place] = 0.0
        weights, right, pairs, later, start = drawn[k], 0.0, 0.0, 0.0, 0
        for end in ends:
            for row in range(start, end if events[start] else start):
                weight = weights[units[row]] * prior[row]
                if weight != 0:
                    below, place = tied[ranks[row]] / 2, ranks[row] - 1
                    while place > 0:
                        below += sums[place]
                        place &= place - 1
                    right, pairs = right + weight * below, pairs + weight * later
            for row in range(start, end):
                weight = weights[units[row]] * prior[row]
                if weight != 0:
                    later, place = later + weight, ranks[row]
                    tied[place] += weight
                    while place < len(sums):
                        sums[place] += weight
                        place += place & -place
            start = end
        shares[k] = right / pairs
