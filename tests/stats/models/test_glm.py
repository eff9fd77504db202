import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bootfit.errors import FitError, SeparationError
from bootfit.stats.models.glm import newton
from tests.stats.twins import codes, coefficients, ends, finish, result

R = json.loads((Path(__file__).parents[2] / "reference" / "glm.json").read_text())
DATA = pd.DataFrame(R["data"])


def label(case):
    return f"{case['model']}: {case['formula']}"


def fitted(case, frame=DATA, **fields):
    fields = {"weights": case.get("weights"), "intervals": ["percentile"], "replicates": 5} | fields
    return result(frame, case["formula"], model=case["model"], **fields)


def estimates(found):
    return [term.estimate for term in found.terms]


@pytest.mark.parametrize("case", R["cases"], ids=label)
def test_the_fit_is_rs(case):
    found = fitted(case)
    rows = [[term.estimate, *list(dict(term.classical).values())[:3]] for term in found.terms]
    np.testing.assert_allclose(rows, case["rows"], rtol=1e-6, atol=1e-30)
    figures = [getattr(found.fit, name) for name in case["fit"]]
    np.testing.assert_allclose(np.array(figures, float), np.array([*case["fit"].values()], float), rtol=1e-6)
    assert [term.robust.std_error for term in found.terms] == pytest.approx(case["hc3"], rel=1e-6)


@pytest.mark.parametrize("case", R["cases"], ids=label)
def test_clustered_errors_and_comparisons_are_rs(case):
    found = fitted(case, cluster="g", compare=case["compare"])
    assert [term.robust.std_error for term in found.terms] == pytest.approx(case["cr1"], rel=1e-6)
    # glm.nb's log-likelihood is a difference of log gammas, which at such counts leaves it fewer digits.
    digits = 1e-4 if label(case).startswith("negative_binomial: huge") else 1e-6
    assert [found.comparison.statistic, found.comparison.p_value] == pytest.approx(case["anova"], rel=digits)


@pytest.mark.parametrize("case", R["absorbed"], ids=label)
def test_absorbed_effects_are_fixests(case):
    accepted = "none" if case["model"] == "gamma" else None
    found = fitted(case, weights="w", cluster="g", bias_correction=accepted)
    assert estimates(found) == pytest.approx(case["estimates"], rel=1e-6)
    assert [term.robust.std_error for term in found.terms] == pytest.approx(case["cr1"], rel=1e-6)
    assert (found.rows.used, found.fit.deviance) == pytest.approx((case["used"], case["deviance"]), rel=1e-6)
    assert (("empty_groups", None) in codes(found)) == (case["used"] < len(DATA))


def test_the_likelihood_says_the_same_of_absorbed_effects_as_of_their_dummies():
    fields = {
        "intervals": ["profile", "saddlepoint"],
        "tests": [{"hypothesis": "x = 0.4", "method": "score"}],
    }
    absorbed, dummies = (
        result(DATA, formula, model="poisson", replicates=5, **fields)
        for formula in ("count ~ x | g + year", "count ~ x + factor(g) + factor(year)")
    )
    for name in fields["intervals"]:
        assert ends(absorbed.terms[0], name) == pytest.approx(ends(dummies.terms[1], name), rel=1e-6)
    assert absorbed.tests[0].p_value == pytest.approx(dummies.tests[0].p_value, rel=1e-6)


@pytest.mark.parametrize("case", [case for case in R["cases"] if case["weights"]], ids=label)
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 60), (1e12, -60)])
def test_the_scale_of_weights_and_the_level_of_an_offset_change_no_slope(case, scale, shift):
    found = fitted(case, DATA.assign(w=DATA.w * scale, o=DATA.o + shift))
    assert estimates(found)[1:] == pytest.approx([row[0] for row in case["rows"][1:]], rel=1e-6)


@pytest.mark.parametrize("model", ["poisson", "gamma", "negative_binomial"])
def test_levels_of_very_different_sizes_each_get_their_mean(model):
    y = (DATA["count"] + 1) * np.array([1, 1e4, 1e12])[DATA.f - 1]
    found = result(DATA.assign(y=y), "y ~ 0 + factor(f)", model=model, replicates=50)
    assert estimates(found) == pytest.approx(np.log(y.groupby(DATA.f).mean()).tolist(), rel=1e-9)
    assert all(0 < term.sd < 0.3 for term in found.terms)


@pytest.mark.parametrize("model", ["poisson", "gamma"])
@pytest.mark.parametrize("seed", range(5))
def test_a_long_tailed_term_and_a_wild_offset_still_solve_the_score_equations(model, seed):
    random = np.random.default_rng(seed)
    z, o = random.normal(size=(2, 100))
    frame = pd.DataFrame({"x": np.exp(3 * z), "o": 10 * o, "y": np.ceil(1e6 * np.exp(2 * z))})
    finished = finish(frame, "y ~ x + offset(o)", model=model, replicates=100)
    intercept, slope = estimates(finished.summary.result)
    predictor = intercept + slope * frame.x + frame.o
    observed, expected = (
        (frame.y, np.exp(predictor)) if model == "poisson" else (frame.y / np.exp(predictor), 1)
    )
    for column in (np.ones(100), frame.x):
        assert np.sum(column * observed) == pytest.approx(np.sum(column * expected), rel=1e-8)
    assert np.isfinite(coefficients(finished)).all()


def test_counts_that_are_not_overdispersed_get_the_poisson_fit():
    poisson, limit = (
        finish(DATA, "event ~ x", model=model, replicates=50) for model in ("poisson", "negative_binomial")
    )
    assert limit.summary.result.fit.theta is None
    assert limit.summary.result.fit.aic == pytest.approx(poisson.summary.result.fit.aic + 2)
    np.testing.assert_allclose(coefficients(limit), coefficients(poisson), atol=1e-8)


@pytest.mark.parametrize(
    ("model", "formula", "error", "cause", "hint"),
    [
        ("poisson", "x ~ z", FitError, "cannot be negative, but x is -0.626 in row 1", "subset"),
        ("negative_binomial", "I(0 * count) ~ x", FitError, "is 0 in every row", "above 0"),
        ("poisson", "I(0 * count) ~ x | firm", FitError, "is 0 in every row", "above 0"),
        ("gamma", "count ~ x", FitError, "above 0, but count is 0", "model: poisson"),
        ("probit", "I(events / trials) ~ x", FitError, "0 and 1", "cbind(events, others)"),
        ("probit", "I(x > 0) ~ x", SeparationError, "separated: x can", "subset"),
        ("poisson", "sparse ~ I(firm < 3)", SeparationError, r"I\(firm < 3\) is TRUE", "Merge"),
        ("poisson", "sparse ~ x + pmax(firm, 3) + firm", SeparationError, "a combination of pmax", "subset"),
        ("negative_binomial", "sparse ~ x + I(firm >= 3)", SeparationError, "counts are all 0", "Merge"),
    ],
)
def test_data_with_no_estimate_fail_with_the_cause_and_a_way_out(model, formula, error, cause, hint):
    with pytest.raises(error, match=cause) as raised:
        result(DATA, formula, model=model)
    assert hint in str(raised.value)


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 1)
    with pytest.raises(FitError, match="did not converge"):
        result(DATA, "count ~ x", model="poisson")
