"""A percentile interval for a quantile of a tied response.

Such a quantile moves in steps, and most resamples may give the very same one. So each is also refitted with
the ties spread out (Machado and Santos Silva, 2005), and the interval spans both percentile intervals. It
then holds the quantile of the recorded values, and that of the values before they were rounded.
"""

from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve
from bootfit.stats.intervals.hull import Hull
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, refuses_none
from bootfit.stats.intervals.percentile import Percentile


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    """Without ties it is the percentile interval."""
    recorded = Percentile(subject.draws)
    return Hull([recorded, Percentile(subject.dithered)]) if subject.quantity.is_tied else recorded


METHOD = IntervalMethod(
    description=lambda _: "percentile intervals, widened to hold those found with the ties spread out",
    curve=_curve,
    needs=frozenset({Capability.CHECK_LOSS}),
    refuses=refuses_none,
)
