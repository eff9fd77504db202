import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bootfit.errors import FitError, SpecError
from bootfit.stats.job import steps
from bootfit.stats.names import PIVOTS, REPLICATES
from tests.stats.toolkit import HOUSES, R, events, logistic
from tests.stats.twins import codes, coefficients, ends, finish, result

FORMULA = "I(price > 2e5) ~ log(area) + bedrooms + factor(pmin(fireplaces, 1)) + offset(year_built / 100)"
GLM = R["glm"]


def fitted(**fields):
    return result(HOUSES, FORMULA, model="logistic", weights="w", replicates=50, **fields)


def test_the_fit_is_that_of_glm():
    found = fitted(intervals=["profile"])
    rows = [[term.estimate, *list(dict(term.classical).values())[:3]] for term in found.terms]
    np.testing.assert_allclose(rows, GLM["rows"], rtol=1e-6)
    assert found.fit.model_dump(include=set(GLM["fit"])) == pytest.approx(GLM["fit"], rel=1e-9)
    assert [term.robust.std_error for term in found.terms] == pytest.approx(GLM["hc3"], rel=1e-6)
    assert found.vif == pytest.approx(GLM["vif"], rel=1e-6)
    np.testing.assert_allclose(
        [list(dict(row).values()) for row in found.influence], GLM["influence"], rtol=1e-6
    )
    # R interpolates its profile, so it holds fewer digits.
    bounds = [[term.intervals["profile"].lower, term.intervals["profile"].upper] for term in found.terms]
    np.testing.assert_allclose(bounds, GLM["profile"], rtol=5e-4)
    ratios = [[term.odds_ratio.lower, term.odds_ratio.upper] for term in found.terms]
    np.testing.assert_allclose(np.log(ratios), bounds)


def test_clustered_errors_predictions_and_comparisons_are_those_of_r():
    row = {"area": 1800, "bedrooms": 3, "fireplaces": 1, "year_built": 1990}
    found = fitted(
        cluster="neighborhood", predict=[row], compare="I(price > 2e5) ~ log(area) + offset(year_built / 100)"
    )
    (prediction,), comparison = found.predictions, found.comparison
    assert [term.robust.std_error for term in found.terms] == pytest.approx(GLM["cr1"], rel=1e-6)
    assert [prediction.estimate, prediction.classical.std_error] == pytest.approx(GLM["prediction"], rel=1e-6)
    assert all(
        0 < each.lower < prediction.estimate < each.upper < 1 for each in prediction.intervals.values()
    )
    assert [comparison.statistic, comparison.df, comparison.p_value] == pytest.approx(GLM["anova"], rel=1e-7)
    assert 0 < comparison.resampled_p_value < 1


def test_birth_weights_agree_with_r(public_data):
    (case,) = (
        each
        for each in json.loads((public_data / "reference" / "fits.json").read_text())
        if each["spec"]["model"] == "logistic"
    )
    found = result(pd.read_csv(public_data / "data" / case["file"]), replicates=10, **case["spec"])
    assert [term.estimate for term in found.terms] == pytest.approx(case["estimate"], rel=1e-8)
    assert [term.classical.std_error for term in found.terms] == pytest.approx(case["std_error"], rel=1e-7)
    assert found.fit.model_dump(include=set(case["fit"])) == pytest.approx(case["fit"], rel=1e-8)


@pytest.mark.parametrize(
    "fields",
    [{}, {"cluster": "g"}, {"strata": "g"}, {"scheme": "bayesian"}, {"order_by": "t"}, {"weights": "w"}],
)
def test_a_replicate_is_the_fit_of_its_resample(fields):
    frame, x = events(90)
    finished = finish(frame.eval("w = g + 1"), "y ~ x", model="logistic", replicates=8, **fields)
    for k, values in enumerate(coefficients(finished), 1):
        drawn = steps.replay(finished.job, k)
        expected = logistic(x[np.array(drawn.rows) - 1], np.array(drawn.response), np.array(drawn.weights))
        np.testing.assert_allclose(values, expected, atol=1e-8)


@pytest.mark.parametrize("cluster", [None, "g"])
def test_a_pivot_uses_the_robust_error_of_the_resample_with_its_copies_apart(cluster):
    frame, _ = events(90)
    finished = finish(
        frame, "y ~ x", model="logistic", cluster=cluster, intervals=["studentized"], replicates=3
    )
    for k, pivots in enumerate(finished.chunks[REPLICATES][0][PIVOTS], 1):
        drawn = steps.replay(finished.job, k)
        copies = frame.loc[np.repeat(np.array(drawn.rows) - 1, np.array(drawn.weights, int))]
        copies = copies.assign(g=copies.g * 100 + copies.groupby(level=0).cumcount()).reset_index(drop=True)
        slope = result(copies, "y ~ x", model="logistic", cluster=cluster, replicates=1).terms[1]
        assert pivots[1] == pytest.approx(
            (slope.estimate - finished.summary.result.terms[1].estimate) / slope.robust.std_error
        )


def test_a_separated_resample_is_infinite_just_where_it_separates():
    frame, _ = events(60)
    frame = frame.assign(treated=frame.t < 6, y=frame.y.mask(frame.t < 6, frame.t > 0))
    finished = finish(frame.astype(float), "y ~ x + treated", model="logistic", replicates=300)
    values = coefficients(finished)
    for k in range(300):
        outcomes = {float(frame.y[row - 1]) for row in steps.replay(finished.job, k + 1).rows if row <= 6}
        expected = {(): np.nan, (0,): -np.inf, (1,): np.inf}.get(tuple(outcomes))
        assert (
            np.isfinite(values[k, 2])
            if expected is None
            else np.array_equal(values[k, 2], expected, equal_nan=True)
        )
    _, slope, treated = finished.summary.result.terms
    assert slope.sd > 0
    assert (treated.sd, treated.bias, treated.intervals["percentile"].upper) == (None, None, None)
    assert treated.intervals["profile"].upper > treated.estimate
    assert ("separation", "treated") in codes(finished.summary.result)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + I(y == 1 & g == 3)", r"only events where I\(y == 1 & g == 3\) is TRUE"),
        ("I(x > 0) ~ x", "separated: x can"),
        ("g ~ x", "is 2 in row 3"),
        ("I(y < 2) ~ x", "same in every row"),
    ],
)
def test_data_with_no_estimate_fail_with_the_cause(formula, message):
    with pytest.raises(FitError, match=message):
        result(events(90)[0], formula, model="logistic")


@pytest.mark.parametrize(
    "fields",
    [
        *({"scheme": scheme} for scheme in ("residual", "wild", "sieve")),
        *({"tests": [{"hypothesis": "x", "method": method}]} for method in ("wild", "permutation")),
        {"intervals": ["inverted"]},
        {"intervals": ["profile"], "cluster": "g"},
        {"intervals": ["profile"], "model": "linear"},
        {"kind": "selection"},
        {"wild_weights": "webb", "tests": ["x"]},
    ],
)
def test_what_has_no_meaning_is_refused(fields):
    with pytest.raises(SpecError):
        result(events(30)[0], "y ~ x", **{"model": "logistic"} | fields)


def test_the_profile_p_value_is_the_likelihood_ratio_tests():
    frame, _ = events(50)
    found = result(frame, "y ~ x", model="logistic", replicates=20, derived={"chance": "1 / (1 + exp(-x))"})
    assert found.terms[1].recommended == "profile"
    assert found.terms[1].p_value == pytest.approx(found.fit.p_value, rel=1e-6)
    assert found.derived[0].estimate == pytest.approx(expit(found.terms[1].estimate))


@pytest.mark.parametrize(("cluster", "method"), [(None, "profile"), ("g", "jackknife")])
def test_the_default_test_agrees_with_the_recommended_interval(cluster, method):
    found = result(events(60)[0], "y ~ x", model="logistic", cluster=cluster, tests=["x = 0"], replicates=20)
    assert (found.tests[0].method, found.terms[1].recommended) == (method, method)
    assert found.tests[0].p_value == pytest.approx(found.terms[1].p_value)


def test_many_terms_get_an_interval_that_leans_back_towards_zero():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 20))).add_prefix("x")
    frame["y"] = frame.x0 + random.logistic(size=300) > 0
    job = {"formula": "y ~ .", "model": "logistic", "replicates": 9}
    term = result(frame, **job).terms[1]
    lower, upper = ends(term, "saddlepoint")
    assert term.recommended == "saddlepoint"
    assert np.less(
        (lower, upper), ends(result(frame, **job, intervals=["profile"]).terms[1], "profile")
    ).all()
    tests = result(frame, **job, tests=[f"x0 = {lower}", f"x0 = {upper}"]).tests
    assert [test.p_value for test in tests] == pytest.approx([0.05, 0.05])
