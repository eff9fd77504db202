"""What such a model must give. Parameters and weights have a row for every replicate."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Extra
from bootfit.stats.models.sample import Sample


@dataclass(frozen=True)
class Objective(ABC):
    sample: Sample
    columns: Floats
    """X's, turned to be uncorrelated and of variance 1. Each is stored as a row."""
    centre: Floats
    """The columns' means, which have been taken out if the model has no intercept."""
    log_scale: float
    """This is log |X′X| less the same for `columns`."""

    can_diverge = True

    @property
    @abstractmethod
    def rows(self) -> Ints:
        """It takes the weights of these rows, in this order."""

    @property
    def start(self) -> Floats:
        return np.zeros(len(self.columns))

    @property
    @abstractmethod
    def cost(self) -> float:
        """Its scores take about this many nanoseconds a replicate."""

    def prepared(self, weights: Floats) -> Floats:
        """Give what the other methods take as weights, with any sums that every step would need."""
        return weights

    @abstractmethod
    def scores(self, parameters: Floats, weights: Floats) -> Floats: ...

    def climb(self, parameters: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Give the scores, and the log likelihoods if it is not concave. Else the scores show a step's
        gain.
        """
        return self.scores(parameters, weights), np.zeros(len(weights))

    @abstractmethod
    def log_likelihood(self, parameters: Floats, weights: Floats) -> Floats: ...

    @abstractmethod
    def reach(self, parameters: Floats, steps: Floats) -> Floats:
        """Say how far steps go, on a scale on which the likelihood bends within about 1."""

    def estimates(self, parameters: Floats, weights: Floats) -> Floats:
        """Give the slopes on `columns`, and then the extras."""
        return parameters

    def restart(self, estimate: Floats) -> Floats:
        """A resample's search begins here."""
        return estimate

    def covariance(self, estimate: Floats, weights: Floats, general: Floats) -> Floats:
        """Give that of `estimates`. `general` is from the inverse of the information."""
        return general

    def extra(self, index: int, estimate: Floats, weights: Floats, error: float) -> Extra:
        return Extra(classical_error=error)

    @abstractmethod
    def residuals(self, estimate: Floats, weights: Floats) -> Floats:
        """They are in the sample's order."""

    @abstractmethod
    def statistics(self, estimate: Floats, weights: Floats) -> FitStatistics: ...


class OfPredictors(Objective):
    """Its first parameters move a linear predictor for every row."""

    @property
    def cost(self) -> float:
        return len(self.rows) * (5 + len(self.columns) / 8)

    @abstractmethod
    def gradients(self, predictors: Floats, others: Floats, weights: Floats) -> Floats:
        """Overwrite the predictors with their weighted gradients, and give the other parameters' scores."""

    def predictors(self, parameters: Floats) -> Floats:
        predictors = parameters[:, : len(self.columns)] @ self._ordered
        if self.sample.offset is not None:
            predictors += self._offset
        return np.asarray(predictors)

    def scores(self, parameters: Floats, weights: Floats) -> Floats:
        values = self.predictors(parameters)
        others = self.gradients(values, parameters[:, len(self.columns) :], weights)
        return np.hstack([values @ self._ordered.T, others])

    def reach(self, parameters: Floats, steps: Floats) -> Floats:
        slopes, others = np.hsplit(steps, [len(self.columns)])
        reach = np.abs(slopes) @ self._largest
        if (far := reach > 1).any():
            reach[far] = np.abs(slopes[far] @ self._ordered).max(axis=1)
        return np.asarray(np.maximum(reach, np.abs(others).max(axis=1, initial=0)))

    def residuals(self, estimate: Floats, weights: Floats) -> Floats:
        values, residuals = self.predictors(estimate[None]), np.empty(len(self.rows))
        self.gradients(values, estimate[None, len(self.columns) :], weights)
        residuals[self.rows] = values[0]
        return residuals / self.sample.row_weights

    def figures(self, estimate: Floats, weights: Floats, observations: float) -> FitStatistics:
        """The test is the likelihood ratio against the start."""
        log_lik, null = self.log_likelihood(np.array([estimate, self.start]), np.repeat(weights, 2, axis=0))
        ratio, count = 2 * max(log_lik - null, 0), len(estimate)
        return FitStatistics(
            statistic=ratio,
            p_value=special.chdtrc(len(self.columns), ratio),
            log_lik=log_lik,
            aic=2 * count - 2 * log_lik,
            bic=np.log(observations) * count - 2 * log_lik,
            df_residual=len(self.rows) - count,
        )

    @property
    def mean_offset(self) -> float:
        return 0.0 if self.sample.offset is None else float(self.sample.offset.mean())

    @cached
    def _offset(self) -> Floats:
        assert self.sample.offset is not None
        return self.sample.offset[self.rows] - self.mean_offset

    @cached
    def _ordered(self) -> Floats:
        return self.columns.take(self.rows, axis=1)

    @cached
    def _largest(self) -> Floats:
        return np.asarray(np.abs(self.columns).max(axis=1))
