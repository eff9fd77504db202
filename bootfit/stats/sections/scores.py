"""How well predictions do, as sums that add up over folds and resamples."""

from abc import ABC, abstractmethod

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import DevianceScore, LinearScore, LogisticScore, Score
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.ranks import count_ranked_pairs
from bootfit.stats.study import Study

_TIE = 1e-10


class Scorer(ABC):
    """Each of its two measures is a ratio of sums."""

    def __init__(self, study: Study) -> None:
        self.fit, self.sample, self.link = study.fit, study.fit.sample, study.estimator.link
        self.intercept, self.weights = study.design.intercept, np.square(self.sample.root_weights)

    def sums(self, predictions: Floats) -> Floats:
        """Two numerators, then their denominators. Predictions are linear, and NaN for a row not scored."""
        rows = np.flatnonzero(~np.isnan(predictions))
        return (
            self._sums(predictions[rows], rows, self.weights[None, rows])[0, :] if len(rows) else np.zeros(4)
        )

    def optimism(self, predictions: Floats, counts: Floats) -> Floats:
        """The measures on the data, less those on the resample with these `counts`."""
        if np.isnan(predictions).any():
            return np.full(2, np.nan)
        on_data, on_resample = measures(
            self._sums(predictions, slice(None), np.array([self.weights, self.weights * counts]))
        )
        return np.asarray(on_data - on_resample)

    @abstractmethod
    def _sums(self, predictions: Floats, rows: Ints | slice, weights: Floats) -> Floats:
        """For each row of `weights`."""

    @abstractmethod
    def score(self, measures: Floats) -> Score: ...


class SquaredError(Scorer):
    """The squared error, over the weight and over the variation of the scored rows."""

    def _sums(self, predictions: Floats, rows: Ints | slice, weights: Floats) -> Floats:
        y = self.sample.y[rows]
        error, varying = (
            weights @ self.fit.deviances(predictions, y),
            y if self.sample.offset is None else y - self.sample.offset[rows],
        )
        total = weights.sum(axis=1)
        centres = (weights @ varying / total * self.intercept)[:, None]
        return np.column_stack([error, error, total, np.vecdot(weights, np.square(varying - centres))])

    def score(self, measures: Floats) -> LinearScore:
        return LinearScore(rmse=np.sqrt(measures[0]), r_squared=1 - measures[1])


class Discrimination(Scorer):
    """The share of pairs of trials, with and without the event, that are ranked rightly; Brier's score."""

    def _sums(self, predictions: Floats, rows: Ints | slice, weights: Floats) -> Floats:
        y, pairs = np.array(self.sample.y[rows]), np.zeros((len(weights), 2))
        count_ranked_pairs(
            np.argsort(predictions), predictions, y, np.ascontiguousarray(weights), _TIE, pairs
        )
        brier = weights @ (np.square(y - self.link.mean(predictions)) + y * (1 - y))
        return np.column_stack([pairs[:, 0], brier, pairs[:, 1], weights.sum(axis=1)])

    def score(self, measures: Floats) -> LogisticScore:
        return LogisticScore(auc=measures[0], brier=measures[1])


class MeanDeviance(Scorer):
    """The model's own deviance, and the squared error of the means."""

    def _sums(self, predictions: Floats, rows: Ints | slice, weights: Floats) -> Floats:
        y, total = self.sample.y[rows], weights.sum(axis=1)
        squared_error = weights @ np.square(y - self.link.mean(predictions))
        return np.column_stack([weights @ self.fit.deviances(predictions, y), squared_error, total, total])

    def score(self, measures: Floats) -> DevianceScore:
        return DevianceScore(deviance=measures[0], rmse=np.sqrt(measures[1]))


def scorer_for(study: Study) -> Scorer:
    if study.offers(Capability.ADDITIVE_ERRORS):
        return SquaredError(study)
    return Discrimination(study) if study.offers(Capability.BINARY) else MeanDeviance(study)


def measures(sums: Floats) -> Floats:
    return sums[..., :2] / sums[..., 2:]
