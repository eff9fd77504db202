"""The bootstrap-t (Hall, 1992, chapter 3)."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable, halved
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, always
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.names import PIVOTS, REPLICATES
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.scheme import Errors


def studentized(estimate: float, error: float, pivots: Floats, *, symmetric: bool = False) -> ConfidenceCurve:
    if not error:
        return Percentile(Draws(estimate, np.full(len(pivots), estimate)))
    if np.isnan(pivots).all():
        raise Unavailable("no replicate has a standard error")
    if symmetric:
        return Symmetric(estimate, Draws(0, error * np.abs(pivots)))
    return Percentile(Draws(estimate, estimate - error * pivots))


@dataclass(frozen=True)
class Symmetric(ConfidenceCurve):
    estimate: float
    margins: Draws
    tails_counted = 1

    @property
    def draws(self) -> int:
        return self.margins.usable

    def bounds(self, level: float) -> Pair:
        return self.estimate - self.margins.quantile(level), self.estimate + self.margins.quantile(level)

    def errors(self, level: float) -> Pair:
        return self.margins.quantile_error(level), self.margins.quantile_error(level)

    def tails(self, value: float) -> Pair:
        return halved(self.margins.shares(abs(self.estimate - value))[1], self.estimate - value)


def from_replicates(subject: Bootstrapped, array: str = PIVOTS) -> ConfidenceCurve:
    study, index = subject.study, subject.quantity.index
    pivots = subject.chunks.column(REPLICATES, study.qualified(array), index)
    if study.fit.likelihood:
        # A separated resample has no t statistic. It opens the end that it diverges towards.
        pivots = np.where(np.isinf(pivots), -pivots, pivots)
    symmetric = study.is_a_series and isinstance(study.scheme, Errors)
    return studentized(subject.quantity.estimate, study.scheme_errors[index], pivots, symmetric=symmetric)


METHOD = IntervalMethod(
    description=lambda _: "bootstrap-t intervals",
    curve=from_replicates,
    needs=frozenset({Capability.PIVOTS}),
    needs_pivots=always,
)
