import pytest

from tests.stats.trial import TRIAL
from tests.stats.twins import result


@pytest.mark.parametrize(("formula", "model"), [("y ~ g * t", "linear"), ("event ~ g * t", "logistic")])
def test_a_term_is_the_joint_test_of_its_coefficients(formula, model):
    tests = [["g", "g:t"], ["gb", "gc", "gb:t", "gc:t"], "g:t", ["gb:t = 0", "gc:t = 0"]]
    found = [
        (each.statistic, each.p_value)
        for each in result(TRIAL, formula, model=model, tests=tests, replicates=200).tests
    ]
    assert (found[0], found[2]) == (found[1], found[3])


def test_a_term_of_one_of_several_models_is_tested_as_in_its_own_job():
    fields = {"replicates": 20, "cluster": "firm"}
    (lone,) = result(TRIAL, "y ~ factor(k) + m", tests=["factor(k) = 0"], **fields).tests
    models = {"a": "cost ~ x", "b": "y ~ factor(k) + m"}
    (shared,) = result(TRIAL, None, models=models, tests=["b$factor(k) = 0"], **fields).tests
    assert (shared.statistic, shared.p_value) == pytest.approx((lone.statistic, lone.p_value))


def test_a_test_of_any_quantity_agrees_with_its_row():
    fields = {
        "models": {"a": "m ~ x", "b": {"formula": "event ~ x + m + t", "model": "logistic"}},
        "effects": [{"of": "t", "model": "b", "scale": "ratio", "name": "risk"}],
        "derived": {
            "indirect": "a$x * b$m",
            "r": "cor(z, y)",
            "gap": "median(y[t == 1]) - median(y[t == 0])",
        },
        "replicates": 400,
    }
    found = result(TRIAL, None, tests=["risk", "indirect = 0", "cor(z, y) = 0", "gap"], **fields)
    rows = [*found.effects, *found.derived]
    assert [each.p_value for each in found.tests] == pytest.approx([each.p_value for each in rows])
    at_ends = [f"{each.term} = {each.intervals[each.recommended].upper}" for each in rows]
    assert [each.p_value for each in result(TRIAL, None, tests=at_ends, **fields).tests] == pytest.approx(
        [0.05] * 4, abs=0.01
    )


def test_a_joint_test_across_models_is_near_that_within_one():
    fields = {"tests": [{"hypothesis": ["a$z = 0", "b$w = 0"], "method": "jackknife"}], "replicates": 20}
    (across,) = result(TRIAL, None, models={"a": "y ~ z + w", "b": "y ~ w + z"}, **fields).tests
    fields["tests"][0]["hypothesis"] = ["z = 0", "w = 0"]
    (within,) = result(TRIAL, "y ~ z + w", **fields).tests
    assert across.p_value == pytest.approx(within.p_value, rel=0.1)
