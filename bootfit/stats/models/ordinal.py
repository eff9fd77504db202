"""R's `MASS::polr`: the log odds of a level or less are its threshold less xβ (McCullagh, 1980)."""

from functools import partial

import numpy as np
from scipy.special import log_expit, logit

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.contract.results import FitStatistics, Vocabulary
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.gradients import ordinal_gradients
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import LOGIT
from bootfit.stats.models.outcomes import Curve, Outcome, Refitted
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.scored.fit import ScoredFit
from bootfit.stats.models.scored.objective import OfPredictors


class ProportionalOdds(OfPredictors):
    """Where a resample lacks a level, the thresholds on its two sides are one."""

    @cached
    def rows(self) -> Ints:
        return np.argsort(self.sample.y, kind="stable")

    @cached
    def start(self) -> Floats:
        shares = np.cumsum(self.prepared(self.sample.row_weights[None, self.rows])[0, len(self.rows) :])
        return np.append(np.zeros(len(self.columns)), logit(shares[:-1] / shares[-1]))

    def prepared(self, weights: Floats) -> Floats:
        """The levels' weights follow the rows'."""
        return np.hstack([weights, np.add.reduceat(weights, self._bounds[:-1], axis=1)])

    def gradients(self, predictors: Floats, others: Floats, weights: Floats) -> Floats:
        """A level's chance is F(upper) · (1 − F(lower)) · (1 − exp(lower − upper)), for the logistic F."""
        cuts, owners = self._cuts(others, weights)
        totals, scores = weights[:, len(self.rows) :], np.zeros(cuts.shape)
        gaps = np.diff(cuts)
        pushes = np.where(totals > 0, totals / np.expm1(np.where(gaps > 0, gaps, np.nan)), 0.0)
        lows = np.empty(predictors.shape)
        ordinal_gradients(predictors, weights, self._bounds, np.exp(-cuts), lows)
        below, moved = (np.add.reduceat(values, self._bounds[:-1], axis=1) for values in (lows, predictors))
        scores[:, :-1] -= below + pushes
        scores[:, 1:] += below - moved + pushes
        found = np.zeros(cuts.shape)
        np.add.at(found, (np.arange(len(cuts))[:, None], owners), scores)
        return found[:, 1:-1]

    def log_likelihood(self, parameters: Floats, weights: Floats) -> Floats:
        predictors, levels = self.predictors(parameters), renumbered(self.sample.y[self.rows].astype(int))
        cuts = self._cuts(parameters[:, len(self.columns) :], weights)[0]
        lower, upper = cuts[:, levels], cuts[:, levels + 1]
        logs = (
            log_expit(upper - predictors) + log_expit(predictors - lower) + np.log(-np.expm1(lower - upper))
        )
        return np.asarray(np.vecdot(weights[:, : len(levels)], logs))

    def estimates(self, parameters: Floats, weights: Floats) -> Floats:
        slopes, others = np.hsplit(parameters, [len(self.columns)])
        shift = slopes @ self.centre + self.mean_offset
        return np.hstack([slopes, self._cuts(others, weights)[0][:, 1:-1] + shift[:, None]])

    def statistics(self, estimate: Floats, weights: Floats) -> FitStatistics:
        """With an offset the start is not the best fit without terms, so there is no test."""
        found = self.figures(estimate, weights, self.sample.row_weights.sum())
        test = {} if self.sample.offset is None else {"statistic": None, "p_value": None}
        return found.model_copy(update={"deviance": -2 * (found.log_lik or 0), **test})

    @cached
    def _bounds(self) -> Ints:
        """A level's rows lie between two of these. A refit may lack a level."""
        return np.append(np.unique(self.sample.y[self.rows], return_index=True)[1], len(self.rows))

    def _cuts(self, thresholds: Floats, weights: Floats) -> tuple[Floats, Ints]:
        """Give the thresholds between −∞ and ∞, and which of those each one is."""
        count = len(self._bounds) - 1
        tops = np.where(weights[:, len(self.rows) :] > 0, np.arange(1, count + 1), 0)
        owners = np.maximum.accumulate(np.pad(tops, ((0, 0), (1, 0))), axis=1)
        owners[owners == owners[:, -1:]] = count
        padded = np.pad(thresholds, ((0, 0), (1, 1)), constant_values=((0, 0), (-np.inf, np.inf)))
        return np.take_along_axis(padded, owners, axis=1), owners


def _fit(sample: Sample, design: Design, _spec: Spec) -> Fit:
    if len(sample.y) <= len(design.names) + len(design.levels):
        cause = f"{len(sample.y):,} rows are too few for the terms and {len(design.levels)} levels."
        raise FitError(cause, hint="Merge levels with cut(), or use another model.")
    return ScoredFit.of(ProportionalOdds, LOGIT, sample, True, design.names)


def _outcomes(_fit: Fit, design: Design, _time: float | None, _integrated: bool) -> list[Outcome]:
    return [Outcome(partial(_chance, place), (0.0, 1.0), level) for place, level in enumerate(design.levels)]


def _chance(place: int, refitted: Refitted) -> Curve:
    cuts = np.pad(refitted.extras, ((0, 0), (1, 1)), constant_values=((0, 0), (-np.inf, np.inf)))
    lower, upper = cuts[:, [place]], cuts[:, [place + 1]]
    return lambda predictors, _: LOGIT.mean(upper - predictors) - LOGIT.mean(lower - predictors)


ESTIMATOR = Estimator(
    fit=_fit,
    link=LOGIT,
    offers=frozenset({Capability.SMOOTH}),
    vocabulary=Vocabulary(
        model="ordinal",
        fitted_by="maximum likelihood, with proportional odds",
        mean="probability",
        linear_predictor="the log odds of a higher level",
    ),
    outcomes=_outcomes,
)
