"""A t interval on the variance that a survey's replicate weights give."""

from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve
from bootfit.stats.intervals.jackknife import StudentT
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, refuses_none
from bootfit.stats.intervals.stretched import AllOneWay


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    if trials := subject.quantity.trials_on_bound:
        return AllOneWay(subject.quantity.estimate, trials)
    return StudentT(subject.quantity.estimate, subject.quantity.variance)


METHOD = IntervalMethod(
    description=lambda _: "t intervals on the replicates' standard error",
    curve=_curve,
    needs=frozenset({Capability.SUPPLIED_WEIGHTS}),
    refuses=refuses_none,
)
