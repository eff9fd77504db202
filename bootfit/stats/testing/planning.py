"""Choose each test's method, before any replicate is drawn."""

from collections.abc import Collection, Sequence
from typing import cast, get_args

import numpy as np

from bootfit.errors import FitError, SpecError
from bootfit.spec import Spec, Test, TestMethod
from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.estimand import Quantity
from bootfit.stats.intervals.recommend import by_rule, likelihood_holds
from bootfit.stats.listing import Hypothesis, Listing
from bootfit.stats.models.restriction import Null
from bootfit.stats.registry import interval_named
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest, indices_of
from bootfit.stats.testing.methods import procedure_named
from bootfit.stats.variance.skew import MATERIAL

_MOST_COMBINED = 5
"""Hypotheses whose envelopes make a joint test. With more, it would lose too much power."""


def plan_tests(listing: Listing) -> list[PlannedTest]:
    """The spec's, and last that of `compare`."""
    spec, hypotheses = listing.spec, listing.hypotheses
    planned: list[PlannedTest] = []
    for number, (test, hypothesis) in enumerate(zip(spec.tests or (), hypotheses, strict=False), 1):
        planned.append(_plan(listing, f"test {number}", test, hypothesis, planned))
    if spec.compare:
        # Wild weights for anything else go into the job's spec, and would make this test wild on a rerun.
        wild = uses_wild_weights(spec, [each.method for each in planned])
        test = Test(hypothesis=f"the smaller model {spec.compare}", method="wild" if wild else None)
        planned.append(_plan(listing, "comparison", test, hypotheses[-1], planned))
    return planned


def check_joint(test: Test, instead: str) -> None:
    if test.alternative != "two-sided":
        raise SpecError("A joint test has no sides.", hint="Drop alternative, or test each hypothesis alone.")
    if test.method and not procedure_named(test.method).joint:
        raise SpecError(f"The {test.method} test takes one hypothesis.", hint=f"Use method: {instead}.")


def uses_wild_weights(spec: Spec, test_methods: Collection[TestMethod]) -> bool:
    return spec.scheme == "wild" or "inverted" in (spec.intervals or ()) or "wild" in test_methods


def _plan(
    listing: Listing, stage: str, test: Test, hypothesis: Hypothesis, earlier: list[PlannedTest]
) -> PlannedTest:
    quantities, study = hypothesis.quantities, listing.study_of(*hypothesis.quantities)
    if len(quantities) > 1:
        check_joint(test, "studentized" if listing.resampling.scheme.is_for_series() else "jackknife")
    method = test.method or (
        _model_method(listing, study, test, hypothesis)
        if study and study.offers(Capability.SMOOTH)
        else _general_method(listing, quantities)
    )
    test = test.model_copy(update={"method": method})
    if reason := next(filter(None, map(procedure_named(method).refuses, quantities)), None):
        raise SpecError(
            f"There is no {method} test of {', '.join(test.hypotheses):.200}: {reason}.",
            hint="Leave method out.",
        )
    if not study or any(each.flaw in ("aliased", "undefined", "constant") for each in quantities):
        return PlannedTest(test, method, hypothesis, None, stage, None, None)
    rows, column = indices_of(hypothesis), None
    scaled = study.quantities.linear.contrasts[rows] / study.fit.scale
    if np.linalg.matrix_rank(scaled / np.linalg.norm(scaled, axis=1, keepdims=True)) < len(rows):
        raise FitError(f"One of {test.hypotheses} repeats or contradicts the others.", hint="Drop it.")
    null = Null.of(
        study.fit, study.quantities.loadings[rows], study.quantities.estimates[rows] - hypothesis.values
    )
    if method == "studentized" and len(rows) > 1:
        others = (each for each in earlier if each.column is not None)
        column = sum(listing.study_of(*each.hypothesis.quantities) is study for each in others)
    draw = procedure_named(method).null_draws
    return PlannedTest(
        test, method, hypothesis, null, stage, draw(study, test, null) if draw else None, column
    )


def _general_method(listing: Listing, quantities: Sequence[Quantity]) -> TestMethod:
    intervals = {by_rule(listing, each).interval for each in quantities}
    if len(quantities) == 1:
        return cast(TestMethod, intervals.pop())
    if not all(each.smooth for each in quantities):
        return "dithered" if "dithered" in intervals else "percentile"
    few = len(quantities) <= _MOST_COMBINED
    return (
        "envelope"
        if listing.resampling.scheme.is_for_series() or (few and "envelope" in intervals)
        else "jackknife"
    )


def _model_method(listing: Listing, study: Study, test: Test, hypothesis: Hypothesis) -> TestMethod:
    """One hypothesis gets the test that agrees with its recommended interval."""
    quantities = [study.estimands[index] for index in indices_of(hypothesis)]
    intervals = {by_rule(listing, each).interval for each in quantities}
    if len(intervals) == 1 and Capability.INSTRUMENTS in interval_named(next(iter(intervals))).needs:
        return cast(TestMethod, intervals.pop())
    if study.is_a_series:
        return "studentized" if len(quantities) > 1 and study.offers(Capability.PIVOTS) else "envelope"
    if study.spec.wild_weights and study.offers(Capability.ADDITIVE_ERRORS):
        return "wild"
    if likelihood_holds(study) and test.alternative != "two-sided":
        # The estimates' bias away from 0 moves the profile's misses to one side.
        return "saddlepoint"
    if len(quantities) > 1:
        return _joint_method(study, quantities)
    interval = by_rule(listing, quantities[0]).interval
    return (
        cast(TestMethod, interval)
        if interval in get_args(TestMethod) and quantities[0].inferable
        else "jackknife"
    )


def _joint_method(study: Study, quantities: list[ModelQuantity]) -> TestMethod:
    sampling = study.sampling
    if likelihood_holds(study):
        return "score"
    if not study.offers(Capability.ADDITIVE_ERRORS):
        may_be_skewed = study.pools_residuals and study.fit.likelihood
        return "envelope" if may_be_skewed and len(quantities) <= _MOST_COMBINED else "jackknife"
    if any(abs(study.skewness(each)) > MATERIAL for each in quantities):
        # Wild signs make skewed errors symmetric, and the test then rejects three times too often.
        if not (
            sampling.clustered or study.fit.involves_level(np.array([each.loadings for each in quantities]))
        ):
            return "permutation"
        if len(quantities) <= _MOST_COMBINED:
            return "envelope"
    return "jackknife" if sampling.strata or sampling.clustered else "wild"
