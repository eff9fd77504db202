import numpy as np
import pytest

from bootfit.errors import BootfitError
from bootfit.stats.job import steps
from tests.stats.trial import estimates, fitted, matrix, predicted, quantile, replicates, resampled
from tests.stats.twins import codes, finish, result
from tests.stats.weighting import GAP, OBSERVED, TOTALS, R, arm_means, gap, raked, weighed

QUICK = {"replicates": 3, "intervals": ["percentile"]}
WEIGHTED = {"propensity": "t ~ x + z", "weights": "w", **QUICK}
DERIVED = {"gap": GAP, "upper": "quantile(y[t == 1], 0.75) - quantile(y[t == 0], 0.75)"}
RESPONSES = {"logistic": "event", "probit": "event", "gamma": "cost"}
MEANS = [{"of": "t", "scale": "mean"}]
each_target = pytest.mark.parametrize(
    "case", R["propensity"], ids=lambda case: f"{case['target']}, weighted {case['weighted']}"
)


def asked(case):
    propensity = {"formula": "t ~ x + z", "target": case["target"]}
    return {"propensity": propensity, "weights": "w" if case["weighted"] else None, **QUICK}


@each_target
def test_coefficients_statistics_and_balance_are_those_of_glm_by_hand(case):
    found = result(OBSERVED, "y ~ t + x", derived=DERIVED, **asked(case))
    assert estimates(found.terms) == pytest.approx(case["terms"])
    assert estimates(found.derived) == pytest.approx(case["derived"])
    balance = found.balance
    assert {row.term: row.before for row in balance.terms} == pytest.approx(case["before"])
    assert {row.term: row.after for row in balance.terms} == pytest.approx(case["after"], abs=1e-7)
    assert [balance.control.effective_size, balance.treated.effective_size] == pytest.approx(case["sizes"])
    assert (balance.treated.rows, sum(balance.treated.scores)) == pytest.approx((OBSERVED.t.sum(), 1))


@each_target
@pytest.mark.parametrize("model", RESPONSES)
def test_effects_add_each_arms_mean_residual(case, model):
    effects = [*MEANS, {"of": "t", "scale": "ratio"}]
    found = result(OBSERVED, f"{RESPONSES[model]} ~ t + x", model=model, effects=effects, **asked(case))
    control, treated = case[model]
    assert estimates(found.effects) == pytest.approx([control, treated, treated / control], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "formula", "fields"),
    [
        ("complete", None, {"derived": {"gap": "mean(m[t == 1]) - mean(m[t == 0])"}}),
        ("complete", "m ~ t", {"derived": {"gap": "t"}}),
        ("complete_of_y", "m ~ t", {"derived": {"gap": GAP}}),
        ("subset", "y ~ t", {"derived": {"gap": "t"}, "subset": "x > 2"}),
        ("by", None, {"derived": {"gap": GAP}, "by": "g"}),
        ("effects_by", "cost ~ t + x", {"model": "gamma", "effects": [{"of": "t", "by": "g"}]}),
    ],
)
def test_it_is_fitted_on_the_complete_rows_of_each_group(name, formula, fields):
    found = result(OBSERVED, formula, **fields, **WEIGHTED)
    assert estimates(found.derived or found.effects) == pytest.approx(np.ravel(R["chosen"][name]), rel=1e-5)


@pytest.mark.parametrize(
    ("target", "model", "fields"),
    [
        ("all", "gamma", {}),
        ("all", "logistic", {"weights": "w", "strata": "s", "cluster": "firm"}),
        ("treated", "probit", {"weights": "w", "cluster": "firm"}),
        ("overlap", "gamma", {"scheme": "bayesian"}),
    ],
)
def test_a_replicate_fits_the_weights_again(target, model, fields):
    response = RESPONSES[model]
    fields = fields | {"propensity": {"formula": "t ~ x + z", "target": target}, **QUICK}
    finished = finish(OBSERVED, f"{response} ~ t + x", model=model, derived=DERIVED, effects=MEANS, **fields)
    for k in range(3):
        rows = weighed(resampled(OBSERVED, finished, k + 1), target)
        weights = np.array(steps.replay(finished.job, k + 1).weights)
        assert weights[weights > 0] == pytest.approx(rows.both.to_numpy(), rel=1e-5)

        x = matrix(rows.t, rows.x)
        coefficients = fitted(model, x, rows[response], rows.both)
        means = arm_means(rows, rows[response] - predicted(model, x @ coefficients))
        for arm in (0, 1):
            predictions = predicted(model, matrix(0 * rows.t + arm, rows.x) @ coefficients)
            means[arm] += np.average(predictions, weights=rows.over)
        arms = [each.assign(weight=each.both) for _, each in rows.groupby("t")]
        control, treated = (quantile(each, each.y, 0.75, False) for each in arms)
        expected = {"terms": coefficients, "effects": means, "derived": [gap(rows), treated - control]}
        for section, values in expected.items():
            assert replicates(finished, section)[k] == pytest.approx(values, abs=1e-4), section


def test_a_replicate_fits_them_within_each_group():
    finished = finish(OBSERVED, None, derived={"gap": GAP}, by="g", **WEIGHTED)
    for k, found in enumerate(replicates(finished, "derived"), 1):
        groups = resampled(OBSERVED, finished, k).groupby("g")
        assert found == pytest.approx([gap(weighed(rows)) for _, rows in groups], rel=1e-5)


def test_it_is_fitted_with_the_calibrated_weights():
    finished = finish(OBSERVED, None, derived={"gap": GAP}, calibrate=TOTALS, **WEIGHTED)
    assert finished.summary.result.derived[0].estimate == pytest.approx(R["calibrated"]["propensity"])
    expected = [gap(weighed(raked(resampled(OBSERVED, finished, k)))) for k in (1, 2, 3)]
    assert replicates(finished, "derived")[:, 0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("strength", "target", "is_noted"), [(0.3, "all", False), (3, "all", True), (3, "overlap", False)]
)
def test_poor_overlap_is_noted_unless_the_target_avoids_it(strength, target, is_noted):
    frame = OBSERVED.assign(t=1 * (strength * OBSERVED.z > np.random.default_rng(0).logistic(size=240)))
    found = result(frame, "y ~ t", propensity={"formula": "t ~ z", "target": target}, replicates=20)
    assert ("poor_overlap" in {code for code, _ in codes(found)}) == is_noted


@pytest.mark.parametrize(
    "fields",
    [
        {"scheme": "wild"},
        {"scheme": "residual"},
        {"propensity": "region ~ x"},
        {"propensity": "x ~ z"},
        {"propensity": "t ~ absent"},
        {"propensity": "t ~ I(2 * t)"},
        {"subset": "t == 1", "formula": "y ~ x"},
    ],
    ids=str,
)
def test_what_cannot_give_refitted_weights_is_refused(fields):
    with pytest.raises(BootfitError):
        result(OBSERVED, **{"formula": "y ~ t", "propensity": "t ~ x + z", **QUICK} | fields)
