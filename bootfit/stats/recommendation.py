"""The rule that picks each quantity's interval and each hypothesis's test, before any replicate is drawn."""

from dataclasses import dataclass

from bootfit.spec import IntervalName, Test, TestMethod
from bootfit.stats.quantities import Hypothesis
from bootfit.stats.skew import FEWEST_CLUSTERS, MATERIAL, Skew
from bootfit.stats.study import Study

_TESTS: dict[IntervalName, TestMethod] = {
    "envelope": "envelope",
    "profile": "profile",
    "saddlepoint": "saddlepoint",
    "grid": "grid",
}
_MANY_TERMS, _EVENTS_A_TERM = 12, 20
_MOST_COMBINED = 5
"""Hypotheses whose envelopes make a joint test. With more, it would lose too much power."""


@dataclass(frozen=True)
class Choice:
    interval: IntervalName
    reason: str


def recommend(study: Study, index: int) -> Choice:
    if study.spec.intervals:
        return Choice(study.spec.intervals[0], "It is the first interval that the spec asks for.")
    return by_rule(study, index)


def by_rule(study: Study, index: int) -> Choice:
    if not study.inferable[index]:
        return Choice("percentile", "No interval can be given; a note says why.")
    if study.ordered:
        return Choice("envelope", "The rows are a series, where the percentile interval is too narrow.")
    if study.autoregressive and study.autoregressive.is_biased and study.multiple_of_lag(index):
        return Choice(
            "grid", "A lagged response's coefficient is biased in a series this short or persistent."
        )
    if study.is_a_mean and (not study.clustered or study.informative_units >= FEWEST_CLUSTERS):
        return Choice(
            "envelope", "This is a mean, whose percentile interval falls short if the data are skewed."
        )
    if abs(study.distortion(index)) > MATERIAL:
        return Choice(
            "envelope", "The errors are skewed enough to skew it, so a symmetric interval would miss."
        )
    if study.likelihood_holds and _is_crowded(study):
        return Choice(
            "saddlepoint", "There are many terms for the events, which biases the estimates away from 0."
        )
    if study.likelihood_holds:
        return Choice("profile", "Each row is one independent trial, so the likelihood is the best guide.")
    if study.pools_residuals and _spread_concentrates(study, index):
        return Choice("envelope", "The spread is widest in the few rows that matter most.")
    df, units = study.adjustments[index].df, "clusters" if study.clustered else "rows"
    worth = f"{df:,.0f}" if df >= 100 else f"{df:.3g}"
    return Choice(
        "jackknife", f"It allows for how many {units} decide it ({worth} effective degrees of freedom)."
    )


def _is_crowded(study: Study) -> bool:
    events = study.design.response.sum()
    rarer = min(events, len(study.design.response) - events)
    return bool(study.fit.rank >= _MANY_TERMS and rarer < _EVENTS_A_TERM * study.fit.rank)


def _spread_concentrates(study: Study, index: int) -> bool:
    concentrates = isinstance(study.skew, Skew) and study.skew.concentrates(study.quantities.loadings[index])
    return concentrates and bool(study.clear_spread.features)


def test_method(study: Study, test: Test, hypothesis: Hypothesis) -> TestMethod:
    """One hypothesis gets the test that agrees with its recommended interval."""
    if test.method:
        return test.method
    if study.spec.wild_weights and not study.ordered:
        return "wild"
    if study.likelihood_holds and test.alternative != "two-sided" and not study.ordered:
        # The estimates' bias away from 0 moves the profile's misses to one side.
        return "saddlepoint"
    if len(hypothesis.indices) == 1:
        return _TESTS.get(
            by_rule(study, hypothesis.indices[0]).interval, "envelope" if study.ordered else "jackknife"
        )
    if study.ordered:
        return "studentized"
    if study.logistic:
        return "score" if study.likelihood_holds else "jackknife"
    if any(abs(study.distortion(index)) > MATERIAL for index in hypothesis.indices):
        # Wild signs make skewed errors symmetric, and the test then rejects three times too often.
        if not (study.clustered or study.involves_level(hypothesis.indices)):
            return "permutation"
        if len(hypothesis.indices) <= _MOST_COMBINED:
            return "envelope"
    return "jackknife" if study.strata or study.clustered else "wild"
