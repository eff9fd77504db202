"""Choose each test's method, before any replicate is drawn."""

from collections.abc import Collection
from typing import cast, get_args

import numpy as np

from bootfit.spec import Spec, Test, TestMethod
from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.quantities import Hypothesis
from bootfit.stats.intervals.recommend import by_rule, likelihood_holds
from bootfit.stats.models.restriction import Null
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest
from bootfit.stats.testing.methods import procedure_named
from bootfit.stats.variance.skew import MATERIAL

_MOST_COMBINED = 5
"""Hypotheses whose envelopes make a joint test. With more, it would lose too much power."""


def plan_tests(study: Study) -> list[PlannedTest]:
    """The spec's, and last that of `compare`."""
    spec, hypotheses = study.spec, study.quantities.hypotheses
    planned: list[PlannedTest] = []
    for number, (test, hypothesis) in enumerate(zip(spec.tests or (), hypotheses, strict=False), 1):
        planned.append(_plan(study, f"test {number}", test, hypothesis, planned))
    if spec.compare:
        # Wild weights for anything else go into the job's spec, and would make this test wild on a rerun.
        wild = uses_wild_weights(spec, [each.method for each in planned])
        test = Test(hypothesis=f"the smaller model {spec.compare}", method="wild" if wild else None)
        planned.append(_plan(study, "comparison", test, hypotheses[-1], planned))
    return planned


def uses_wild_weights(spec: Spec, test_methods: Collection[TestMethod]) -> bool:
    return spec.scheme == "wild" or "inverted" in (spec.intervals or ()) or "wild" in test_methods


def _plan(
    study: Study, stage: str, test: Test, hypothesis: Hypothesis, earlier: list[PlannedTest]
) -> PlannedTest:
    method, rows = test.method or _default_method(study, test, hypothesis), hypothesis.indices
    gaps = study.quantities.estimates[rows] - hypothesis.values
    null, draw = Null.of(study.fit, study.quantities.loadings[rows], gaps), procedure_named(method).null_draws
    column = None
    if method == "studentized" and len(rows) > 1:
        column = sum(each.column is not None for each in earlier)
    test = test.model_copy(update={"method": method})
    return PlannedTest(
        test, method, hypothesis, null, stage, draw(study, test, null) if draw else None, column
    )


def _default_method(study: Study, test: Test, hypothesis: Hypothesis) -> TestMethod:
    """One hypothesis gets the test that agrees with its recommended interval."""
    quantities = [study.estimands[index] for index in hypothesis.indices]
    if study.is_a_series:
        return "envelope" if len(quantities) == 1 else "studentized"
    if study.spec.wild_weights:
        return "wild"
    if likelihood_holds(study) and test.alternative != "two-sided":
        # The estimates' bias away from 0 moves the profile's misses to one side.
        return "saddlepoint"
    if len(quantities) > 1:
        return _joint_method(study, quantities)
    interval = by_rule(study, quantities[0]).interval
    return cast(TestMethod, interval) if interval in get_args(TestMethod) else "jackknife"


def _joint_method(study: Study, quantities: list[ModelQuantity]) -> TestMethod:
    sampling = study.sampling
    if likelihood_holds(study):
        return "score"
    if not study.offers(Capability.ADDITIVE_ERRORS):
        return "envelope" if study.pools_residuals and len(quantities) <= _MOST_COMBINED else "jackknife"
    if any(abs(study.skewness(each)) > MATERIAL for each in quantities):
        # Wild signs make skewed errors symmetric, and the test then rejects three times too often.
        if not (
            sampling.clustered or study.fit.involves_level(np.array([each.loadings for each in quantities]))
        ):
            return "permutation"
        if len(quantities) <= _MOST_COMBINED:
            return "envelope"
    return "jackknife" if sampling.strata or sampling.clustered else "wild"
