"""The regressions on the instruments, in one basis that holds the terms and the response too."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.regression import Regression

Whole = TypeVar("Whole", bound=Regression, covariant=True)


@dataclass(frozen=True)
class FirstStage(Generic[Whole]):
    whole: Whole
    """It fits the response by the exogenous columns, the instruments and then the instrumented columns."""
    size: int
    """This many columns of its Q span the exogenous columns and the instruments."""
    instruments: int
    """The instruments add this many of those."""

    def unexplained(self, columns: Floats) -> Floats:
        """Find what the instruments leave of instrumented columns. Both are on the scale of the weights."""
        rest = self.whole.q[:, self.size :]
        return rest @ (rest.T @ columns)

    def regression(self, residuals: Floats) -> Whole:
        """Give the variances of any response that leaves these residuals. The instruments end its Q."""
        whole = self.whole
        kept = whole.kept[: len(whole.kept) - (whole.rank - self.size)]
        columns = np.vstack([whole.columns[: self.size], residuals])
        return replace(whole, kept=kept, columns=columns, basis=whole.basis.leading(columns[:-1]))

    def coefficients(self, column: Floats) -> Floats:
        """Project a column, on the scale of the weights, on the directions that the instruments add to Q."""
        return self.whole.columns[self.size - self.instruments : self.size] @ column
