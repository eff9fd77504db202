import numpy as np
import pytest

from tests.stats.trial import TRIAL, R, estimates
from tests.stats.twins import codes, ends, result

FIGURES = ("r_squared", "adj_r_squared", "sigma")


def derived(*texts, frame=TRIAL, formula=None, **fields):
    named = {f"q{number}": text for number, text in enumerate(texts)}
    return result(frame, formula, derived=named, **{"replicates": 20, **fields})


@pytest.mark.parametrize(("answers", "fields"), [("statistics", {}), ("repeated", {"counts": "copies"})])
def test_statistics_are_rs(answers, fields):
    assert estimates(derived(*R[answers], **fields).derived) == pytest.approx(list(R[answers].values()))


def test_weighted_statistics_are_rs():
    found = derived("mean(y)", "cor(x, y)", "sum(y)", weights="w")
    assert estimates(found.derived) == pytest.approx([*R["weighted"], TRIAL.y @ TRIAL.w])


@pytest.mark.parametrize("name", ["weight", "rows", "mean", "sigma", "pi"])
def test_a_columns_name_changes_nothing(name):
    texts = ("mean({})", "sum({})", "length({})", "sd({})", "median({})")
    plain = derived(*(each.format("y") for each in texts), weights="w")
    renamed = derived(
        *(each.format(name) for each in texts), frame=TRIAL.assign(**{name: TRIAL.y}), weights="w"
    )
    assert renamed.derived == plain.derived


def test_each_statistic_skips_only_its_own_missing_rows_and_says_so():
    found = derived("mean(m)", "mean(y)", "mean(y[m > 3])", "cor(m, y, use = 'complete.obs')")
    expected = [TRIAL.m.mean(), TRIAL.y.mean(), TRIAL.y[TRIAL.m > 3].mean(), TRIAL.m.corr(TRIAL.y)]
    assert estimates(found.derived) == pytest.approx(expected)
    (note,) = (each.message for each in found.notes if each.code == "rows_skipped")
    assert "14 rows" in note and "mean(m)" in note and "mean(y)" not in note


def test_a_statistic_keeps_the_rows_that_the_model_drops():
    found = derived("mean(y)", formula="y ~ m", subset="t == 1")
    assert found.derived[0].estimate == pytest.approx(TRIAL.y[TRIAL.t == 1].mean())


@pytest.mark.parametrize("case", R["figures"], ids=lambda case: case["formula"])
def test_figures_of_fit_are_rs(case):
    found = derived(*FIGURES, formula=case["formula"], weights="w" if case["weighted"] else None)
    assert estimates(found.derived) == pytest.approx(case["values"])


@pytest.mark.parametrize(
    "formula", ["y ~ x + offset(z)", "y ~ 0 + g", "y ~ 0 + x + offset(z)", "y ~ x | firm + k"]
)
def test_figures_of_fit_are_those_of_the_fit(formula):
    found = derived(*FIGURES, formula=formula, weights="w")
    assert estimates(found.derived) == pytest.approx([getattr(found.fit, each) for each in FIGURES])


def test_the_jackknife_of_a_mean_is_its_usual_error():
    error = derived("mean(z)").derived[0].robust.std_error
    assert error == pytest.approx(TRIAL.z.sem(), rel=0.005)


def test_an_r_squared_of_noise_reaches_zero_and_tests_nothing():
    (row,) = derived("r_squared", formula="z ~ w + time").derived
    assert (ends(row, row.recommended)[0], row.against, row.p_value) == (0, None, None)


@pytest.mark.parametrize(
    ("text", "against"),
    [
        ("mean(cost[t == 1]) / mean(cost[t == 0])", 1),
        ("mean(cost[t == 1]) / mean(cost[t == 0]) - 1", 0),
        ("median(y[t == 1]) - median(y[t == 0])", 0),
        ("cor(x, y)", 0),
        ("sd(y)", None),
        ("sum(cost[t == 1]) / sum(cost[t == 0])", 1),
        ("sum(cost[t == 1]) / sum(cost)", None),
    ],
)
def test_a_p_value_is_against_no_effect(text, against):
    assert derived(text).derived[0].against == against


@pytest.mark.parametrize("text", ["1 / -log(mean(event))", "1 - mean(event)", "-sd(y)", "1 / cor(x, m)^2"])
def test_an_interval_holds_its_estimate_whatever_the_range(text):
    (row,) = derived(text, replicates=200).derived
    for name in row.intervals:
        lower, upper = ends(row, name)
        assert lower < row.estimate < upper


def test_a_statistic_of_no_rows_has_no_value():
    found = derived("mean(y[x > 9])", "median(y[x > 9])", "sum(y[x > 9])")
    assert estimates(found.derived) == [None, None, 0]
    assert {("not_estimable", "q0"), ("not_estimable", "q1")} <= codes(found)


def test_a_spread_loses_no_digits_to_a_large_mean():
    found = derived("sd(y)", "cor(x, y)", frame=TRIAL.assign(y=TRIAL.y + 1e9))
    assert estimates(found.derived) == pytest.approx([TRIAL.y.std(), np.corrcoef(TRIAL.x, TRIAL.y)[0, 1]])
