"""Intervals that hold together, and p-values that allow for a whole family (Romano and Wolf, 2005).

Each replicate of a quantity is ranked among its own, so that quantities in any units can be compared.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.results import Simultaneous
from bootfit.contract.spec import IntervalName
from bootfit.stats.intervals.limits import find_interval
from bootfit.stats.intervals.method import Bootstrapped
from bootfit.stats.resampling.draws import Draws

_DRAWS_A_TAIL = 40
"""Below this many, a p-value is multiplied as one of that size would be."""


@dataclass(frozen=True)
class Member:
    subject: Callable[[], Bootstrapped]
    """Made anew each time, so that only one member's replicates are held."""
    interval: IntervalName
    p_value: float | None


def simultaneous(members: Sequence[Member], level: float) -> list[Simultaneous]:
    """Each is its recommended interval, at the one level that holds all the replicates at once."""
    tested = sorted(
        (j for j, member in enumerate(members) if member.p_value is not None),
        key=lambda j: -(members[j].p_value or 0),
    )
    most_extreme, p_values = np.ones(1), {}
    for count, j in enumerate(tested, 1):
        most_extreme = np.minimum(most_extreme, _extremeness(members[j].subject().draws))
        unadjusted = members[j].p_value or 0.0
        resolved = min(max(unadjusted, _DRAWS_A_TAIL / len(most_extreme)), 1.0)
        factor = np.mean(most_extreme <= resolved) / resolved if most_extreme.any() else count
        p_values[j] = min(unadjusted * np.clip(factor, 1, count), 1.0)
    for smaller, larger in pairwise(reversed(tested)):
        p_values[larger] = max(p_values[larger], p_values[smaller])
    for untested in (member for member in members if member.p_value is None):
        most_extreme = np.minimum(most_extreme, _extremeness(untested.subject().draws))
    size = np.clip(np.quantile(most_extreme, 1 - level), (1 - level) / len(members), 1 - level)
    intervals = (find_interval(member.subject(), member.interval, 1 - size).interval for member in members)
    return [
        Simultaneous(lower=interval.lower, upper=interval.upper, p_value=p_values.get(j))
        for j, interval in enumerate(intervals)
    ]


def _extremeness(draws: Draws) -> Floats:
    """Each replicate's two-sided p-value among its own. A tie counts as less extreme.

    A survey's few replicates cannot show how the tails go together, which leaves Bonferroni's bound.
    """
    if draws.scale:
        return np.zeros(1)
    below, up_to = (np.searchsorted(draws.ordered, draws.values, side) for side in ("left", "right"))
    shares = (2 * np.minimum(up_to, draws.usable - below) - 1) / max(draws.usable, 1)
    return np.where(np.isnan(draws.values), 1.0, np.minimum(shares, 1))
