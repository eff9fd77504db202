"""R's `survival::clogit`: the exact likelihood, given each set's number of events (Chamberlain, 1980)."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.results import FitStatistics, Vocabulary
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.gradients import set_gradients
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.responses import check_events
from bootfit.stats.models.links import LOG
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.scored.fit import ScoredFit
from bootfit.stats.models.scored.objective import OfPredictors

_ODDS = replace(LOG, ratio="odds_ratio")
_MOST_WAYS = 500
"""The mean over the rows of their set's events. The work grows with that, and the bias that it removes
falls.
"""


class ConditionalLikelihood(OfPredictors):
    @cached
    def rows(self) -> Ints:
        return np.argsort(self.sample.absorbed[0], kind="stable")

    @property
    def cost(self) -> float:
        return super().cost + float(np.diff(self._bounds) @ (15 + 3 * self._counts))

    def gradients(self, predictors: Floats, others: Floats, weights: Floats) -> Floats:
        self._evaluate(predictors, weights)
        return others

    def log_likelihood(self, parameters: Floats, weights: Floats) -> Floats:
        return self._evaluate(self.predictors(parameters), weights)

    def statistics(self, estimate: Floats, weights: Floats) -> FitStatistics:
        return self.figures(estimate, weights, self._counts.sum())

    def _evaluate(self, predictors: Floats, weights: Floats) -> Floats:
        table = np.empty((np.diff(self._bounds).max() + 1, int(self._counts.max()) + 1))
        return set_gradients(predictors, weights, self.sample.y[self.rows], self._bounds, table)

    @cached
    def _bounds(self) -> Ints:
        return np.append(
            np.flatnonzero(np.diff(self.sample.absorbed[0][self.rows], prepend=-1)), len(self.rows)
        )

    @cached
    def _counts(self) -> Floats:
        return np.add.reduceat(self.sample.y[self.rows], self._bounds[:-1])


def _fit(sample: Sample, design: Design, _spec: Spec) -> Fit:
    check_events(sample, design)
    label, codes = next(iter(design.absorbed)), sample.absorbed[0]
    if _alike(design).all():
        cause = (
            f"{design.response_name} never differs within a set of {label}, so there is nothing to compare."
        )
        raise FitError(cause, hint="A set needs both an event and a row without one.")
    events = np.bincount(codes, sample.y)
    if events[codes].mean() > _MOST_WAYS or events.max() > 4 * _MOST_WAYS:
        cause = f"The sets of {label} have too many events for the exact likelihood."
        raise FitError(cause, hint=f"Sets this large bias nothing, so write + factor({label}).")
    return ScoredFit.of(ConditionalLikelihood, _ODDS, sample, True, design.names)


def _alike(design: Design) -> Bools:
    """The rows of the sets that have only one outcome."""
    codes = next(iter(design.absorbed.values())).codes
    events = np.bincount(codes, design.response != 0)
    return np.asarray(
        ((events == 0) | (events == np.bincount(codes)))[codes] & np.isin(design.response, (0, 1)).all()
    )


CONDITIONAL_LOGIT = Estimator(
    fit=_fit,
    link=_ODDS,
    offers=frozenset(
        {Capability.SMOOTH, Capability.ABSORPTION, Capability.CONDITIONAL, Capability.WHOLE_GROUPS}
    ),
    vocabulary=Vocabulary(
        model="conditional logistic",
        fitted_by="exact conditional likelihood",
        mean="odds ratio",
        linear_predictor="the log odds",
    ),
    empty_groups=_alike,
)
