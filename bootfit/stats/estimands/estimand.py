"""What an interval needs to know of a quantity, whatever it is made from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.formula.ranges import UNBOUNDED, Range
from bootfit.results import Classical, Robust
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.models.fit import Fit
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.variance.effective_df import Adjustment

Path = Callable[[Floats], Floats]
"""A function's values, with its arguments moved that many standard errors the likeliest way to raise it."""


class Estimand(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def estimate(self) -> float: ...

    @property
    @abstractmethod
    def adjustment(self) -> Adjustment:
        """Of its jackknife variance."""

    @property
    def range(self) -> Range:
        """The values that it can take."""
        return UNBOUNDED

    @property
    def smooth(self) -> bool:
        """A quantile is not, which makes the jackknife invalid."""
        return True

    @property
    def has_influence(self) -> bool:
        """Whether `changes` show the size of its noise. Otherwise only its replicates do."""
        return True

    @property
    def is_tied(self) -> bool:
        """Whether it is made from a fit that ties make move in steps."""
        return False

    @property
    def variance(self) -> float:
        """The jackknife's."""
        changes = self.changes()
        return float(changes @ changes)

    def draws(self, chunks: Chunks) -> Draws:
        return Draws(self.estimate, chunks.replicates(self))

    @abstractmethod
    def left_out(self) -> Floats:
        """Its change as each unit is left out."""

    @abstractmethod
    def changes(self) -> Floats:
        """The jackknife's, whose squares add up to its variance. A function's are those of its tangent."""

    def path(self) -> Path | None:
        """None unless its interval is found on its tangent, and then carried through a function."""
        return None


Flaw = Literal["aliased", "rests_on_one", "undefined", "constant", "no_variation"]
"""Why resampling can say nothing of a quantity."""


class Quantity(Estimand):
    """One that is computed with the job's replicates, and can have a row of its result."""

    against: float | None
    """The value that its p-value tests."""

    @property
    @abstractmethod
    def flaw(self) -> Flaw | None: ...

    @property
    @abstractmethod
    def robust(self) -> Robust: ...

    def gap(self, value: float) -> float:
        """How far the estimate lies above a value, in the units of `changes`."""
        return self.estimate - value

    @abstractmethod
    def classical(self, level: float) -> Classical: ...

    @abstractmethod
    def replicates(self, resamples: Resamples) -> Floats: ...


def classical_row(fit: Fit, estimate: float, loadings: Floats, level: float) -> Classical:
    """What R's `summary` gives, or the delta method on its covariance."""
    df, error = fit.classical_df, np.float64(fit.classical_error(loadings))
    statistic, margin = estimate / error, -special.stdtrit(df, (1 - level) / 2) * error
    return Classical(
        std_error=error,
        statistic=statistic,
        p_value=2 * special.stdtr(df, -abs(statistic)),
        lower=estimate - margin,
        upper=estimate + margin,
    )
