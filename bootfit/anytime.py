"""Intervals that hold however often a growing table is looked at (Waudby-Smith and others, 2024)."""

import math
from statistics import NormalDist

_FIRST_LOOK = 4
"""It sets where the sequence is narrowest: from the first run's size to a few times that."""


def stretch(level: float, watched: int, growth: float) -> float:
    """What an interval's two sides are multiplied by, where the table has `growth` times its first units."""
    size, ratio = (1 - level) / watched, _FIRST_LOOK * growth
    score = math.sqrt((1 + 1 / ratio) * (2 * math.log(1 / size) + math.log(1 + ratio)))
    return score / NormalDist().inv_cdf((1 + level) / 2)
