"""The percentile interval, reflected about the estimate (Davison and Hinkley, 1997, section 5.2)."""

from bootfit.stats.intervals.curve import ConfidenceCurve
from bootfit.stats.intervals.method import IntervalMethod, refuses_none
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.resampling.draws import Draws


def basic(replicates: Draws) -> ConfidenceCurve:
    return Percentile(Draws(replicates.estimate, 2 * replicates.estimate - replicates.values))


METHOD = IntervalMethod(
    description=lambda _: "basic bootstrap intervals",
    curve=lambda subject: basic(subject.draws),
    refuses=refuses_none,
)
