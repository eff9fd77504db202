"""A coefficient, or a function of one model's coefficients."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.estimands.derived import Function
from bootfit.stats.estimands.estimand import Estimand, Path
from bootfit.stats.estimands.quantities import Quantities
from bootfit.stats.names import COEFFICIENTS, OTHERS, REPLICATES
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.variance.effective_df import Adjustment
from bootfit.stats.variance.variances import Variances


@dataclass(frozen=True, eq=False)
class ModelQuantity(Estimand):
    quantities: Quantities
    variances: Variances
    index: int

    @property
    def name(self) -> str:
        return self.quantities.names[self.index]

    @property
    def estimate(self) -> float:
        return float(self.quantities.estimates[self.index])

    @property
    def against(self) -> float | None:
        """The value that its p-value tests."""
        return self.quantities.against.get(self.index, 0.0)

    @property
    def loadings(self) -> Floats:
        return self.quantities.loadings[self.index, :]

    @property
    def function(self) -> Function | None:
        """None if it is linear in the coefficients."""
        return self.quantities.functions.get(self.index)

    @property
    def inferable(self) -> bool:
        return bool(self.variances.inferable[self.index])

    @property
    def adjustment(self) -> Adjustment:
        return self.variances.adjustments[self.index]

    @property
    def robust_error(self) -> float:
        return float(self.variances.robust_errors[self.index])

    @cached
    def skewness(self) -> float:
        """What the errors pass on to it, where they are clearly skewed and can stand in for each other."""
        return (
            self.variances.skew.distortion(self.loadings) if self.inferable and self.loadings.any() else 0.0
        )

    def draws(self, chunks: Chunks) -> Draws:
        terms = len(self.quantities.terms)
        array, column = (COEFFICIENTS, self.index) if self.index < terms else (OTHERS, self.index - terms)
        return Draws(self.estimate, chunks.column(REPLICATES, array, column))

    def left_out(self) -> Floats:
        if not (function := self.function):
            return self.variances.leave_one_out.changes(self.loadings)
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
        return self.variances.leave_one_out.changes(self.quantities.loadings[function.columns])
