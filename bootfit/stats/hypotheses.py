"""The result of each test."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.results import Note, TestResult
from bootfit.spec import Alternative
from bootfit.stats import nulls
from bootfit.stats.adjustment import jackknife_adjustments
from bootfit.stats.draws import Chunks
from bootfit.stats.evidence import Evidence
from bootfit.stats.inference import VALUES, WALD, Inference, PlannedTest
from bootfit.stats.intervals.method import Unavailable
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.stages import REPLICATES
from bootfit.stats.study import Study

_SINGULAR = "its robust covariance is singular, as with more hypotheses than clusters can test"


@dataclass(frozen=True)
class Outcome:
    statistic: float = np.nan
    p_value: float = np.nan
    p_value_is_bound: bool = False
    draws: int = 0
    exact: bool = False


def conclude(inference: Inference, chunks: Chunks, planned: PlannedTest) -> tuple[TestResult, list[Note]]:
    study, test, outcome, notes = inference.study, planned.test, Outcome(), []
    try:
        if not study.inferable[planned.hypothesis.indices].all():
            raise Unavailable("it rests on one row or cluster, whose own noise cannot be seen")
        if any(map(study.shows_no_noise, planned.hypothesis.indices)):
            raise Unavailable("the rows that decide it show no noise to measure it against")
        if test.method == "score" and isinstance(study.fit, LogisticFit):
            outcome = _score(study.fit, planned)
        else:
            outcome = _wald(inference, chunks, planned)
        if np.isnan(outcome.statistic):
            raise Unavailable("the fit that obeys it leaves some outcomes certain")
    except Unavailable as reason:
        notes = [Note(code="no_test", message=f"There is no test of {', '.join(test.hypotheses)}: {reason}.")]
    return TestResult(**test.model_dump(), **vars(outcome)), notes


def _wald(inference: Inference, chunks: Chunks, planned: PlannedTest) -> Outcome:
    study, test, hypothesis = inference.study, planned.test, planned.hypothesis
    covariance = study.scheme.covariance if study.ordered else study.robust_covariance(hypothesis.indices)
    if not np.isfinite(statistic := planned.null.observed(covariance)):
        raise Unavailable(_SINGULAR)
    if (
        test.method in ("jackknife", "studentized", "envelope", "profile", "saddlepoint", "grid")
        and len(hypothesis.indices) == 1
    ):
        method = Evidence(inference, chunks, hypothesis.indices[0]).method(test.method)
        p_value = method.p_value(hypothesis.values[0], test.alternative)
        return Outcome(
            statistic, p_value, 0 < p_value <= method.least_p_value(test.alternative), method.draws
        )
    if test.method == "envelope":
        return _joint_envelope(inference, chunks, planned, statistic)
    if test.method == "jackknife":
        return Outcome(statistic, _joint_jackknife(study, planned.null))
    if planned.source:
        drawn, exact = chunks.column(planned.stage, VALUES, 0), planned.source.exact
    else:
        stages = [each.stage for each in inference.joint]
        drawn, exact = chunks.column(REPLICATES, WALD, stages.index(planned.stage)), False
    # Wild draws are pivotal with or without strata. The others must be compared like with like.
    like = {"permutation": study.plain_covariance, "studentized": study.scheme.covariance}
    extreme = _as_extreme(
        drawn, planned.null.observed(like.get(str(test.method), covariance)), test.alternative
    )
    return Outcome(
        statistic, nulls.p_value(extreme, len(drawn), exact), not (extreme or exact), len(drawn), exact
    )


def _joint_envelope(inference: Inference, chunks: Chunks, planned: PlannedTest, statistic: float) -> Outcome:
    """Simes's (1986) combination of each hypothesis's own p-value."""
    methods = [Evidence(inference, chunks, index).method("envelope") for index in planned.hypothesis.indices]
    each = np.sort(
        [method.p_value(value) for method, value in zip(methods, planned.hypothesis.values, strict=True)]
    )
    combined = each * len(each) / np.arange(1, len(each) + 1)
    is_bound = bool(each[combined.argmin()] <= methods[0].least_p_value())
    return Outcome(statistic, combined.min(), is_bound, methods[0].draws)


def _joint_jackknife(study: Study, null: nulls.Null) -> float:
    """Wald's statistic on the jackknife's covariance, as Hotelling's T² (Pustejovsky and Tipton, 2018)."""
    # Axes that the design picks out, so that it does not matter how the hypotheses were written.
    shares = study.fit.units.spread(study.fit.units.total(np.square(null.along).sum(axis=1)))
    axes = np.linalg.eigh((null.along.T * shares) @ null.along)[1].T
    null = nulls.Null(study.fit, axes @ null.directions, axes @ null.gaps)
    adjustments = jackknife_adjustments(study.fit, study.deletion, null.directions)
    changes = np.array(
        [
            each.centred(row) / each.scale
            for each, row in zip(adjustments, study.deletion.changes(null.directions), strict=True)
        ]
    )
    statistic, count = nulls.statistics(null.gaps[None], (changes @ changes.T)[None])[0], len(changes)
    if not np.isfinite(statistic):
        raise Unavailable(_SINGULAR)
    roots = np.array([each.df for each in adjustments]) ** -0.5
    df = max(count * (count + 1) / (roots @ roots + roots.sum() ** 2), count)
    return float(special.fdtrc(count, df - count + 1, statistic * (df - count + 1) / (df * count)))


def _score(fit: LogisticFit, planned: PlannedTest) -> Outcome:
    """Rao's, at the fit that obeys the null, so that rare events do not inflate its variance."""
    restricted = fit.likelihood.restricted(planned.null.directions, planned.null.gaps)
    statistic = nulls.statistics(restricted.scores[None], restricted.information[None])[0]
    if len(restricted.scores) == 1:
        return _normal(statistic, planned.test.alternative)
    return Outcome(statistic, special.chdtrc(len(restricted.scores), statistic))


def _normal(score: float, alternative: Alternative) -> Outcome:
    tails = {"less": special.ndtr(score), "greater": special.ndtr(-score)}
    return Outcome(score, tails.get(alternative, 2 * min(tails.values())))


def _as_extreme(drawn: Floats, observed: float, alternative: Alternative) -> int:
    """A draw with no statistic counts as extreme, which errs on the safe side."""
    if alternative == "two-sided":
        drawn, observed = np.abs(drawn), abs(observed)
    sign = -1 if alternative == "less" else 1
    return len(drawn) - int((sign * (drawn - observed) < -nulls.TIE * max(abs(observed), 1)).sum())
