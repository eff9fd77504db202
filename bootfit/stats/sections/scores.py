"""How well predictions do, as sums that add up over folds and resamples."""

from abc import ABC, abstractmethod

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import DevianceScore, LinearScore, LogisticScore, Score
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.ranks import ranked_pairs
from bootfit.stats.study import Study

MEASURES = 3
_TIE, _SETTLED, _MOST_STEPS = 1e-10, 1e-4, 30


class Scorer(ABC):
    """Each of its measures is a ratio of sums. The last is the calibration slope."""

    def __init__(self, study: Study) -> None:
        self.fit, self.sample, self.link = study.fit, study.fit.sample, study.estimator.link
        self.intercept, self.weights = study.design.intercept, np.square(self.sample.root_weights)

    def sums(self, predictions: Floats) -> Floats:
        """The numerators, then their denominators. Predictions are linear, and NaN for a row not scored."""
        rows = np.flatnonzero(~np.isnan(predictions))
        if not len(rows):
            return np.zeros(2 * MEASURES)
        sums, (slope,) = (
            self._sums(predictions[rows], rows, self.weights[None, rows])[0],
            self.slopes(predictions[None, rows], rows),
        )
        return np.array([*sums[:2], slope, *sums[2:], 1.0])

    def optimism(self, predictions: Floats, counts: Floats) -> Floats:
        """For each resample: its fit's measures on the data less those on itself, then its losses' ratios."""
        found, known = np.full((len(counts), 2 * MEASURES - 1), np.nan), ~np.isnan(predictions).any(axis=1)
        for k in np.flatnonzero(known):
            weights = np.array([self.weights, self.weights * counts[k]])
            on_data, on_resample = measures(self._sums(predictions[k], slice(None), weights))
            found[k, :2], found[k, MEASURES:] = (
                on_data - on_resample,
                self.losses(on_data) / self.losses(on_resample),
            )
        found[known, 2] = self.slopes(predictions[known], slice(None)) - 1
        return found

    def losses(self, measures: Floats) -> Floats:
        """The first two measures, such that 0 is perfect. It is its own inverse."""
        return measures

    def slopes(self, predictions: Floats, rows: Ints | slice) -> Floats:
        """Those of the model's regression on each row of `predictions` (Cox, 1958), by Newton's method."""
        y, weights = self.sample.y[rows], self.weights[rows]
        offset = 0.0 if self.sample.offset is None else self.sample.offset[rows]
        x = predictions - offset
        if self.fit.rank <= self.intercept:
            return np.full(len(x), np.nan)
        centres = (x @ weights / weights.sum() * self.intercept)[:, None]
        spreads = np.sqrt(np.square(x - centres) @ weights / weights.sum())
        x = (x - centres) / np.where(spreads > _TIE * np.abs(centres[:, 0]), spreads, np.nan)[:, None]
        start = np.average(self.fit.linear_predictor[rows] - offset, weights=weights) * self.intercept
        levels, slopes, steps = np.full(len(x), start), np.zeros(len(x)), np.zeros((2, len(x)))
        for _ in range(_MOST_STEPS):
            gradients, curvatures = self._derivatives(offset + levels[:, None] + slopes[:, None] * x, y)
            steps = _newton_step(x, gradients * weights, curvatures * weights, self.intercept)
            if self.fit.likelihood:
                steps /= np.maximum(np.abs(steps).max(axis=0), 1)
            levels, slopes = levels + steps[0], slopes + steps[1]
            if not (np.abs(steps[1]) > _SETTLED * np.abs(slopes)).any():
                break
        return np.where(np.abs(steps[1]) <= _SETTLED * np.abs(slopes), slopes / spreads, np.nan)

    def _derivatives(self, predictors: Floats, y: Floats) -> tuple[Floats, Floats]:
        if likelihood := self.fit.likelihood:
            return likelihood.family.rows(predictors, y, likelihood.shape)
        return y - predictors, np.ones(predictors.shape)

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
        return LinearScore(
            rmse=np.sqrt(measures[0]), r_squared=1 - measures[1], calibration_slope=measures[2]
        )


class Discrimination(Scorer):
    """The share of pairs of trials, with and without the event, that are ranked rightly; Brier's score."""

    def _sums(self, predictions: Floats, rows: Ints | slice, weights: Floats) -> Floats:
        y = self.sample.y[rows]
        pairs = ranked_pairs(predictions, y, np.ones(len(y)), np.arange(len(y)), _TIE)(weights)
        brier = weights @ (np.square(y - self.link.mean(predictions)) + y * (1 - y))
        return np.column_stack([pairs[:, 0], brier, pairs[:, 1], weights.sum(axis=1)])

    def losses(self, measures: Floats) -> Floats:
        return np.array([1 - measures[0], measures[1]])

    def score(self, measures: Floats) -> LogisticScore:
        return LogisticScore(auc=measures[0], brier=measures[1], calibration_slope=measures[2])


class MeanDeviance(Scorer):
    """The model's own deviance, and the squared error of the means."""

    def _sums(self, predictions: Floats, rows: Ints | slice, weights: Floats) -> Floats:
        y, total = self.sample.y[rows], weights.sum(axis=1)
        squared_error = weights @ np.square(y - self.link.mean(predictions))
        return np.column_stack([weights @ self.fit.deviances(predictions, y), squared_error, total, total])

    def score(self, measures: Floats) -> DevianceScore:
        return DevianceScore(deviance=measures[0], rmse=np.sqrt(measures[1]), calibration_slope=measures[2])


def scorer_for(study: Study) -> Scorer:
    if study.offers(Capability.ADDITIVE_ERRORS):
        return SquaredError(study)
    return Discrimination(study) if study.offers(Capability.BINARY) else MeanDeviance(study)


def measures(sums: Floats) -> Floats:
    numerators, denominators = np.split(sums, 2, axis=-1)
    return numerators / denominators


def _newton_step(x: Floats, gradients: Floats, curvatures: Floats, intercept: bool) -> Floats:
    """For the intercept and the slope of each row of `x`."""
    total = curvatures.sum(axis=1)
    centres = np.vecdot(curvatures, x) / total * intercept
    x = x - centres[:, None]
    slopes = np.vecdot(gradients, x) / np.vecdot(curvatures * x, x)
    return np.array([gradients.sum(axis=1) / total * intercept - centres * slopes, slopes])
