"""Choose each test's method, before any replicate is drawn."""

from collections.abc import Collection, Sequence
from typing import cast

import numpy as np

from bootfit.contract.spec import Spec, Test, TestMethod
from bootfit.errors import FitError, SpecError
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.recommend import by_rule
from bootfit.stats.listing import Hypothesis, Listing
from bootfit.stats.models.restriction import Null
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest, indices_of
from bootfit.stats.testing.methods import procedure_named
from bootfit.stats.variance.tail import MATERIAL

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
        wild = uses_wild_weights(spec, [test.method for test in planned])
        test = Test(hypothesis=f"the smaller model {spec.compare}", method="wild" if wild else None)
        planned.append(_plan(listing, "comparison", test, hypotheses[-1], planned))
    return planned


def plan_unasked(listing: Listing, quantities: Sequence[Quantity]) -> PlannedTest:
    """That all of them are 0. They are of no model's own coefficients, so it needs no draws of its own."""
    test = Test(hypothesis=[f"{quantity.name} = 0" for quantity in quantities])
    return _plan(listing, "", test, Hypothesis(quantities, np.zeros(len(quantities))), [])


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
    method = test.method or _default_method(listing, test, quantities)
    test = test.model_copy(update={"method": method})
    if reason := next(filter(None, map(procedure_named(method).refuses, quantities)), None):
        raise SpecError(
            f"There is no {method} test of {', '.join(test.hypotheses):.200}: {reason}.",
            hint="Leave method out.",
        )
    if (
        not study
        or listing.resampling.supplied
        or any(
            quantity.flaw in ("aliased", "undefined")
            or not quantity.vectors
            or (quantity.smooth and not quantity.has_closed_form)
            for quantity in quantities
        )
    ):
        return PlannedTest(test, method, hypothesis, None, stage, None, None)
    rows, targets, column = indices_of(hypothesis), study.coefficients.targets, None
    scaled = targets.contrasts[rows] / study.fit.scale
    if np.linalg.matrix_rank(scaled / np.linalg.norm(scaled, axis=1, keepdims=True)) < len(rows):
        raise FitError(f"One of {test.hypotheses} repeats or contradicts the others.", hint="Drop it.")
    null = Null.of(study.fit, targets.loadings[rows], targets.estimates[rows] - hypothesis.values)
    if method == "studentized" and len(rows) > 1:
        others = (test for test in earlier if test.column is not None)
        column = sum(listing.study_of(*other.hypothesis.quantities) is study for other in others)
    draw = procedure_named(method).null_draws
    return PlannedTest(
        test, method, hypothesis, null, stage, draw(study, test, null) if draw else None, column
    )


def _default_method(listing: Listing, test: Test, quantities: Sequence[Quantity]) -> TestMethod:
    """One hypothesis gets the test that agrees with its recommended interval."""
    intervals, study = (
        {by_rule(listing, quantity).interval for quantity in quantities},
        listing.study_of(*quantities),
    )
    shared = cast(TestMethod, min(intervals)) if len(intervals) == 1 else None
    if shared in ("anderson_rubin", "conditional", "order"):
        return shared
    if quantities[0].resampling.supplied and len(quantities) > 1:
        return "t"
    if (
        study
        and study.spec.wild_weights
        and study.offers(Capability.ADDITIVE_ERRORS, Capability.INDEPENDENT_UNITS)
    ):
        return "wild"
    if shared == "profile" and test.alternative != "two-sided":
        # The estimates' bias away from 0 moves the profile's misses to one side.
        return "saddlepoint"
    if shared and len(quantities) == 1:
        return shared
    if not all(quantity.smooth for quantity in quantities):
        return "stretched"
    if listing.resampling.sampling.is_series:
        return "studentized" if study and study.offers(Capability.PIVOTS) else "envelope"
    return _joint_method(study, quantities)


def _joint_method(study: Study | None, quantities: Sequence[Quantity]) -> TestMethod:
    if study and study.has_plain_trials:
        return "score"
    skewed = any(abs(quantity.tail.skewness) > MATERIAL for quantity in quantities)
    if (
        study
        and study.offers(Capability.ADDITIVE_ERRORS, Capability.UNCLUSTERED)
        and study.design.copies is None
    ):
        # Wild signs make skewed errors symmetric, and the test then rejects three times too often.
        if skewed and not study.fit.involves_level(np.array([quantity.loadings for quantity in quantities])):
            return "permutation"
        if not (study.sampling.strata or (skewed and len(quantities) <= _MOST_COMBINED)):
            return "wild"
    if len(quantities) <= _MOST_COMBINED and (
        skewed or not all(quantity.has_geometry for quantity in quantities)
    ):
        return "envelope"
    return "jackknife"
