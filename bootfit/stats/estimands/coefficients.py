"""A coefficient, or a function of one model's coefficients."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.results import Classical, Robust
from bootfit.stats.cached import cached
from bootfit.stats.estimands.derived import Function
from bootfit.stats.estimands.estimand import Flaw, Path, Quantity, classical_row
from bootfit.stats.estimands.quantities import Quantities
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.variance.effective_df import Adjustment
from bootfit.stats.variance.variances import Variances


@dataclass(frozen=True, eq=False)
class ModelQuantity(Quantity):
    quantities: Quantities
    variances: Variances
    index: int
    model: str
    against: float | None
    is_smooth: bool

    @property
    def name(self) -> str:
        return self.quantities.names[self.index]

    @property
    def estimate(self) -> float:
        return float(self.quantities.estimates[self.index])

    @property
    def loadings(self) -> Floats:
        return self.quantities.loadings[self.index, :]

    @property
    def function(self) -> Function | None:
        """None if it is linear in the coefficients."""
        return self.quantities.functions.get(self.index)

    @property
    def smooth(self) -> bool:
        return self.is_smooth

    @property
    def has_influence(self) -> bool:
        return self.is_smooth

    @property
    def is_tied(self) -> bool:
        return self.variances.fit.is_tied

    @property
    def inferable(self) -> bool:
        return bool(self.variances.inferable[self.index])

    @property
    def adjustment(self) -> Adjustment:
        return self.variances.adjustments[self.index]

    @property
    def robust_error(self) -> float:
        return float(self.variances.robust_errors[self.index])

    @property
    def pivot_error(self) -> float:
        return float(self.variances.pivot_errors[self.index])

    @cached
    def skewness(self) -> float:
        """What the errors pass on to it, where they are clearly skewed and can stand in for each other."""
        return (
            self.variances.part.skew.distortion(self.loadings)
            if self.inferable and self.loadings.any()
            else 0.0
        )

    @property
    def flaw(self) -> Flaw | None:
        if np.isnan(self.estimate) and self.index < self.quantities.predictions.stop:
            return "aliased"
        if self.variances.rests_on_one[self.index]:
            return "rests_on_one"
        if not self.inferable:
            return "undefined"
        if not self.loadings.any():
            return "constant"
        return "no_variation" if self.variances.shows_no_noise(self.index) else None

    @property
    def robust(self) -> Robust:
        return Robust(
            type="CR1" if self.variances.fit.sampling.clustered else "HC3", std_error=self.robust_error
        )

    def classical(self, level: float) -> Classical:
        return classical_row(self.variances.fit, self.estimate, self.loadings, level)

    def replicates(self, resamples: Resamples) -> Floats:
        linear = resamples.refits[self.variances.part].values
        return self.function(linear) if self.function else linear[:, self.index]

    def left_out(self) -> Floats:
        if not (function := self.function):
            return self.variances.part.own_changes(self.loadings)
        moved = self.quantities.estimates[function.columns] + self._arguments_left_out(function).T
        return function.expression(moved) - self.estimate

    def changes(self) -> Floats:
        return self.variances.changes(self.index)

    def path(self) -> Path | None:
        if not (function := self.function) or not (changes := self.changes()).any():
            return None
        start = self.quantities.estimates[function.columns]
        step = self.adjustment.centred(self._arguments_left_out(function)) @ changes / np.linalg.norm(changes)
        return lambda steps: function.expression(start + steps[:, None] * step)

    def _arguments_left_out(self, function: Function) -> Floats:
        return self.variances.part.own_changes(self.quantities.loadings[function.columns])
