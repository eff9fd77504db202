"""How well predictions do, as sums that add up over folds and resamples."""

from abc import ABC, abstractmethod

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.results import DevianceScore, LinearScore, LogisticScore, Score
from bootfit.stats.capabilities import Capability
from bootfit.stats.study import Study

_TIE = 1e-10


class Scorer(ABC):
    """Each of its two measures is a ratio of sums."""

    def __init__(self, study: Study) -> None:
        self.fit, self.sample, self.link = study.fit, study.fit.sample, study.estimator.link
        self.intercept, self.weights = study.design.intercept, np.square(self.sample.root_weights)

    def sums(self, predictions: Floats, counts: Floats | float = 1.0) -> Floats:
        """Two numerators, then their denominators. Predictions are linear, and NaN for a row not scored."""
        known = ~np.isnan(predictions)
        weights = (self.weights * counts)[known]
        return self._sums(predictions[known], np.flatnonzero(known), weights) if known.any() else np.zeros(4)

    @abstractmethod
    def _sums(self, predictions: Floats, rows: Ints, weights: Floats) -> Floats: ...

    @abstractmethod
    def score(self, measures: Floats) -> Score: ...


class SquaredError(Scorer):
    """The squared error, over the weight and over the variation of the scored rows."""

    def _sums(self, predictions: Floats, rows: Ints, weights: Floats) -> Floats:
        y = self.sample.y[rows]
        error, varying = (
            weights @ self.fit.deviances(predictions, y),
            y if self.sample.offset is None else y - self.sample.offset[rows],
        )
        centre = np.average(varying, weights=weights) if self.intercept else 0
        return np.array([error, error, weights.sum(), weights @ np.square(varying - centre)])

    def score(self, measures: Floats) -> LinearScore:
        return LinearScore(rmse=np.sqrt(measures[0]), r_squared=1 - measures[1])


class Discrimination(Scorer):
    """The share of pairs of trials, with and without the event, that are ranked rightly; Brier's score."""

    def _sums(self, predictions: Floats, rows: Ints, weights: Floats) -> Floats:
        y, order = self.sample.y[rows], np.argsort(predictions)
        ranks = np.cumsum(np.diff(predictions[order], prepend=-np.inf) > _TIE)
        events, others = (np.bincount(ranks, (weights * each)[order]) for each in (y, 1 - y))
        concordant = events @ (np.cumsum(others) - others / 2)
        return np.array(
            [
                concordant,
                weights @ (np.square(y - self.link.mean(predictions)) + y * (1 - y)),
                events.sum() * others.sum(),
                weights.sum(),
            ]
        )

    def score(self, measures: Floats) -> LogisticScore:
        return LogisticScore(auc=measures[0], brier=measures[1])


class MeanDeviance(Scorer):
    """The model's own deviance, and the squared error of the means."""

    def _sums(self, predictions: Floats, rows: Ints, weights: Floats) -> Floats:
        y, total = self.sample.y[rows], weights.sum()
        squared_error = weights @ np.square(y - self.link.mean(predictions))
        return np.array([weights @ self.fit.deviances(predictions, y), squared_error, total, total])

    def score(self, measures: Floats) -> DevianceScore:
        return DevianceScore(deviance=measures[0], rmse=np.sqrt(measures[1]))


def scorer_for(study: Study) -> Scorer:
    if study.offers(Capability.ADDITIVE_ERRORS):
        return SquaredError(study)
    return Discrimination(study) if study.offers(Capability.BINARY) else MeanDeviance(study)


def measures(sums: Floats) -> Floats:
    return sums[..., :2] / sums[..., 2:]
