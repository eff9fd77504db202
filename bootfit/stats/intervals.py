"""Intervals from a quantity's replicates."""

from bootfit.results import Interval
from bootfit.stats.draws import Draws

NO_INTERVAL = Interval(lower=None, upper=None, mc_error=(None, None))


def percentile(draws: Draws, level: float) -> Interval:
    low, high = (1 - level) / 2, (1 + level) / 2
    errors = draws.quantile_error(low), draws.quantile_error(high)
    return Interval(lower=draws.quantile(low), upper=draws.quantile(high), mc_error=errors)
