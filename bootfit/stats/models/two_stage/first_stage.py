"""The regressions on the instruments, in one basis that holds the terms and the response too."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.least_squares.fit import LinearFit, fit_linear
from bootfit.stats.models.sample import Sample


@dataclass(frozen=True)
class FirstStage:
    whole: LinearFit
    """Of the response on the exogenous columns, the instruments and the instrumented columns, in order."""
    size: int
    """How many columns of its Q span the exogenous columns and the instruments."""
    instruments: int
    """How many of those the instruments add."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        assert sample.instruments is not None
        exogenous, instrumented = np.hsplit(sample.x, [sample.exogenous])
        x = np.hstack([exogenous, sample.instruments, instrumented])
        whole = fit_linear(replace(sample, x=x, instruments=None, instrumented=0))
        beyond = int((whole.kept >= x.shape[1] - sample.instrumented).sum())
        return cls(whole, whole.rank - beyond, int((whole.kept >= sample.exogenous).sum()) - beyond)

    def unexplained(self, columns: Floats) -> Floats:
        """What the instruments leave of instrumented columns. Both are on the scale of the weights."""
        rest = self.whole.q[:, self.size :]
        return rest @ (rest.T @ columns)

    def regression(self, residuals: Floats) -> LinearFit:
        """For the variances of any response that leaves these residuals. The instruments end its Q."""
        whole = self.whole
        kept = whole.kept[: len(whole.kept) - (whole.rank - self.size)]
        return replace(whole, kept=kept, columns=np.vstack([whole.columns[: self.size], residuals]))

    def coefficients(self, column: Floats) -> Floats:
        """On the instruments' own directions in Q, of a column on the scale of the weights."""
        return self.whole.columns[self.size - self.instruments : self.size] @ column
