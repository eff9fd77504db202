"""The result of each test."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.results import Note, TestResult
from bootfit.spec import Alternative
from bootfit.stats import nulls
from bootfit.stats.draws import Chunks
from bootfit.stats.evidence import Evidence
from bootfit.stats.inference import VALUES, WALD, Inference, PlannedTest
from bootfit.stats.intervals.method import Unavailable
from bootfit.stats.stages import REPLICATES


def conclude(inference: Inference, chunks: Chunks, planned: PlannedTest) -> tuple[TestResult, list[Note]]:
    study, test = inference.study, planned.test
    statistic, p_value, draws, notes = np.nan, np.nan, 0, []
    try:
        if not study.inferable[planned.hypothesis.indices].all():
            raise Unavailable("it rests on one row or cluster, whose own noise cannot be seen")
        if any(map(study.shows_no_noise, planned.hypothesis.indices)):
            raise Unavailable("the rows that decide it show no noise to measure it against")
        statistic = planned.null.observed(study.scheme.covariance)
        if not np.isfinite(statistic):
            raise Unavailable(
                "its robust covariance is singular, as with more hypotheses than clusters can test"
            )
        p_value, draws = _p_value(inference, chunks, planned, statistic)
    except Unavailable as reason:
        notes = [Note(code="no_test", message=f"There is no test of {', '.join(test.hypotheses)}: {reason}.")]
    exact = bool(draws and planned.source and planned.source.exact)
    return TestResult(
        **test.model_dump(), statistic=statistic, p_value=p_value, draws=draws, exact=exact
    ), notes


def _p_value(
    inference: Inference, chunks: Chunks, planned: PlannedTest, statistic: float
) -> tuple[float, int]:
    test, hypothesis = planned.test, planned.hypothesis
    if planned.source:
        drawn, exact = chunks.column(planned.stage, VALUES, 0), planned.source.exact
    elif test.method in ("jackknife", "studentized", "envelope", "profile") and len(hypothesis.indices) == 1:
        method = Evidence(inference, chunks, hypothesis.indices[0]).method(test.method)
        return method.p_value(hypothesis.values[0], test.alternative), method.draws
    else:
        stages = [each.stage for each in inference.joint]
        drawn, exact = chunks.column(REPLICATES, WALD, stages.index(planned.stage)), False
    return nulls.p_value(_as_extreme(drawn, statistic, test.alternative), len(drawn), exact), len(drawn)


def _as_extreme(drawn: Floats, observed: float, alternative: Alternative) -> int:
    """A draw with no statistic counts as extreme, which errs on the safe side."""
    if alternative == "two-sided":
        drawn, observed = np.abs(drawn), abs(observed)
    sign = -1 if alternative == "less" else 1
    return len(drawn) - int((sign * (drawn - observed) < -nulls.TIE * max(abs(observed), 1)).sum())
