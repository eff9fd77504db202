import numpy as np
import pytest

from bootfit.errors import BootfitError
from tests.stats.trial import TRIAL, R, estimates, replicates
from tests.stats.twins import codes, ends, finish, result


@pytest.mark.parametrize(
    "case", R["effects"], ids=lambda case: f"{case['spec']['model']} {case['spec']['formula']}"
)
def test_effects_are_those_of_marginaleffects(case):
    found = result(TRIAL, **case["spec"], replicates=5, intervals=["percentile"])
    assert estimates(found.effects) == pytest.approx(case["values"], rel=2e-5, abs=1e-7)


def test_rows_go_by_group_then_setting_then_contrast():
    found = result(
        TRIAL, "y ~ g * z + t", effects=[{"of": "g", "by": "t", "at": {"z": [1, 0]}}], replicates=5
    )
    assert [(each.by["t"], each.at["z"], each.contrast) for each in found.effects] == [
        (t, z, contrast) for t in (0, 1) for z in (1, 0) for contrast in ("b - a", "c - a")
    ]


def test_effects_among_different_rows_have_different_names():
    effects = ["t", {"of": "t", "among": "t == 1"}, {"of": "t", "among": "t == 0"}]
    found = result(TRIAL, "y ~ t * z", effects=effects, replicates=5)
    assert [each.term for each in found.effects] == [
        "t: 1 - 0",
        "t: 1 - 0, among t == 1",
        "t: 1 - 0, among t == 0",
    ]


@pytest.mark.parametrize("formula", ["y ~ x + t", "y ~ x + t | firm"])
def test_an_effect_that_is_a_coefficient_has_its_row(formula):
    found = result(TRIAL, formula, effects=["x", "t"], replicates=50)
    for effect, term in zip(found.effects, found.terms[-2:], strict=True):
        assert (effect.sd, *ends(effect, term.recommended)) == pytest.approx(
            (term.sd, *ends(term, term.recommended))
        )


def test_a_slope_is_not_stopped_by_a_step_in_another_column():
    found = result(TRIAL, "y ~ x + I(x * (g == 'a')) + ifelse(z > 0, x, 0)", effects=["x"], replicates=5)
    shares = [0, 1, (TRIAL.g == "a").mean(), (TRIAL.z > 0).mean()]
    assert found.effects[0].estimate == pytest.approx(np.dot(estimates(found.terms), shares))


def test_a_lag_has_a_slope_unless_it_is_in_a_step():
    found = result(TRIAL, "y ~ lag(x)", effects=["lag(x)"], replicates=5)
    assert found.effects[0].estimate == pytest.approx(found.terms[1].estimate)
    with pytest.raises(BootfitError, match="in steps"):
        result(TRIAL, "y ~ floor(lag(x))", effects=["lag(x)"], replicates=5)


def test_the_error_of_a_varying_effect_counts_the_rows_that_it_averages():
    frame = TRIAL.eval("y = y + 10 * z * t")
    (row,) = result(frame, "y ~ z * t", effects=["t"], replicates=2000).effects
    assert row.robust.std_error == pytest.approx(row.sd, rel=0.07)
    assert row.sd > 3 * row.classical.std_error


def test_named_effects_join_derived_quantities():
    effects = [{"of": "t", "at": {"z": z}, "name": name} for name, z in (("low", -1), ("high", 1))]
    finished = finish(
        TRIAL,
        "event ~ t * z",
        model="logistic",
        effects=effects,
        derived={"gap": "high - low"},
        replicates=20,
    )
    assert replicates(finished, "derived") == pytest.approx(np.diff(replicates(finished, "effects")))


def test_a_ratio_of_average_logs_is_noted():
    found = result(TRIAL, "log(y) ~ t", effects=[{"of": "t", "scale": "lift"}], replicates=5)
    assert ("ratio_of_logs", None) in codes(found)


def test_a_setting_outside_the_data_is_noted():
    found = result(TRIAL, "y ~ x * t", effects=[{"of": "t", "at": {"x": 50}}], replicates=5)
    assert ("extrapolation", None) in codes(found)


@pytest.mark.parametrize(
    ("formula", "effect", "cause"),
    [
        ("y ~ I(x > 2)", "x", "in steps"),
        ("y ~ floor(x)", "x", "in steps"),
        ("y ~ ifelse(x > 2, z, 0)", "x", "in steps"),
        ("y ~ x", {"of": "x", "scale": "ratio"}, "Give values"),
        ("y ~ t", {"of": "t", "scale": "odds_ratio"}, "no probability"),
        ("y ~ g", {"of": "g", "name": "one"}, "several rows"),
        ("y ~ g", {"of": "g", "values": ["a", "d"]}, "'d'"),
        ("y ~ log(x)", {"of": "x", "values": [-1, 1]}, "cannot be found at x = -1"),
        ("y ~ t", {"of": "t", "among": "x > 9"}, "no row"),
    ],
)
def test_an_effect_that_the_rows_cannot_give_is_refused(formula, effect, cause):
    with pytest.raises(BootfitError, match=cause):
        result(TRIAL, formula, effects=[effect], replicates=5)
