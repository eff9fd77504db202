import numpy as np
import pandas as pd
import pytest

from bootfit.errors import FitError, FormulaError, SpecError
from bootfit.presentation import display
from bootfit.stats.models.basis.within import SparseEffects
from tests.stats.twins import codes, coefficients, ends, finish, result, sandwich

NESTED_IN = {"firm": ("firm", "region"), "year": ("year",)}


def panel():
    random = np.random.default_rng(0)
    firm = np.append(random.integers(14, size=89), 14)
    frame = pd.DataFrame({"firm": firm, "year": random.integers(6, size=90), "w": random.uniform(0.5, 3, 90)})
    frame = frame.assign(x=random.normal(size=90) + firm, z=random.normal(size=90), region=firm % 5)
    frame.loc[3, "z"] = 300
    return frame.assign(
        y=frame.x + np.sin(firm) + frame.year + random.normal(size=90), kind=random.choice(["p", "q"], 90)
    )


def numbers(term):
    ends = [[each.lower, each.upper] for name, each in sorted(term.intervals.items())]
    return np.array(
        [
            term.estimate,
            term.sd,
            term.effective_df,
            term.classical.std_error,
            *np.ravel(ends),
        ],
        float,
    )


@pytest.mark.parametrize("factors", [["firm"], ["year", "firm"]])
@pytest.mark.parametrize(
    "fields",
    [
        {"scheme": "pairs"},
        {"cluster": "firm"},
        {"cluster": "region", "weights": "w"},
        {"cluster": "year", "weights": "w"},
        {"scheme": "bayesian", "weights": "w"},
        {"strata": "region", "scheme": "pairs"},
        {"strata": "region", "cluster": "firm"},
        {"scheme": "residual"},
        {"scheme": "wild", "cluster": "year"},
    ],
)
def test_everything_is_as_with_dummies(factors, fields):
    intervals = [
        "jackknife",
        "bca",
        "inverted",
        *["studentized"] * (fields.get("scheme") in ("residual", "wild")),
    ]
    fields = fields | {
        "replicates": 64,
        "level": 0.8,
        "intervals": intervals,
        "tests": [{"hypothesis": ["x = 1", "z"]}],
    }
    absorbed, dummies = (
        finish(panel(), f"y ~ x + z + kind{rest}", compare=f"y ~ x{rest}", **fields)
        for rest in (f" | {' + '.join(factors)}", "".join(f" + factor({each})" for each in factors))
    )
    np.testing.assert_allclose(coefficients(absorbed), coefficients(dummies)[:, 1:4], atol=1e-8)
    ours, theirs = absorbed.summary.result, dummies.summary.result
    assert [term.term for term in ours.terms] == ["x", "z", "kindq"]
    np.testing.assert_allclose(
        list(map(numbers, ours.terms)), list(map(numbers, theirs.terms[1:4])), rtol=1e-6
    )
    nested = [each for each in factors if fields.get("cluster") in NESTED_IN[each]]
    left_out = sum(panel()[each].nunique() - 1 for each in nested)
    smaller = np.sqrt(theirs.fit.df_residual / (theirs.fit.df_residual + left_out))
    assert ours.terms[0].robust.std_error == pytest.approx(theirs.terms[1].robust.std_error * smaller)
    assert dict(ours.fit) == pytest.approx(dict(theirs.fit))
    assert ours.tests[0].p_value == pytest.approx(theirs.tests[0].p_value)
    assert ours.comparison.statistic == pytest.approx(theirs.comparison.statistic)
    assert ours.comparison.resampled_p_value == pytest.approx(theirs.comparison.resampled_p_value)
    assert ours.influence[0].cooks_distance == pytest.approx(theirs.influence[0].cooks_distance)


def test_what_was_absorbed_is_given_with_its_levels():
    found = result(panel(), "y ~ x | year + firm", replicates=9)
    assert found.absorbed == {"year": 6, "firm": 15}
    assert display.absorbed(found) == "year (6 levels), firm (15 levels)"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + kind | kind + z", "kind is on both sides.*ivreg's spelling; here, write y ~ kind . x ~ z"),
        ("y ~ x + firm | firm", "firm is on both sides.*write y ~ x . firm"),
        ("y ~ x | z", "z is a continuous number.*factor.z."),
        ("y ~ x * kind | kind + log(w)", "log.w. is a continuous number"),
    ],
)
def test_instruments_are_not_taken_for_effects(formula, message):
    with pytest.raises((FormulaError, FitError), match=message):
        result(panel(), formula)


def test_an_absorbed_factor_may_interact_with_a_term():
    assert result(panel(), "y ~ x * kind | kind", replicates=9).absorbed == {"kind": 2}


@pytest.mark.parametrize(
    ("formula", "fields", "scheme"),
    [
        ("y ~ x | level", {}, "wild"),
        ("y ~ x + factor(level)", {}, "wild"),
        ("y ~ x + z | level", {"compare": "y ~ x | level"}, "rescaled"),
        ("y ~ x | level", {"strata": "level"}, "rescaled"),
        ("y ~ x + factor(level)", {"strata": "level"}, "rescaled"),
        ("y ~ x | level", {"cluster": "row"}, "rescaled"),
    ],
    ids=str,
)
def test_levels_of_two_rows_get_the_sd_of_their_differences(formula, fields, scheme):
    frame = pd.DataFrame(np.random.default_rng(3).normal(size=(300, 3)), columns=["x", "y", "z"])
    frame = frame.assign(row=np.arange(300), level=np.arange(300) // 2)
    x, y = (frame[name].to_numpy().reshape(-1, 2) @ [1, -1] for name in "xy")
    error = np.sqrt(sandwich(x[:, None], y)[1][0, 0])
    finished = finish(frame, formula, replicates=2000, **fields)
    slope = next(term for term in finished.summary.result.terms if term.term == "x")
    assert finished.spec.scheme == scheme
    assert slope.sd == pytest.approx(error, rel=0.07)
    assert np.ptp(ends(slope, "jackknife")) == pytest.approx(2 * 2 * error, rel=0.07)
    paired = result(frame, formula, replicates=9, **fields | {"scheme": "pairs"})
    assert ("small_groups", None) in codes(paired)


@pytest.mark.parametrize("scheme", [None, "rescaled", "pairs", "bayesian"])
def test_a_product_across_models_counts_each_pair_once_in_its_jackknife(scheme):
    x, z, y = np.random.default_rng(2).normal(size=(3, 160)).cumsum(axis=0)
    frame = pd.DataFrame({"x": x, "z": z, "y": y, "pair": np.arange(160) // 2})

    def indirect(x, z, y):
        return x @ z / (x @ x) * np.linalg.lstsq(np.column_stack([x, z]), y)[0][1]

    gaps = np.array([column[::2] - column[1::2] for column in (x, z, y)])
    without_each = [indirect(*np.delete(gaps, pair, axis=1)) for pair in range(80)]
    models = {"m": {"formula": "z ~ x | pair"}, "y": {"formula": "y ~ x + z | pair"}}
    asked = {"models": models, "derived": {"indirect": "m$x * y$z"}, "scheme": scheme}
    (found,) = result(frame, None, replicates=99, **asked).derived
    assert found.estimate == pytest.approx(indirect(*gaps))
    assert found.robust.std_error == pytest.approx(np.sqrt(79 * np.var(without_each)), rel=0.02)


def test_a_term_that_the_effects_explain_is_aliased():
    found = result(panel(), "y ~ I(1e6 + region / 7) + x + I(year - firm) | firm + year", replicates=9)
    assert [term.estimate is None for term in found.terms] == [True, False, True]
    assert "no_intercept" not in {code for code, _ in codes(found)}


def test_a_factor_may_have_far_more_levels_than_a_design_has_columns():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(60_000, 2)), columns=["x", "y"]).assign(
        firm=np.arange(60_000) // 3
    )
    within = frame - frame.groupby("firm").transform("mean")
    (slope,) = result(frame, "y ~ . | firm", cluster="firm", replicates=64).terms
    assert slope.estimate == pytest.approx(within.x @ within.y / (within.x @ within.x))


@pytest.mark.parametrize(
    ("formula", "fields", "error"),
    [
        ("y ~ 1 | firm", {}, FormulaError),
        ("y ~ x | firm | z", {}, FormulaError),
        ("y ~ x | firm:year", {}, FormulaError),
        ("y ~ region | firm", {}, FitError),
        ("y ~ x | firm", {"predict": [{"x": 1}]}, SpecError),
        ("y ~ x | firm", {"intervals": ["studentized"]}, SpecError),
        ("y ~ x | firm", {"order_by": "year"}, SpecError),
        ("y ~ x + z | firm", {"compare": "y ~ x"}, SpecError),
    ],
)
def test_what_absorbing_cannot_do_is_refused(formula, fields, error):
    with pytest.raises(error):
        result(panel(), formula, **fields)


@pytest.mark.parametrize(
    "fields",
    [{"scheme": "pairs"}, {"cluster": "firm", "weights": "w"}, {"cluster": "day"}, {"scheme": "bayesian"}],
)
def test_many_levels_of_other_factors_stay_sparse_and_give_what_dummies_do(fields):
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(330, 3)), columns=["x", "z", "y"]).assign(
        firm=np.arange(330) // 4, day=random.integers(70, size=330), shift=random.integers(3, size=330)
    )
    frame = frame.assign(w=random.lognormal(size=330), rare=np.arange(330) % 100 == 0, x=frame.x + frame.day)
    absorbed, dummies = (
        finish(frame, f"y ~ x + z + rare {rest}", replicates=48, **fields)
        for rest in ("| firm + day + shift", "+ factor(firm) + factor(day) + factor(shift)")
    )
    assert isinstance(absorbed.job.study.refitter.equations, SparseEffects)
    np.testing.assert_allclose(coefficients(absorbed), coefficients(dummies)[:, 1:4], atol=1e-7)
    assert np.isfinite(coefficients(absorbed)[:, 0]).any()


@pytest.mark.parametrize("fields", [{"scheme": "bayesian"}, {"cluster": "firm"}], ids=str)
def test_r_squared_with_sparse_dummies_is_that_with_dense_ones(fields):
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(600, 2)), columns=["x", "y"])
    frame = frame.assign(firm=np.arange(600) // 6, day=random.integers(70, size=600))
    absorbed, dummies = (
        finish(frame, f"y ~ x {rest}", replicates=16, derived={"fit": "r_squared"}, **fields)
        for rest in ("| firm + day", "+ factor(firm) + factor(day)")
    )
    assert isinstance(absorbed.job.study.refitter.equations, SparseEffects)
    ours, theirs = (finished.summary.result.derived[0] for finished in (absorbed, dummies))
    assert ends(ours, "percentile") == pytest.approx(ends(theirs, "percentile"))
