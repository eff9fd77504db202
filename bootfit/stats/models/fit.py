"""What a model's fit adds to its working regression. The defaults are those of least squares."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.contract.results import FitStatistics
from bootfit.formula.ranges import UNBOUNDED, Range
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.links import IDENTITY, Link
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.regression import ORTHOGONAL, Regression, Targets
from bootfit.stats.models.sample import Drawn
from bootfit.stats.models.two_stage.first_stage import FirstStage
from bootfit.stats.resampling.scheme import Scheme

__all__ = ["ORTHOGONAL", "Extra", "Fit", "Targets"]


@dataclass(frozen=True)
class Extra:
    """What is known of such a parameter without resampling."""

    range: Range = UNBOUNDED
    classical_error: float | None = None
    profile: tuple[Floats, Floats] | None = None
    """Rising normal scores, and the upper ends that the likelihood gives at them."""


@dataclass(frozen=True)
class Fit(Regression):
    @abstractmethod
    def deviances(self, predictors: Floats, y: Floats) -> Floats:
        """Measure how badly linear predictors fit their responses, by the loss that the fit minimises."""

    @abstractmethod
    def statistics(self, intercept: bool) -> FitStatistics:
        """Give the figures of R's `summary`."""

    @abstractmethod
    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        """Give the statistic and p-value of R's `anova`."""

    @abstractmethod
    def refitter(self, scheme: Scheme) -> Refitter:
        """Choose the fast way to refit it on the scheme's resamples."""

    @property
    def link(self) -> Link:
        return IDENTITY

    @property
    def likelihood(self) -> Likelihood | None:
        return None

    @property
    def first_stage(self) -> "FirstStage[Fit] | None":
        return None

    @property
    def quantile(self) -> float | None:
        """This is None for a model of the mean."""
        return None

    @property
    def extras(self) -> Floats:
        """These are its parameters other than the coefficients, which the design names."""
        return np.empty(0)

    def extra(self, index: int) -> Extra:
        raise IndexError(index)

    @property
    def reference(self) -> Floats:
        """Predictions are relative to this row of X."""
        return np.zeros(len(self.coefficients))

    @property
    def takes_negative_weights(self) -> bool:
        """A survey's replicates may have a few. A fit that cannot take them counts them as 0."""
        return False

    @property
    def is_tied(self) -> bool:
        """Ties in the response can make the estimate move in steps."""
        return False

    @property
    def linear_predictor(self) -> Floats:
        """It includes the offset."""
        return self.fitted

    @property
    def sigma(self) -> float:
        """This is the root of the dispersion, which scales the classical errors."""
        return float(np.sqrt(self.residuals @ self.residuals / self.df_residual))

    @property
    def classical_df(self) -> float:
        """A classical t statistic has infinite degrees of freedom where the model fixes the dispersion."""
        return self.df_residual

    def classical_error(self, loadings: Floats) -> float:
        return float(self.sigma * np.hypot.reduce(loadings, initial=0.0))

    def predict(self, train: Bools, test: Bools) -> Floats:
        """Give the linear predictor of the rows `test` from a fit to `train`, or NaN where that has none."""
        changes = self.changes_on(self.sample.take(np.flatnonzero(train)), self.sample.x[test])
        return self.linear_predictor[test] + changes

    def predictions_under(self, weights: Floats) -> Floats:
        """Give all the rows' linear predictors, from a refit under every row of `weights`."""
        sample, changes = self.sample, []
        for drawn in weights:
            rows = np.flatnonzero(drawn)
            changes.append(
                self.changes_on(sample.redrawn(Drawn(rows, drawn[rows], sample.y[rows])), sample.x)
            )
        return self.linear_predictor + np.array(changes)
