from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bootfit.errors import FitError
from tests.stats.designs import SURVEY, R
from tests.stats.twins import codes, design, ends, result, sandwich, uneven

CASES = [
    *(
        ({"hypothesis": "x - 2 * z = 0.5", "alternative": side}, [[0, 1, -2]], [0.5])
        for side in ("two-sided", "less", "greater")
    ),
    ({"hypothesis": ["x = 1", "z = 0"]}, [[0, 1, 0], [0, 0, 1]], [1, 0]),
]


def brute_force(frame, case, new_errors, cluster=None):
    """The statistic, and the share of refits under the null that are as extreme."""
    test, contrasts, values = case[0], np.array(case[1]), case[2]
    x, y = design(frame), frame.y.to_numpy()

    def statistic(response):
        coefficients, covariance = sandwich(x, response, cluster)
        gaps, variance = contrasts @ coefficients - values, contrasts @ covariance @ contrasts.T
        return gaps @ np.linalg.solve(variance, gaps) if len(gaps) > 1 else gaps[0] / np.sqrt(variance[0, 0])

    free = x @ np.linalg.svd(contrasts)[2][len(values) :].T
    hat = free @ np.linalg.pinv(free)
    residuals = (np.eye(len(y)) - hat) @ (y - x @ np.linalg.pinv(contrasts) @ values)
    draws = np.array([statistic(y - residuals + errors) for errors in new_errors(residuals, np.diag(hat))])
    size = {"less": np.negative, "greater": np.positive}.get(test.get("alternative"), np.abs)
    return statistic(y), np.mean(size(draws) >= size(statistic(y)) - 1e-9)


def assert_agrees(frame, test, expected, patterns, **fields):
    exact, sampled = (
        result(frame, "y ~ x + z", tests=[test], replicates=count, **fields).tests[0]
        for count in (patterns, patterns - 1)
    )
    assert (exact.statistic, exact.p_value) == pytest.approx(expected)
    assert (exact.exact, exact.draws, sampled.exact, sampled.draws) == (True, patterns, False, patterns - 1)
    assert sampled.p_value == pytest.approx(expected[1], abs=1.7 / np.sqrt(patterns))
    assert sampled.p_value * patterns == pytest.approx(round(sampled.p_value * patterns))


@pytest.mark.parametrize("case", CASES)
def test_the_wild_test_by_row_is_brute_force(case):
    frame, signs = uneven(9), np.array(list(product([1, -1], repeat=9)))
    expected = brute_force(frame, case, lambda residuals, leverage: signs * residuals / np.sqrt(1 - leverage))
    assert_agrees(frame, {**case[0], "method": "wild"}, expected, 512)


@pytest.mark.parametrize("case", CASES)
def test_the_wild_test_by_cluster_is_brute_force(case):
    frame, signs = uneven(), np.array(list(product([1, -1], repeat=8)))
    expected = brute_force(
        frame, case, lambda residuals, _: signs[:, frame.g] * residuals, frame.g.to_numpy()
    )
    assert_agrees(frame, case[0], expected, 256, cluster="g", wild_weights="rademacher")


@pytest.mark.parametrize("case", CASES)
def test_the_permutation_test_is_brute_force(case):
    frame = uneven().head(6)
    expected = brute_force(frame, case, lambda residuals, _: permutations(residuals))
    assert_agrees(frame, {**case[0], "method": "permutation"}, expected, 720)


@pytest.mark.parametrize("case", CASES)
def test_permutations_stay_within_strata(case):
    frame = uneven(8).assign(s=[0, 1] * 4)
    orders = [np.ravel(pair, "F") for pair in product(permutations([0, 2, 4, 6]), permutations([1, 3, 5, 7]))]
    expected = brute_force(frame, case, lambda residuals, _: residuals[orders])
    test = result(frame, "y ~ x + z", tests=[{**case[0], "method": "permutation"}], strata="s").tests[0]
    assert (test.p_value, test.draws, test.exact) == (pytest.approx(expected[1]), 576, True)


@pytest.mark.parametrize("method", ["jackknife", "studentized", "envelope"])
def test_a_test_at_an_endpoint_has_the_intervals_tail(method):
    lower, upper = ends(result(uneven(), "y ~ x + z", replicates=999, intervals=[method]).terms[1], method)
    sides = [(lower, "two-sided"), (lower, "greater"), (upper, "less")]
    tests = [{"hypothesis": f"x = {value}", "alternative": side, "method": method} for value, side in sides]
    found = result(uneven(), "y ~ x + z", replicates=999, tests=tests).tests
    assert [test.p_value for test in found] == pytest.approx([0.05, 0.025, 0.025])


@pytest.mark.parametrize("scale", [1, 1e9, 1e-9])
def test_four_clusters_are_enumerated_whatever_the_units(twelve, scale):
    found = result(
        twelve.assign(x=twelve.x * scale), "y ~ x", cluster="g", wild_weights="rademacher", tests=["x = 0"]
    )
    assert found.terms[1].estimate * scale == pytest.approx(1.115385)
    test = found.tests[0]
    assert (test.statistic, test.p_value, test.exact) == (pytest.approx(28.6187, abs=1e-4), 2 / 16, True)


@pytest.mark.parametrize("replicates", [15, 16, 17, 9999])
def test_webb_weights_give_a_p_value_at_any_count(twelve, replicates):
    test = result(
        twelve, "y ~ x", cluster="g", wild_weights="webb", tests=["x = 0"], replicates=replicates
    ).tests[0]
    assert (test.exact, test.draws) == (False, replicates)
    assert 1 / (replicates + 1) <= test.p_value < 0.5


def test_petersens_panel(public_data):
    panel = pd.read_csv(public_data / "data" / "PetersenCL.csv")
    slope = result(panel, "y ~ x", cluster="firm", replicates=2).terms[1]
    assert slope.robust.std_error == pytest.approx(0.050596, abs=1e-6)
    test = result(panel, "y ~ x", cluster="year", wild_weights="rademacher", tests=["x = 1"]).tests[0]
    assert (test.statistic, test.p_value, test.exact) == (pytest.approx(1.043264), 334 / 1024, True)


def test_more_hypotheses_than_clusters_can_test_have_no_p_value():
    found = result(uneven(), "y ~ x + z", cluster="s", tests=[{"hypothesis": ["x", "z"]}], replicates=99)
    assert found.tests[0].p_value is None
    assert ("no_test", None) in codes(found)


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ({"hypothesis": ["x = 0", "2 * x = 1"]}, "repeats or contradicts"),
        ({"hypothesis": "(Intercept) = 0", "method": "permutation"}, "overall level"),
        ("I(2 * x) = 0", "aliased"),
    ],
)
def test_a_hypothesis_that_cannot_be_tested_is_refused(twelve, test, cause):
    with pytest.raises(FitError, match=cause):
        result(twelve, "y ~ x + I(2 * x)", tests=[test])


def test_a_joint_logistic_test_is_raos():
    test = {"hypothesis": [f"`factor(w){level}` = 0" for level in range(2, 8)]}
    (found,) = result(
        SURVEY, "I(y > median(y)) ~ x + factor(w)", model="logistic", tests=[test], replicates=9
    ).tests
    assert found.method == "score"
    assert {"statistic": found.statistic, "p_value": found.p_value} == pytest.approx(R["rao"], rel=1e-5)


def test_the_joint_jackknife_test_of_balanced_clusters_is_hotellings():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(36) // 3, "arm": list("abc") * 12, "y": random.normal(size=36)})
    (found,) = result(
        frame, "y ~ arm", cluster="g", tests=[{"hypothesis": ["armb", "armc"]}], replicates=9
    ).tests
    y = frame.y.to_numpy().reshape(12, 3)
    gaps = y[:, 1:] - y[:, :1]
    t_squared = 12 * gaps.mean(axis=0) @ np.linalg.solve(np.cov(gaps.T), gaps.mean(axis=0))
    assert (found.method, found.p_value) == (
        "jackknife",
        pytest.approx(stats.f.sf(t_squared * 10 / 22, 2, 10)),
    )


@pytest.mark.parametrize(
    "fields",
    [{}, {"cluster": "g"}, {"strata": "s"}, {"model": "logistic"}, {"model": "logistic", "weights": "w"}],
    ids=str,
)
def test_the_default_test_agrees_with_the_recommended_interval(fields):
    found = result(uneven(400), "I(y > 2) ~ x + z", tests=["z = 0"], replicates=500, **fields)
    term, (test,) = found.terms[2], found.tests
    assert (test.method, test.p_value) == (term.recommended, pytest.approx(term.p_value))
    assert term.recommended == ("profile" if fields == {"model": "logistic"} else "jackknife")


@pytest.mark.parametrize("events", [(14, 6), (9, 8), (3, 10)])
def test_a_one_sided_logistic_test_is_a_two_by_two_tables_r_star_and_near_its_mid_p(events):
    rows = [(arm, int(row < count)) for arm, count in zip((1, 0), events, strict=True) for row in range(25)]
    test = {"hypothesis": "x = 0", "alternative": "greater"}
    (found,) = result(
        pd.DataFrame(rows, columns=["x", "y"]), "y ~ x", model="logistic", tests=[test], replicates=9
    ).tests
    exact = stats.hypergeom(50, sum(events), 25)
    mid_p = exact.sf(events[0]) + exact.pmf(events[0]) / 2
    assert found.method == "saddlepoint"
    assert stats.norm.ppf(found.p_value) == pytest.approx(stats.norm.ppf(mid_p), rel=0.04)
    table, pooled = np.array([events, np.subtract(25, events)]), sum(events) / 50
    log_odds, ratio = (
        np.log(table[0] / table[1]) @ [1, -1],
        stats.chi2_contingency(table, False, "log-likelihood"),
    )
    root = np.copysign(np.sqrt(ratio.statistic), log_odds)
    wald = log_odds * np.sqrt(table.prod() / 25**2 / (50 * pooled * (1 - pooled)))
    assert stats.norm.isf(found.p_value) == pytest.approx(root + np.log(wald / root) / root, rel=1e-5)
