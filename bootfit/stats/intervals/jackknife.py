"""A t interval on the jackknife's variance, adjusted for the design (Hansen, 2022)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import IntervalMethod, needs_smoothness
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.variance import Variance


@dataclass(frozen=True)
class StudentT(ConfidenceCurve):
    estimate: float
    variance: Variance

    def bounds(self, level: float) -> Pair:
        margin = self.variance.margin(level)
        return self.estimate - margin, self.estimate + margin

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        statistic = np.divide(self.estimate - value, self.variance.error) if self.estimate != value else 0.0
        return stdtr(self.variance.df, -statistic), stdtr(self.variance.df, statistic)


def jackknife(quantity: Quantity) -> ConfidenceCurve:
    if not quantity.gradient.any() or quantity.trials_on_bound:
        raise Unavailable("no single row or cluster moves it")
    return through_function(quantity, StudentT(quantity.estimate, quantity.variance))


METHOD = IntervalMethod(
    description=lambda _: "adjusted jackknife intervals (Hansen 2022)",
    curve=lambda subject: jackknife(subject.quantity),
    needs=frozenset({Capability.INDEPENDENT_UNITS, Capability.SMOOTH}),
    uses_replicates=False,
    refuses=needs_smoothness,
)
