"""A test as it is planned, and as it ends."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from bootfit.arrays import Floats
from bootfit.spec import IntervalName, Test, TestMethod
from bootfit.stats.cached import cached
from bootfit.stats.estimands.quantities import Hypothesis
from bootfit.stats.intervals.curve import ConfidenceCurve, Unavailable
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.models.restriction import Null
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.study import Study
from bootfit.stats.testing.null_draws import NullDraws

SINGULAR = "its robust covariance is singular, as with more hypotheses than clusters can test"


@dataclass(frozen=True)
class PlannedTest:
    test: Test
    method: TestMethod
    hypothesis: Hypothesis
    null: Null
    stage: str
    draws: NullDraws | None
    """Its own, unless it uses the job's replicates or none."""
    column: int | None
    """Its place among the replicates' Wald statistics, if it has one."""


@dataclass(frozen=True)
class Outcome:
    statistic: float = np.nan
    p_value: float = np.nan
    p_value_is_bound: bool = False
    draws: int = 0
    exact: bool = False


@dataclass(frozen=True)
class Tested:
    """A planned test, with the job's finished draws."""

    planned: PlannedTest
    intervals: IntervalPlan
    chunks: Chunks

    @property
    def study(self) -> Study:
        return self.intervals.study

    @cached
    def covariance(self) -> Floats:
        study = self.study
        if study.is_a_series:
            return study.scheme_covariance
        return study.variances.robust_covariance(self.planned.hypothesis.indices)

    def wald(self) -> float:
        """The robust t, or Wald's statistic for several hypotheses."""
        if not np.isfinite(statistic := self.planned.null.observed(self.covariance)):
            raise Unavailable(SINGULAR)
        return statistic

    def curves(self) -> list[ConfidenceCurve]:
        """Of each hypothesis's quantity, by the interval that has the test's name."""
        quantities = (self.study.estimands[index] for index in self.planned.hypothesis.indices)
        name = cast(IntervalName, self.planned.method)
        return [self.intervals.bootstrapped(each, self.chunks).curve(name) for each in quantities]
