"""Intervals that hold however often a growing table is looked at (Waudby-Smith and others, 2024)."""

import math

from scipy.special import ndtr, stdtrit

_FIRST_LOOK = 4
"""It sets where the sequence is narrowest: from the first run's size to a few times that."""
_FEW_DF, _FEWEST_DF = 4, 0.5


def stretch(level: float, watched: int, growth: float, df: float, *, allows_for_df: bool = True) -> float:
    """What an interval's two sides are multiplied by, where the table has `growth` times its first rows.

    The normal boundary takes the variance as known. It is estimated with `df` degrees of freedom, which
    stay few if the same clusters gain rows, so the boundary is the t quantile with the same tail. An
    interval that makes no allowance for `df` reaches only to a normal quantile, and has further to go.
    """
    size, ratio = (1 - level) / watched, _FIRST_LOOK * growth
    score = math.sqrt((1 + 1 / ratio) * (2 * math.log(1 / size) + math.log(1 + ratio)))
    reached = stdtrit(df if allows_for_df else math.inf, (1 - level) / 2)
    return float(stdtrit(_discounted(df), ndtr(-score)) / reached)


def _discounted(df: float) -> float:
    """A variance with very few degrees of freedom comes close to zero at some look, by chance alone."""
    if df >= _FEW_DF:
        return df
    return max(df - (_FEW_DF - df) / _FEW_DF, min(df, _FEWEST_DF))
