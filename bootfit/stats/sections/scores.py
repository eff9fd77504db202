"""How well predictions do, as sums that add up over folds and resamples."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit

from bootfit.arrays import Floats, Ints
from bootfit.results import LinearScore, LogisticScore, Score
from bootfit.stats.models.sample import Sample

_TIE = 1e-10


class Scorer(ABC):
    """Each of its two measures is a ratio of sums."""

    def __init__(self, sample: Sample, intercept: bool) -> None:
        self.sample, self.intercept, self.weights = sample, intercept, np.square(sample.root_weights)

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
            weights @ np.square(y - predictions),
            y if self.sample.offset is None else y - self.sample.offset[rows],
        )
        centre = np.average(varying, weights=weights) if self.intercept else 0
        return np.array([error, error, weights.sum(), weights @ np.square(varying - centre)])

    def score(self, measures: Floats) -> LinearScore:
        return LinearScore(rmse=np.sqrt(measures[0]), r_squared=1 - measures[1])


class Discrimination(Scorer):
    """The share of pairs with and without the event that are ranked rightly, and Brier's score."""

    def _sums(self, predictions: Floats, rows: Ints, weights: Floats) -> Floats:
        y, order = self.sample.y[rows], np.argsort(predictions)
        ranks = np.cumsum(np.diff(predictions[order], prepend=-np.inf) > _TIE)
        events, others = (np.bincount(ranks, (weights * each)[order]) for each in (y, 1 - y))
        concordant = events @ (np.cumsum(others) - others / 2)
        return np.array(
            [
                concordant,
                weights @ np.square(y - expit(predictions)),
                events.sum() * others.sum(),
                weights.sum(),
            ]
        )

    def score(self, measures: Floats) -> LogisticScore:
        return LogisticScore(auc=measures[0], brier=measures[1])


def measures(sums: Floats) -> Floats:
    return sums[..., :2] / sums[..., 2:]
