"""R's `survival::coxph`, with Efron's rule for ties (Cox, 1972; Efron, 1977)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import cast

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.contract.results import FitStatistics, Note, Vocabulary
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, SeparationError
from bootfit.formula import Design
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.gradients import RiskSets, cox_gradients, find_hazards
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import LOG
from bootfit.stats.models.outcomes import Curve, Outcome, Refitted
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.scored.fit import ScoredFit
from bootfit.stats.models.scored.objective import OfPredictors

HAZARD = replace(LOG, ratio="hazard_ratio")
_DRIFTS = 0.02
_SAME_TIME = 1.5e-8
"""Times that differ by this share of the mean are tied, as in R."""
_WIDEST, _NODES_A_UNIT = 20.0, 6
"""For the restricted mean, which is a smooth function of the log hazard ratio, and so is interpolated."""


class PartialLikelihood(OfPredictors):
    @cached
    def strata(self) -> Ints:
        return (
            renumbered(self.sample.absorbed[0])
            if self.sample.absorbed
            else np.zeros(len(self.sample.y), np.int64)
        )

    @cached
    def rows(self) -> Ints:
        return np.argsort(self._keys[:, 1], kind="stable")

    @cached
    def slots(self) -> tuple[Ints, Floats]:
        """Give each slot's stratum and time."""
        strata, ranks = np.divmod(self._slot_keys, len(self._times[0]) + 1)
        return strata, np.append(0, self._times[0])[ranks]

    def gradients(self, predictors: Floats, others: Floats, weights: Floats) -> Floats:
        cox_gradients(
            predictors,
            weights,
            self._events,
            self._sets,
            np.empty(len(self.rows)),
            np.empty((2, len(self._slot_keys))),
        )
        return others

    def hazards(self, predictors: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Give the cumulative hazards by slot, and the log likelihoods."""
        hazards, logs = np.empty((len(weights), 2, len(self._slot_keys))), np.zeros((len(weights), 1))
        for risks, own, hazard, log in zip(weights * np.exp(predictors), weights, hazards, logs, strict=True):
            find_hazards(risks, own, self._sets, np.empty(len(risks)), hazard, log)
        return hazards[:, 0], np.vecdot(weights * self._events, predictors) - logs[:, 0]

    def log_likelihood(self, parameters: Floats, weights: Floats) -> Floats:
        return self.hazards(self.predictors(parameters), weights)[1]

    def statistics(self, estimate: Floats, weights: Floats) -> FitStatistics:
        events = self._events.sum()
        return self.figures(estimate, weights, events).model_copy(update={"events": events})

    def trends(self, estimate: Floats) -> Floats:
        """Give each event's Schoenfeld residuals on `columns`, times its centred rank in time."""
        sets, weights, count = self._sets, self.sample.row_weights[self.rows], len(self._slot_keys)
        risks, slots = weights * np.exp(self.predictors(estimate[None])[0]), sets.leaves[sets.died]

        def at_risk(values: Floats) -> Floats:
            changes = np.bincount(sets.leaves, values, count) - np.bincount(sets.enters, values, count)
            return np.asarray(np.cumsum(changes[::-1])[::-1][slots], float)

        residuals = [column[sets.died] - at_risk(risks * column) / at_risk(risks) for column in self._ordered]
        ranks = np.searchsorted(np.sort(times := self.slots[1][slots]), times)
        return np.asarray(
            residuals * weights[sets.died] * (ranks - np.average(ranks, weights=weights[sets.died]))
        )

    @cached
    def _events(self) -> Floats:
        return self.sample.y[self.rows]

    @cached
    def _times(self) -> tuple[Floats, Ints]:
        """Give the distinct times, and the ranks of the rows' starts and stops among them."""
        times, ranks = np.unique(self.sample.more[0], return_inverse=True)
        is_new = np.append(True, np.diff(times) > _SAME_TIME * np.abs(times[np.isfinite(times)]).mean())
        return times[is_new], np.cumsum(is_new)[ranks]

    @cached
    def _keys(self) -> Ints:
        return self.strata[:, None] * (len(self._times[0]) + 1) + self._times[1]

    @cached
    def _slot_keys(self) -> Ints:
        starts = np.arange(self.strata.max() + 1) * (len(self._times[0]) + 1)
        return np.union1d(starts, self._keys[self.sample.y == 1, 1])

    @cached
    def _sets(self) -> RiskSets:
        keys, slots, died = self._keys[self.rows], self._slot_keys, np.flatnonzero(self._events)
        enters, leaves = (np.searchsorted(slots, column, "right") - 1 for column in keys.T)
        return RiskSets(
            enters,
            leaves,
            late=np.flatnonzero(slots[enters] % (len(self._times[0]) + 1)),
            goes_on=np.append(np.diff(self.strata[self.rows]) == 0, 0.0),
            firsts=np.searchsorted(keys[:, 1], slots),
            died=died,
            bounds=np.searchsorted(leaves[died], np.arange(len(slots) + 1)),
        )


def _fit(sample: Sample, design: Design, _spec: Spec) -> Fit:
    assert design.spans is not None
    if not sample.y.any():
        raise FitError(
            "No row that is used has an event.", hint="An event is TRUE, or 1 of 0 and 1, or 2 of 1 and 2."
        )
    for label, variable in design.variables.items():
        empty = np.setdiff1d(variable.data, variable.data[sample.y == 1]) if variable.coded else ()
        if len(empty) and label in design.factors:
            named = " or ".join(variable.levels[code] for code in empty)
            cause = (
                f"There are no events where {label} is {named:.300}, so its hazard ratio has no finite log."
            )
            raise SeparationError(cause, hint="Merge levels, or leave those rows out with subset.")
    return ScoredFit.of(PartialLikelihood, HAZARD, replace(sample, more=(design.spans,)), True, design.names)


def _notes(fit: Fit, design: Design) -> Iterator[Note]:
    """Whether an effect drifts with time (Grambsch and Therneau, 1994)."""
    scored = cast(ScoredFit, fit)
    trends = fit.transform[fit.kept] @ cast(PartialLikelihood, scored.objective).trends(scored.maximum)
    p_values = 2 * ndtr(-np.abs(trends.sum(axis=1)) / np.linalg.norm(trends, axis=1)) * len(trends)
    if names := [design.names[column] for column in fit.kept[p_values < _DRIFTS]]:
        message = (
            f"The hazard ratio of {', '.join(names):.200} changes with time, so it is only an average, and "
            "survival from this model may be biased. If it is only adjusted for, put it in strata(), "
            "grouped by cut() if it is a number. If it is the treatment, compare rmst() in derived."
        )
        yield Note(code="hazards_not_proportional", message=message)
    assert design.spans is not None
    if np.isfinite(design.spans[0, 0]) and design.cluster is None:
        message = "Each row is resampled alone. If a person has several, set cluster to the column of people."
        yield Note(code="rows_as_people", message=message)


def _outcomes(fit: Fit, design: Design, time: float | None, integrated: bool) -> list[Outcome]:
    assert design.spans is not None
    assert time is not None
    cox = cast(PartialLikelihood, cast(ScoredFit, fit).objective)
    ends = np.zeros(cox.strata.max() + 1)
    np.maximum.at(ends, cox.strata, design.spans[:, 1])
    if time > ends.min():
        cause = f"No row {'of some stratum ' * (len(ends) > 1)}is followed to the time {time:g}."
        raise FitError(cause, hint=f"Choose a time up to {ends.min():g}.")
    curve = partial(_restricted_mean if integrated else _survival, fit, cox, time)
    return [Outcome(curve, (0.0, time if integrated else 1.0), time=time)]


def _baseline(fit: Fit, cox: PartialLikelihood, refitted: Refitted) -> tuple[Floats, Floats]:
    """Give the cumulative hazards at each replicate's mean linear predictor, and those means."""
    sample = fit.sample
    predictors = refitted.coefficients @ sample.x.T + (0.0 if sample.offset is None else sample.offset)
    means = predictors.mean(axis=1, keepdims=True)
    weights = np.maximum(refitted.multipliers * sample.row_weights, 0).take(cox.rows, axis=1)
    return cox.hazards((predictors - means).take(cox.rows, axis=1), weights)[0], means


def _survival(fit: Fit, cox: PartialLikelihood, time: float, refitted: Refitted) -> Curve:
    (hazards, means), (strata, times) = _baseline(fit, cox, refitted), cox.slots
    lasts = np.searchsorted(strata, np.arange(strata[-1] + 1)) + np.bincount(strata[times <= time]) - 1
    by_stratum = hazards[:, lasts]
    return lambda predictors, rows: np.exp(-by_stratum[:, cox.strata[rows]] * np.exp(predictors - means))


def _restricted_mean(fit: Fit, cox: PartialLikelihood, time: float, refitted: Refitted) -> Curve:
    """Each stratum's area is found at Chebyshev's points, over a range that the rows' predictors have."""
    (hazards, means), (strata, times) = _baseline(fit, cox, refitted), cox.slots
    within = np.flatnonzero(times <= time)
    starts = np.flatnonzero(np.diff(strata[within], prepend=-1))
    ends = np.append(times[within][1:], time)
    ends[starts[1:] - 1] = time
    widths, hazards = ends - times[within], hazards[:, within]

    @cache
    def series(half: float) -> Floats:
        nodes = chebyshev.chebpts1(int(12 + _NODES_A_UNIT * half))
        areas = [
            np.add.reduceat(np.exp(-hazards * np.exp(half * node)) * widths, starts, axis=1) for node in nodes
        ]
        return np.asarray(np.tensordot(np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1)), areas, 1))

    def curve(predictors: Floats, rows: Ints) -> Floats:
        logs = np.clip(predictors - means, -_WIDEST, _WIDEST)
        half = 4 * np.ceil(np.nanmax(np.abs(logs), initial=1) / 4)
        own = series(half)[:, :, cox.strata[rows] if len(starts) > 1 else slice(None)]
        return np.asarray(chebyshev.chebval(logs / half, own, tensor=False))

    return curve


ESTIMATOR = Estimator(
    fit=_fit,
    link=HAZARD,
    offers=frozenset(
        {Capability.SMOOTH, Capability.CENSORING, Capability.ABSORPTION, Capability.CONDITIONAL}
    ),
    vocabulary=Vocabulary(
        model="Cox",
        fitted_by="partial likelihood, with Efron's rule for ties",
        mean="hazard ratio",
        linear_predictor="the log hazard",
        residual="martingale residual",
    ),
    outcomes=_outcomes,
    notes=_notes,
)
