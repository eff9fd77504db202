import numpy as np
import pandas as pd
import pytest

from bootfit.errors import BootfitError
from bootfit.presentation import display
from tests.stats.twins import codes, coefficients, design, ends, finish, result, sandwich, uneven
from tests.store.test_stored import assert_holds


def test_a_ratio_has_the_ratios_of_the_replicates_and_the_delta_methods_error():
    frame = uneven(200)
    finished = finish(frame, "y ~ x + z", replicates=500, derived={"ratio": "z / x"})
    ratio, values = finished.summary.result.derived[0], coefficients(finished)
    assert ends(ratio, "percentile") == pytest.approx(
        np.quantile(values[:, 2] / values[:, 1], [0.025, 0.975])
    )
    (_, x, z), covariance = sandwich(design(frame), frame.y.to_numpy())
    slopes = np.array([0, -z / x**2, 1 / x])
    assert (ratio.estimate, ratio.robust.std_error) == pytest.approx(
        (z / x, np.sqrt(slopes @ covariance @ slopes))
    )


@pytest.mark.parametrize(("text", "function"), [("exp(x)", np.exp), ("3 - 2 * x", lambda x: 3 - 2 * x)])
def test_a_monotone_function_carries_the_interval_even_under_its_terms_name(text, function):
    found = result(uneven(), "y ~ x + z", replicates=501, derived={"x": text}, intervals=["jackknife"])
    expected = np.sort(function(np.array(ends(found.terms[1], "jackknife"))))
    assert ends(found.derived[0], "jackknife") == pytest.approx(expected)


@pytest.mark.parametrize("text", ["x / z", "x * z^-1", "1 / (2 * z)", "x / (2 * z^2)", "x / abs(z)"])
def test_a_denominator_that_may_be_zero_leaves_no_interval(text):
    found = result(uneven(), "y ~ x + z", replicates=500, derived={"ratio": text})
    assert (found.derived[0].sd, *ends(found.derived[0], "percentile")) == (None, None, None)
    assert ("denominator_near_zero", "ratio") in codes(found)


def test_a_prediction_is_the_intercept_of_the_model_centred_there():
    fields = {"replicates": 500, "intervals": ["jackknife", "bca", "studentized", "inverted"]}
    row = result(uneven(), "y ~ x + offset(o)", predict=[{"x": 2, "o": 5}], **fields).predictions[0]
    centred = result(uneven(), "y ~ I(x - 2) + offset(o - 5)", **fields).terms[0]
    for name in row.intervals:
        assert ends(row, name) == pytest.approx(ends(centred, name))


@pytest.mark.parametrize(("scheme", "spreads"), [("pairs", [2, 9]), ("residual", [6.5, 6.5])])
def test_a_new_observations_interval_follows_the_spread_unless_it_is_pooled(scheme, spreads):
    random = np.random.default_rng(0)
    x = random.uniform(1, 10, 3000)
    frame = pd.DataFrame({"x": x, "y": x + x * random.normal(size=3000)})
    rows = result(frame, "y ~ x", scheme=scheme, predict=[{"x": 2}, {"x": 9}]).predictions
    widths = [row.prediction_interval.upper - row.prediction_interval.lower for row in rows]
    assert widths == pytest.approx(2 * 1.96 * np.array(spreads), rel=0.1)


def test_few_residuals_give_no_interval_for_a_new_observation(twelve):
    found = result(twelve, "y ~ x", predict=[{"x": 40}], replicates=500)
    assert found.predictions[0].prediction_interval.lower is None
    assert {"no_prediction_interval", "extrapolation"} <= {note.code for note in found.notes}


def test_an_unseen_level_is_refused(twelve):
    with pytest.raises(BootfitError, match="zebra"):
        result(twelve, "y ~ g", predict=[{"g": "zebra"}])


@pytest.mark.parametrize("text", ["z^2", "abs(z)"])
def test_a_fold_reaches_zero_when_its_coefficient_does(text):
    found = result(uneven(), "y ~ x + z", replicates=200, derived={"size": text}, intervals=["jackknife"])
    assert ends(found.derived[0], "jackknife")[0] == 0
    assert found.derived[0].p_value == pytest.approx(found.terms[2].p_value, rel=0.01)


def test_a_constant_has_no_interval_and_says_why():
    found = result(uneven(), "z ~ x", replicates=500, derived={"flat": "x - x"})
    assert (found.derived[0].sd, codes(found)) == (None, {("no_variation", "flat")})


def test_a_step_function_holds_the_steps_that_its_resamples_reach():
    found = result(uneven(), "z ~ x", replicates=500, derived={"steps": "round(4 * x)"})
    lower, upper = ends(found.derived[0], "stretched")
    low, high = np.round(4 * np.array(ends(found.terms[1], "percentile")))
    assert lower <= low < high <= upper


JOBS = [
    {},
    {"formula": "exp(y / 3) ~ x + z"},
    {"cluster": "g", "strata": "s"},
    {"order_by": "t"},
    {"formula": "I(y > median(y)) ~ x + z", "model": "logistic"},
    {"formula": "I(y > median(y)) ~ x + z", "model": "logistic", "weights": "w"},
]


@pytest.mark.parametrize("fields", [*JOBS, {"intervals": ["inverted", "bca", "studentized"]}], ids=str)
def test_a_coefficient_by_another_name_has_its_row(fields):
    found = result(uneven(80), **{"formula": "y ~ x + z"} | fields, replicates=999, derived={"same": "x"})
    assert_holds(found.derived[0].model_dump(), found.terms[1].model_dump(exclude={"term", "odds_ratio"}))


@pytest.mark.parametrize("fields", JOBS, ids=str)
def test_the_exponential_of_a_coefficient_is_tested_against_one(fields):
    found = result(
        uneven(80), **{"formula": "y ~ x + z"} | fields, replicates=999, derived={"ratio": "exp(z)"}
    )
    (ratio,), term = found.derived, found.terms[2]
    assert (ratio.against, term.against, ratio.recommended) == (1, 0, term.recommended)
    assert ratio.p_value == pytest.approx(term.p_value, rel=1e-4)
    assert ends(ratio, ratio.recommended) == pytest.approx(np.exp(ends(term, term.recommended)), rel=1e-5)


def test_a_p_value_is_against_the_value_that_means_no_effect():
    expected = {
        **dict.fromkeys(["x - z", "z / x", "exp(x) - 1", "100 * (exp(x) - 1)", "x * z"], 0),
        **dict.fromkeys(["exp(10 * x)", "(exp(x - z))", "exp(x) / exp(z)", "2^x", "exp(x)^5"], 1),
        **dict.fromkeys(["100 * exp(x)", "-exp(x)", "1 / (1 + exp(-x))"]),
    }
    rows = result(uneven(200), "y ~ x + z", replicates=500, derived={text: text for text in expected}).derived
    assert {row.term: row.against for row in rows} == expected
    assert all((row.p_value is None) == (row.against is None) for row in rows)


def test_the_smallest_p_values_are_shown_as_bounds():
    tests = [{"hypothesis": "x = -9", "method": method} for method in ("wild", "jackknife")]
    finished = finish(uneven(900), "y ~ x + z", replicates=999, intervals=["percentile"], tests=tests)
    tested, terms = (
        [row[-1] for row in sheet.rows] for sheet in display.sheets(finished.summary.result, finished.spec)
    )
    assert (terms[1], tested) == ("≤ 0.002", ["≤ 0.001", "< 1e-16"])
    assert float(terms[2]) > 0.002
