"""The estimate, plus and minus a normal quantile times the replicates' SD."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.intervals.method import IntervalMethod, refuses_none
from bootfit.stats.resampling.draws import Draws


@dataclass(frozen=True)
class Normal(ConfidenceCurve):
    replicates: Draws

    def bounds(self, level: float) -> Pair:
        margin = ndtri((1 + level) / 2) * self.replicates.sd
        return self.replicates.estimate - margin, self.replicates.estimate + margin

    def errors(self, level: float) -> Pair:
        values, sd = self.replicates.ordered, self.replicates.sd
        squares = np.square((values - values.mean()) / (sd or 1))
        error = ndtri((1 + level) / 2) * sd * squares.std() / (2 * np.sqrt(len(values)))
        return error, error

    def tails(self, value: float) -> Pair:
        score = np.divide(self.replicates.estimate - value, self.replicates.sd)
        return ndtr(-score), ndtr(score)


METHOD = IntervalMethod(
    description=lambda _: "normal intervals on the bootstrap standard deviation",
    curve=lambda subject: Normal(subject.draws),
    refuses=refuses_none,
)
