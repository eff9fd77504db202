"""A test as it is planned, and as it ends."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import IntervalName, Test, TestMethod
from bootfit.stats.cached import cached
from bootfit.stats.intervals.curve import ConfidenceCurve, Unavailable
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.listing import Hypothesis
from bootfit.stats.models.restriction import Null, wald_statistics
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws, covariance
from bootfit.stats.study import Study
from bootfit.stats.testing.null_draws import NullDraws
from bootfit.stats.variance.sandwich import nesting_factor

SINGULAR = "its robust covariance is singular, as with more hypotheses than clusters can test"


@dataclass(frozen=True)
class PlannedTest:
    test: Test
    method: TestMethod
    hypothesis: Hypothesis
    null: Null | None
    """For a hypothesis on one model's coefficients."""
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
        study = self.intervals.listing.study_of(*self.planned.hypothesis.quantities)
        assert study
        return study

    @property
    def null(self) -> Null:
        assert self.planned.null
        return self.planned.null

    @cached
    def covariance(self) -> Floats:
        study = self.study
        if study.is_a_series:
            return study.scheme_covariance
        return study.coefficients.robust_covariance(indices_of(self.planned.hypothesis))

    def wald(self) -> float:
        """The robust t, or Wald's statistic for several hypotheses."""
        has_sandwich = (
            self.planned.null and not self.study.sampling.groupings
        )  # A two-way one may be indefinite.
        quantities, values = self.planned.hypothesis.quantities, self.planned.hypothesis.values
        if len(quantities) == 1 and not quantities[0].is_resampled:
            statistic = float((quantities[0].estimate - values[0]) / quantities[0].variance.error)
        elif not all(quantity.has_closed_form or quantity.resampling.supplied for quantity in quantities):
            statistic = self._by_replicates()
        elif has_sandwich:
            statistic = self.null.observed(self.covariance * nesting_factor(self.study.fit))
        else:
            statistic = self._by_jackknife()
        if not np.isfinite(statistic):
            raise Unavailable(SINGULAR)
        return statistic

    def _by_replicates(self) -> float:
        hypothesis = self.planned.hypothesis
        drawn = np.array([self._widest_replicates(quantity) for quantity in hypothesis.quantities])
        estimates = np.array([quantity.estimate for quantity in hypothesis.quantities])
        matrix = covariance([drawn.T], estimates)
        errors = np.sqrt(np.diag(matrix))
        if not (errors > 0).all():
            raise Unavailable("its replicates do not vary")
        gaps, correlations = (estimates - hypothesis.values) / errors, matrix / np.outer(errors, errors)
        return float(wald_statistics(gaps[None], correlations[None])[0])

    def _widest_replicates(self, quantity: Quantity) -> Floats:
        kinds = (self.chunks.replicates(quantity, dithered) for dithered in (False, quantity.is_tied))
        return max(kinds, key=lambda values: Draws(quantity.estimate, values).sd)

    def _by_jackknife(self) -> float:
        """A tied quantile may have no influence to show, and its statistic then counts in replicates' SDs."""
        hypothesis = self.planned.hypothesis
        gaps = np.array([quantity.estimate for quantity in hypothesis.quantities]) - hypothesis.values
        changes = np.array([quantity.components() for quantity in hypothesis.quantities])
        errors = np.linalg.norm(changes, axis=1)
        if len(gaps) == 1 and not errors[0]:
            return float(
                np.nan_to_num(
                    gaps[0] / self.intervals.bootstrapped(hypothesis.quantities[0], self.chunks).draws.sd
                )
            )
        changes /= errors[:, None]
        return float(wald_statistics((gaps / errors)[None], (changes @ changes.T)[None])[0])

    def curves(self) -> list[ConfidenceCurve]:
        """Of each hypothesis's quantity, by the interval that has the test's name."""
        quantities = self.planned.hypothesis.quantities
        name = cast(IntervalName, self.planned.method)
        return [self.intervals.bootstrapped(quantity, self.chunks).curve(name) for quantity in quantities]


def indices_of(hypothesis: Hypothesis) -> list[int]:
    """Among the quantities of its one model."""
    return [quantity.index for quantity in hypothesis.quantities]
