import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError
from tests.stats.firms import FIRMS, R, by_term
from tests.stats.trial import fitted, matrix, mean, replicates, resampled
from tests.stats.twins import assert_drawn_in, ends, finish, result

BOTH = {"cluster": ["firm", "year"]}


@pytest.mark.parametrize("expected", R["two_way"], ids=lambda each: each["model"])
def test_the_robust_error_is_that_of_vcovcl(expected):
    found = result(FIRMS, expected["formula"], model=expected["model"], replicates=5, **BOTH)
    assert by_term(found.terms, lambda row: row.robust.std_error) == pytest.approx(
        expected["errors"], rel=1e-5
    )


@pytest.mark.parametrize("scheme", ["pairs", "rescaled", "bayesian"])
@pytest.mark.parametrize(("response", "model"), [("y", "linear"), ("count", "poisson")])
def test_a_replicate_is_the_fit_under_the_product_of_two_resamples_drawn_in(response, model, scheme):
    asked = {"derived": {"it": "mean(y[z3 == 1])"}, "weights": "w", "model": model, "scheme": scheme}
    finished = finish(FIRMS, f"{response} ~ x", replicates=4, **asked, **BOTH)
    resamples = [resampled(FIRMS, finished, k) for k in range(1, 5)]
    refits = [
        [
            *fitted(model, matrix(rows.x), rows[response], rows.weight),
            mean(rows[rows.z3 == 1], rows.y[rows.z3 == 1]),
        ]
        for rows in resamples
    ]
    drawn = np.hstack([replicates(finished, each) for each in ("terms", "derived")])
    assert_drawn_in(drawn, refits, finished.summary.result.quantities())
    for rows in resamples:
        ways = (
            np.hstack([rows[name].to_numpy()[:, None] == rows[name].unique() for name in BOTH["cluster"]])
            * 1.0
        )
        assert ways @ np.linalg.lstsq(ways, np.log(rows.drawn))[0] == pytest.approx(
            np.log(rows.drawn), abs=1e-9
        )


@pytest.mark.parametrize("shared", [0, 1])
def test_the_sd_of_a_mean_on_a_full_grid_is_the_true_one(shared):
    """The plain product of two resamples would count the rows' own noise three times."""
    random, (firm, year), sds = np.random.default_rng(0), np.mgrid[:24, :18].reshape(2, -1), []
    for _ in range(20):
        y = shared * (random.normal(size=24)[firm] + random.normal(size=18)[year]) + random.normal(size=432)
        frame = pd.DataFrame({"y": y, "firm": firm, "year": year})
        sds.append(result(frame, "y ~ 1", replicates=500, **BOTH).terms[0].sd)
    assert np.mean(sds) == pytest.approx(np.sqrt(shared / 24 + shared / 18 + 1 / 432), rel=0.15)


@pytest.mark.parametrize(
    ("formula", "fields"),
    [
        ("y ~ x + treated + z1", {}),
        ("y ~ x + d | firm + year", {"weights": "w"}),
        ("event ~ x", {"model": "logistic"}),
        (None, {"derived": {"gap": "mean(y[treated == 1]) - mean(y[treated == 0])", "total": "sum(y)"}}),
        (None, {"models": {"a": "y ~ x", "b": {"formula": "y ~ x + d", "subset": "firm > 3"}}}),
    ],
)
def test_the_interval_takes_the_largest_of_three_one_way_variances(formula, fields):
    def rows(cluster):
        asked = {"intervals": ["jackknife"], "scheme": "pairs", "replicates": 5}
        found = result(FIRMS, formula, cluster=cluster, **asked, **fields).quantities()
        errors = [np.ptp(ends(row, "jackknife")) / 2 / stats.t.ppf(0.975, row.effective_df) for row in found]
        return np.square(errors), np.array([row.effective_df for row in found])

    (first, first_df), (second, second_df), (cells, _) = map(rows, ("firm", "year", "firm^year"))
    variances, df = rows(["firm", "year"])
    assert variances == pytest.approx(np.max([first, second, first + second - cells], axis=0))
    satterthwaite = variances**2 / (first**2 / first_df + second**2 / second_df)
    assert df == pytest.approx(np.maximum(satterthwaite, np.minimum(first_df, second_df)))


def test_every_kind_of_quantity_and_test_has_an_answer():
    asked = {
        "derived": {"median": "median(y)", "ratio": "exp(x)", "r": "cor(x, y)"},
        "effects": [{"of": "z3", "scale": "ratio"}],
        "tests": ["x = 0", ["x = 0", "z3 = 0"], "median = 0"],
    }
    found = result(
        FIRMS, "event ~ x + z3", model="logistic", simultaneous=True, replicates=400, **asked, **BOTH
    )
    for row in found.quantities():
        lower, upper = ends(row, row.recommended)
        assert lower < row.estimate < upper
    assert [each.method for each in found.tests] == ["jackknife", "jackknife", "order"]
    assert found.tests[0].p_value == pytest.approx(found.terms[1].p_value)
    assert found.tests[1].p_value < 0.05


def test_a_level_that_is_one_cluster_of_either_way_has_no_interval():
    found = result(FIRMS, "y ~ x + factor(year)", replicates=50, **BOTH)
    assert [row.term for row in found.terms if row.sd is not None] == ["x"]


@pytest.mark.parametrize("texts", [["firm", "year"], ["firm, year"], ['["firm", "year"]']])
def test_flags_and_forms_may_spell_the_pair_in_any_way(texts):
    fields = Spec.parse_text({"formula": ["y ~ x"], "cluster": texts}).model_dump(exclude_unset=True)
    assert finish(FIRMS, replicates=5, **fields).spec.cluster == ["firm", "year"]


def test_a_column_with_a_comma_in_its_name_is_still_one():
    assert (
        finish(FIRMS.assign(**{"firm, year": FIRMS.state}), "y ~ x", cluster="firm, year").spec.cluster
        == "firm, year"
    )


@pytest.mark.parametrize(
    ("formula", "fields", "message"),
    [
        ("y ~ x", {"cluster": ["firm", "year", "g"]}, "one column, or two"),
        ("y ~ x", {"cluster": ["firm", "Firm"]}, "same groups twice"),
        ("y ~ x", {"subset": "year == 2001"}, "one cluster of year"),
        ("y ~ x", {"scheme": "wild"}, "Leave scheme out"),
        ("y ~ x", {"strata": "g"}, "Drop strata"),
        ("y ~ x + d", {"compare": "y ~ x"}, "in tests"),
        ("y ~ lag(x)", {}, "Set panel"),
        *(
            ("y ~ x", {"intervals": [name]}, "with two-way clusters")
            for name in ("bca", "studentized", "calibrated", "inverted")
        ),
        ("y ~ x", {"tests": [{"hypothesis": "x = 0", "method": "wild"}]}, "with two-way clusters"),
    ],
)
def test_what_needs_independent_units_is_refused(formula, fields, message):
    with pytest.raises(BootfitError, match=message):
        result(FIRMS, formula, replicates=5, **BOTH | fields)
