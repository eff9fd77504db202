"""The kinds of test. One that has an interval's name, and no entry here, inverts that interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.contract.results import Note, TestResult
from bootfit.contract.spec import Alternative, IntervalName, Test, TestMethod
from bootfit.stats.capabilities import Capabilities, Capability
from bootfit.stats.intervals.curve import Unavailable
from bootfit.stats.intervals.method import interval_named, needs_one_model
from bootfit.stats.intervals.profile import BY_LIKELIHOOD
from bootfit.stats.models.glm.restricted import Restricted
from bootfit.stats.models.restriction import Null, wald_statistics
from bootfit.stats.names import REPLICATES, VALUES, WALD
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.draws import TIE, share_as_extreme
from bootfit.stats.resampling.variance import Variance, hotelling, joint_df
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import SINGULAR, Outcome, Tested
from bootfit.stats.testing.null_draws import NullDraws, by_permutation, by_wild_weights


@dataclass(frozen=True)
class Procedure:
    needs: Capabilities
    single: Callable[[Tested], Outcome]
    joint: Callable[[Tested], Outcome] | None
    null_draws: Callable[[Study, Test, Null], NullDraws] | None = None
    refuses: Callable[[Quantity], str | None] = needs_one_model


def procedure_named(name: TestMethod) -> Procedure:
    if name in _PROCEDURES:
        return _PROCEDURES[name]
    interval = interval_named(cast(IntervalName, name))
    return Procedure(interval.needs, _by_interval, _JOINT_FORMS.get(name), refuses=interval.refuses)


def conclude_test(tested: Tested) -> tuple[TestResult, list[Note]]:
    planned, outcome, notes = tested.planned, Outcome(), []
    procedure, flaws = (
        procedure_named(planned.method),
        [quantity.flaw for quantity in planned.hypothesis.quantities],
    )
    try:
        if {"aliased", "undefined"} & set(flaws):
            raise Unavailable("it has no value at the estimates")
        if "rests_on_one" in flaws:
            raise Unavailable("it rests on one row or cluster, whose own noise cannot be seen")
        if any(flaws):
            raise Unavailable("the rows that decide it show no noise to measure it against")
        outcome = procedure.joint(tested) if procedure.joint and len(flaws) > 1 else procedure.single(tested)
        if np.isnan(outcome.statistic):
            raise Unavailable("the fit that obeys it leaves some outcomes certain")
    except Unavailable as reason:
        message = f"There is no test of {', '.join(planned.test.hypotheses)}: {reason}."
        notes = [Note(code="no_test", message=message)]
    return TestResult(**planned.test.model_dump(), **vars(outcome)), notes


def _by_interval(tested: Tested) -> Outcome:
    statistic, (curve,), alternative = tested.wald(), tested.curves(), tested.planned.test.alternative
    p_value = curve.p_value(tested.planned.hypothesis.values[0], alternative)
    return Outcome(statistic, p_value, 0 < p_value <= curve.least_p_value(alternative), curve.draws)


def _wild(tested: Tested) -> Outcome:
    """Wild draws are pivotal with or without strata, so the statistic may be centred within them."""
    return _against_own_draws(tested, tested.covariance)


def _permutation(tested: Tested) -> Outcome:
    return _against_own_draws(tested, tested.study.coefficients.plain_covariance)


def _against_own_draws(tested: Tested, covariance: Floats) -> Outcome:
    planned = tested.planned
    assert planned.draws
    return _against(
        tested, covariance, tested.chunks.column(planned.stage, VALUES, 0), planned.draws.source.exact
    )


def _joint_studentized(tested: Tested) -> Outcome:
    assert tested.planned.column is not None
    drawn = tested.chunks.column(REPLICATES, tested.study.qualified(WALD), tested.planned.column)
    return _against(tested, tested.study.scheme_covariance, drawn, exact=False)


def _against(tested: Tested, covariance: Floats, drawn: Floats, exact: bool) -> Outcome:
    """`covariance` is estimated as each draw estimates its own."""
    statistic = tested.wald()
    extreme = _as_extreme(drawn, tested.null.observed(covariance), tested.planned.test.alternative)
    p_value = share_as_extreme(extreme, len(drawn), exact)
    return Outcome(statistic, p_value, not (extreme or exact), len(drawn), exact)


def _simes(tested: Tested) -> Outcome:
    """Simes's (1986) combination of each hypothesis's own p-value."""
    statistic, curves, values = tested.wald(), tested.curves(), tested.planned.hypothesis.values
    each = np.sort([curve.p_value(value) for curve, value in zip(curves, values, strict=True)])
    combined = each * len(each) / np.arange(1, len(each) + 1)
    is_bound = bool(each[combined.argmin()] <= curves[0].least_p_value())
    return Outcome(statistic, combined.min(), is_bound, curves[0].draws)


def _joint_jackknife(tested: Tested) -> Outcome:
    statistic = tested.wald()
    if tested.planned.null:
        return Outcome(statistic, _on_own_axes(tested.study, tested.null))
    return Outcome(
        statistic,
        _hotelling(statistic, [quantity.variance for quantity in tested.planned.hypothesis.quantities]),
    )


def _on_own_axes(study: Study, null: Null) -> float:
    """Wald's statistic on the jackknife's covariance, as Hotelling's T² (Pustejovsky and Tipton, 2018)."""
    # Axes that the design picks out, so that it does not matter how the hypotheses were written.
    shares = study.sampling.spread(study.sampling.total(np.square(null.along).sum(axis=1)))
    axes = np.linalg.eigh((null.along.T * shares) @ null.along)[1].T
    null = Null(study.fit, axes @ null.directions, axes @ null.gaps)
    variances = study.geometry.variances(null.directions)
    pairs = zip(variances, null.directions, strict=True)
    changes = np.array(
        [variance.components(study.geometry.changes(direction)) for variance, direction in pairs]
    )
    statistic = wald_statistics(null.gaps[None], (changes @ changes.T)[None])[0]
    if not np.isfinite(statistic):
        raise Unavailable(SINGULAR)
    return _hotelling(statistic, variances)


def _hotelling(statistic: float, variances: Sequence[Variance]) -> float:
    return float(hotelling(statistic, len(variances), joint_df(variances)))


def _score(tested: Tested) -> Outcome:
    """Rao's, at the fit that obeys the null, so that rare events do not inflate its variance."""
    planned, likelihood = tested.planned, tested.study.fit.likelihood
    assert likelihood
    restricted = Restricted.of(likelihood, tested.null.directions, tested.null.gaps)
    statistic = wald_statistics(restricted.scores[None], restricted.information[None])[0]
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
    return len(drawn) - int((sign * (drawn - observed) < -TIE * max(abs(observed), 1)).sum())


_NEW_ERRORS = frozenset({Capability.ADDITIVE_ERRORS, Capability.INDEPENDENT_UNITS, Capability.ONE_WAY})
_PROCEDURES: dict[TestMethod, Procedure] = {
    "wild": Procedure(_NEW_ERRORS, _wild, _wild, by_wild_weights),
    "permutation": Procedure(
        _NEW_ERRORS | {Capability.UNCLUSTERED}, _permutation, _permutation, by_permutation
    ),
    "score": Procedure(BY_LIKELIHOOD, _score, _score),
}
_JOINT_FORMS: dict[TestMethod, Callable[[Tested], Outcome]] = {
    "studentized": _joint_studentized,
    "jackknife": _joint_jackknife,
    "t": _joint_jackknife,
    "placebo": _simes,
    "envelope": _simes,
    "percentile": _simes,
    "anderson_rubin": _simes,
    "conditional": _simes,
    "dithered": _simes,
    "stretched": _simes,
    "order": _simes,
}
