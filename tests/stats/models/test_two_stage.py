import numpy as np
import pandas as pd
import pytest

from bootfit.errors import BootfitError
from tests.stats.designs import read
from tests.stats.firms import FIRMS, R, by_term
from tests.stats.trial import matrix, replicates, resampled
from tests.stats.twins import assert_drawn_in, finish, result


@pytest.mark.parametrize("expected", R["instrumented"], ids=lambda each: each["formula"])
@pytest.mark.parametrize(("cluster", "robust"), [(None, "hc3"), ("firm", "cr1")])
def test_the_fit_its_errors_and_the_first_stage_are_those_of_r(expected, cluster, robust):
    weights = "w" if expected["weighted"] else None
    found = result(FIRMS, expected["formula"], weights=weights, cluster=cluster, replicates=5)
    assert by_term(found.terms) == pytest.approx(expected["estimates"])
    assert by_term(found.terms, lambda row: row.classical.std_error) == pytest.approx(expected["classical"])
    for row in found.terms:
        assert row.robust.std_error == pytest.approx(expected[robust][row.term])
    assert by_term(found.first_stage, lambda row: row.statistic) == pytest.approx(expected[f"f_{robust}"])
    assert found.fit.r_squared == pytest.approx(expected["r_squared"])
    assert found.absorbed or found.fit.statistic == pytest.approx(expected["wald"])


def test_the_reported_case():
    (row,) = result(read("cells"), "y ~ 1 | state | x ~ z", replicates=5).terms
    assert (row.term, row.estimate) == ("x", pytest.approx(1.971243, abs=1e-6))


def two_stage(rows, exogenous, instrumented, instruments):
    """The last coefficients are the instrumented ones."""
    roots = np.sqrt(rows.weight.to_numpy())[:, None]
    dummies = pd.get_dummies(rows[exogenous].astype({name: str for name in exogenous if name != "x"}))
    x, z = (
        matrix(*dummies.T.to_numpy(), *rows[each].T.to_numpy()) * roots
        for each in (instrumented, instruments)
    )
    predicted = z @ np.linalg.lstsq(z, x, rcond=1e-10)[0]
    return np.linalg.lstsq(predicted, rows.y * roots[:, 0], rcond=1e-10)[0][-len(instrumented) :]


MANY = FIRMS.assign(shop=np.arange(len(FIRMS)) % 70, till=np.arange(len(FIRMS)) // 5, t=np.arange(len(FIRMS)))


@pytest.mark.parametrize(
    ("before", "exogenous", "fields"),
    [
        ("x", ["x"], {}),
        ("x + g", ["x", "g"], {"cluster": "firm", "weights": "w"}),
        ("x", ["x"], {"strata": "g", "weights": "w"}),
        ("x", ["x"], {"order_by": "t"}),
        ("x + factor(firm)", ["x", "firm"], {"scheme": "bayesian"}),
        ("x + factor(shop)", ["x", "shop"], {"scheme": "pairs"}),
        ("x | firm", ["x", "firm"], {"cluster": "firm"}),
        ("1 | firm + year", ["firm", "year"], {"weights": "w"}),
        ("x | shop + till", ["x", "shop", "till"], {"scheme": "bayesian"}),
        ("x | shop + till", ["x", "shop", "till"], {"cluster": "shop"}),
        ("x | till", ["x", "till"], {}),
    ],
)
def test_each_replicate_refits_both_stages_on_its_resample(before, exogenous, fields):
    finished = finish(MANY, f"y ~ {before} | d + e ~ z1 + z2 + z3", replicates=6, **fields)
    for k, values in enumerate(replicates(finished, "terms"), 1):
        expected = two_stage(resampled(MANY, finished, k), exogenous, ["d", "e"], ["z1", "z2", "z3"])
        assert values[-2:] == pytest.approx(expected)


def test_two_way_replicates_are_the_refits_drawn_in():
    finished = finish(MANY, "y ~ x | g | d ~ z1 + z2", replicates=6, cluster=["firm", "year"])
    refits = [two_stage(resampled(MANY, finished, k), ["x", "g"], ["d"], ["z1", "z2"]) for k in range(1, 7)]
    assert_drawn_in(replicates(finished, "terms")[:, -1:], refits, finished.summary.result.terms[-1:])


def test_a_resample_that_loses_the_only_instrument_does_not_count():
    frame = FIRMS.assign(rare=(FIRMS.index < 2) * 1.0)
    finished = finish(frame, "y ~ x | d ~ rare", replicates=60)
    lost = [not resampled(frame, finished, k).rare.any() for k in range(1, 61)]
    assert any(lost)
    assert np.isnan(replicates(finished, "terms")[:, -1]).tolist() == lost


def test_instrumented_terms_may_add_up_to_an_instrument():
    frame = FIRMS.assign(rest=FIRMS.z2 - FIRMS.d, weight=1.0)
    found = result(frame, "y ~ x | d + rest ~ z1 + z2", replicates=50)
    expected = two_stage(frame, ["x"], ["d", "rest"], ["z1", "z2"])
    assert [each.estimate for each in found.terms[-2:]] == pytest.approx(expected)
    assert all(each.intervals["anderson_rubin"].lower < each.estimate for each in found.terms[-2:])


def test_effects_predictions_and_other_models_go_with_instruments():
    models = {"iv": "y ~ x | d ~ z1", "ols": "y ~ x + d"}
    asked = {"derived": {"gap": "iv$d - ols$d"}, "effects": [{"of": "d", "model": "iv"}]}
    found = result(FIRMS, None, models=models, predict=[{"x": 0, "d": 1}], replicates=1000, **asked)
    terms = by_term(found.terms, lambda row: row)
    assert found.effects[0].intervals["anderson_rubin"].lower == pytest.approx(
        terms["iv$d"].intervals["anderson_rubin"].lower
    )
    assert found.predictions[0].estimate == pytest.approx(
        terms["iv$d"].estimate + terms["iv$(Intercept)"].estimate
    )
    assert found.derived[0].robust.std_error == pytest.approx(found.derived[0].sd, rel=0.15)
    assert [each.term for each in found.models["iv"].first_stage] == ["iv$d"]


@pytest.mark.parametrize(
    ("formula", "fields", "message"),
    [
        ("y ~ x | d + e ~ z1", {}, "too few instruments for d, e: 1 of 2"),
        ("y ~ x | d ~ x", {}, "too few instruments for d: 0 of 1"),
        ("y ~ x | g ~ z1", {}, "too few instruments for gb, gc: 1 of 2"),
        ("y ~ x | d ~ I(2 * x)", {}, "too few instruments"),
        ("y ~ x | firm | d ~ treated", {}, "too few instruments"),
        ("y ~ x | firm | treated ~ z1", {}, "nothing for the instruments to move"),
        ("y ~ x + d | d ~ z1", {}, "cannot be exogenous"),
        ("y ~ x + d:x | d ~ z1", {}, "cannot be exogenous"),
        ("y ~ I(d^2) | d ~ z1", {}, "cannot be exogenous"),
        ("y ~ x | d ~ y", {}, "other than the response"),
        ("y ~ x | d ~ 0 + z1", {}, "goes before the first"),
        ("y ~ d ~ z1", {}, "needs a \\|"),
        ("y ~ x | d ~ z1 | firm", {}, "must come last"),
        ("y ~ x + d | x + z1", {}, "write y ~ x \\| d ~ z1"),
        ("event ~ x | d ~ z1", {"model": "logistic"}, "Use the linear one"),
        ("y ~ x | d ~ z1", {"scheme": "wild"}, "Use scheme: pairs"),
        ("y ~ x | d ~ z1", {"compare": "y ~ x"}, "fit both in models"),
        ("y ~ x | d ~ z1", {"kind": "validation"}, "judges predictions"),
        ("y ~ x | d ~ z1", {"intervals": ["studentized"]}, "not valid for the two-stage model"),
        ("y ~ x + d", {"intervals": ["anderson_rubin"]}, "for a formula with instruments"),
    ],
)
def test_what_cannot_work_is_refused_with_a_way_out(formula, fields, message):
    with pytest.raises(BootfitError, match=message):
        result(FIRMS, formula, replicates=5, **fields)
