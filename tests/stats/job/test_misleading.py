"""Jobs that invite a plausible wrong number get R's, a note or a refusal."""

import json

import numpy as np
import pandas as pd
import pytest

from bootfit.errors import BootfitError, SeparationError, SpecError
from bootfit.stats.job import steps
from tests.stats.designs import TESTS, read
from tests.stats.trial import estimates, replicates
from tests.stats.twins import codes, ends, finish, result, uneven

R = json.loads((TESTS / "reference" / "wrong_numbers.json").read_text())
FEW = {"replicates": 400}


def note(found, code):
    return next(each.message for each in found.notes if each.code == code)


@pytest.mark.parametrize("absorbed", ["firm + year", "firm + factor(year)", "firm + year^half"])
def test_the_effect_of_an_absorbed_column_is_refused(absorbed):
    frame = read("effect-of-absorbed").eval("half = (firm // 2) % 2")
    with pytest.raises(SpecError, match=r"leave out its own effects.*\+ factor\("):
        result(frame, f"y ~ i(year, treated, 2) | {absorbed}", effects=["year"])


def test_that_refusals_advice_gives_the_whole_effect():
    formula = "y ~ i(year, treated, 2) + factor(year) | firm"
    found = result(read("effect-of-absorbed"), formula, effects=["year"], **FEW)
    assert estimates(found.effects) == pytest.approx(R["absorbed_effect"])


def test_a_lift_from_a_negative_baseline_has_the_sign_of_the_change():
    frame, means = read("lift-negative-baseline"), "mean(profit[arm == 'B']) / mean(profit[arm == 'A']) - 1"
    found = result(
        frame, "profit ~ arm", effects=[{"of": "arm", "scale": "lift"}], derived={"own": means}, **FEW
    )
    (lift,) = found.effects
    assert lift.estimate == pytest.approx(R["lift"])
    assert 0 < ends(lift, lift.recommended)[0] < lift.estimate
    assert {("negative_baseline", None), ("negative_baseline", "own")} <= codes(found)


@pytest.mark.parametrize(
    "asked",
    [
        {"derived": {"rate": "sum(rev[arm == 'B']) / sum(visits[arm == 'B'])"}},
        {"derived": {"a": "sum(rev)", "b": "length(visits)", "rate": "a / b"}},
        {"derived": {"a": "sum(rev)"}, "tests": ["sum(rev) - 3 * sum(visits) = 0"]},
    ],
)
def test_totals_that_skip_different_rows_are_not_combined(asked):
    with pytest.raises(BootfitError, match=r"subset: !is\.na\(rev\).*ifelse\(is\.na\(rev\), 0, rev\)"):
        result(read("ratio-missing-numerator"), None, **asked)


def test_both_ways_out_of_that_refusal_work():
    frame = read("ratio-missing-numerator")
    rate = "sum({0}[arm == '{1}']) / sum(visits[arm == '{1}'])".format
    lift = {"lift": f"({rate('rev', 'B')}) / ({rate('rev', 'A')}) - 1"}
    complete = result(frame, None, derived=lift, subset="!is.na(rev)", **FEW)
    assert complete.derived[0].estimate == pytest.approx(R["complete_lift"])
    filled = result(frame, None, derived={"b": rate("ifelse(is.na(rev), 0, rev)", "B")}, **FEW)
    treated = frame[frame.arm == "B"]
    assert filled.derived[0].estimate == pytest.approx(treated.rev.sum() / treated.visits.sum())


def test_instruments_by_group_have_each_groups_own_first_stage():
    found = result(read("iv-by-group"), "y ~ g | d:g ~ z:g", **FEW)
    assert [each.statistic for each in found.first_stage] == pytest.approx(R["first_stage"])
    assert ("weak_instruments", None) in codes(found)


@pytest.mark.parametrize("instruments", ["d_cents", "z + d_cents", "rounded", "I(d^3)", "z + I(d > 0)"])
def test_an_instrument_that_copies_the_regressor_is_refused(instruments):
    frame = read("instrument-copies-regressor").assign(rounded=lambda each: (each.d * 1.37).round(2))
    with pytest.raises(BootfitError, match=r"plain least squares|is made from d"):
        result(frame, f"y ~ 1 | d ~ {instruments}")


FACTORIAL = uneven(60).assign(a=np.tile(["u", "v"], 30), b=np.repeat([1, 2, 3], 20))


@pytest.mark.parametrize(
    ("formula", "test"),
    [
        ("y ~ a * factor(b)", "a = 0"),
        ("y ~ a * factor(b)", "factor(b)"),
        ("y ~ a * x", ["a = 0", "x = 0"]),
        ("y ~ a * factor(b) * x", ["a:factor(b) = 0"]),
    ],
)
def test_a_whole_factor_that_interacts_is_not_tested_alone(formula, test):
    with pytest.raises(SpecError, match="test them together"):
        result(FACTORIAL, formula, tests=[test])


def test_the_test_that_is_offered_instead_does_not_depend_on_the_baseline():
    tests = [["a = 0", "a:factor(b) = 0"], "a:factor(b) = 0", "av = 0"]
    first, second = (
        result(FACTORIAL, "y ~ a * factor(b)", tests=tests, baselines={"factor(b)": level}, **FEW).tests
        for level in "13"
    )
    assert [each.statistic for each in first[:2]] == pytest.approx([each.statistic for each in second[:2]])
    assert first[2].statistic != pytest.approx(second[2].statistic)


def test_an_expression_takes_a_standardized_coefficient_as_it_is_rescaled():
    models = {"m": "scale(m) ~ scale(x)", "y": "scale(y) ~ scale(x) + scale(m)"}
    derived = {"a": "m$scale(x)", "indirect": "m$scale(x) * y$scale(m)"}
    finished = finish(read("standardized-indirect"), None, models=models, derived=derived, **FEW)
    rescaled = replicates(finished, "standardized")
    expected = np.column_stack([rescaled[:, 0], rescaled[:, 0] * rescaled[:, 2]])
    np.testing.assert_allclose(replicates(finished, "derived"), expected)
    assert finished.summary.result.derived[0].sd == pytest.approx(0.017, abs=0.002)


def test_a_product_of_log_odds_and_a_slope_is_said_to_mix_scales():
    models = {"m": {"formula": "m ~ x", "model": "logistic"}, "y": "y ~ x + m"}
    frame = read("binary-mediator")
    message = note(result(frame, None, models=models, derived={"ab": "m$x * y$m"}, **FEW), "mixed_scales")
    effect = json.loads(message[message.index("{") : message.index("}") + 1])
    found = result(frame, None, models=models, effects=[effect], derived={"ab": "path * y$m"}, **FEW)
    assert found.derived[0].estimate == pytest.approx(R["indirect"])
    assert ("mixed_scales", "ab") not in codes(found)


@pytest.mark.parametrize("rows", [{"by": "gna"}, {"among": "gna == 'a'"}])
def test_rows_that_an_effect_cannot_place_are_counted(rows):
    effects = [{"of": "tr", **rows}]
    found = result(read("by-with-missing"), "b ~ x + tr", model="logistic", effects=effects, **FEW)
    assert "leaves out 41 of" in note(found, "rows_in_no_group")


SEPARATED = read("poisson-separated-regressor").assign(rule=lambda each: np.where(each.ban, "yes", "no"))


@pytest.mark.parametrize("term", ["ban", "rule", "I(2 * ban * x^2)"])
def test_rows_that_a_regressor_separates_are_left_out_of_a_poisson_fit(term):
    absorbed = result(SEPARATED, f"y ~ x + {term} | f + t", model="poisson", cluster="f", **FEW)
    assert estimates(absorbed.terms) == [pytest.approx(R["separated"]["absorbed"]), None]
    plain = result(SEPARATED, f"y ~ x + {term}", model="poisson", **FEW)
    assert estimates(plain.terms[:2]) == pytest.approx(R["separated"]["plain"])
    assert plain.rows.used == (SEPARATED.ban == 0).sum()
    assert {code for code, _ in codes(plain)} & {"separated_rows", "aliased"} == {"separated_rows"}


def test_separated_rows_stay_in_the_other_models():
    models = {"count": {"formula": "y ~ x + ban", "model": "poisson"}, "line": "y ~ x + ban"}
    found = result(SEPARATED, None, models=models, **FEW)
    assert found.terms[1].estimate == pytest.approx(R["separated"]["plain"][1])
    assert found.models["line"].rows.used == len(SEPARATED)


@pytest.mark.parametrize(
    "asked",
    [
        {"formula": "y ~ x + I(1 - ban)"},
        {"effects": ["x"]},
        {"compare": "y ~ 1"},
        {"tests": ["rule = 0"]},
        {"kind": "validation"},
    ],
)
def test_what_needs_the_separated_rows_is_refused(asked):
    with pytest.raises(SeparationError, match="subset"):
        result(SEPARATED, **{"formula": "y ~ x + rule", "model": "poisson", **asked})


CELLS = read("aggregated-cells")
RATIO = {"model": "logistic", "effects": [{"of": "arm", "scale": "ratio"}], "replicates": 1000}


def test_totals_have_the_interval_of_their_trials_if_those_are_the_units():
    assert ("few_rows_of_trials", None) in codes(result(CELLS, "cbind(y, n - y) ~ arm + dev", **RATIO))
    found = result(CELLS, "cbind(y, n - y) ~ arm + dev", units="trials", **RATIO | {"replicates": 20_000})
    assert estimates(found.terms) == pytest.approx(R["cells"]["estimates"])
    assert [each.classical.std_error for each in found.terms] == pytest.approx(R["cells"]["errors"], rel=1e-5)
    assert ends(found.terms[1], "profile") == pytest.approx(R["cells"]["arm"], rel=1e-3)
    assert ends(found.effects[0], found.effects[0].recommended) == pytest.approx((1.047, 1.114), abs=0.003)


@pytest.mark.parametrize("fields", [{}, {"strata": "arm"}, {"weights": "w"}, {"compare": "{} ~ 1"}])
def test_two_rows_of_totals_are_taken_as_their_trials(fields):
    totals = pd.DataFrame({"arm": ["A", "B"], "y": [30, 45], "n": [200, 210], "w": [1.0, 3.0]})
    single = totals.loc[totals.index.repeat(totals.n)]
    single = single.assign(event=(single.groupby("arm").cumcount() < single.y).astype(int))

    def finished(frame, response):
        own = {name: text.format(response) for name, text in fields.items()}
        return finish(frame, f"{response} ~ arm", **RATIO, **own)

    grouped, twin = finished(totals, "cbind(y, n - y)"), finished(single, "event")
    assert ("trials_as_units", None) in codes(grouped.summary.result)
    np.testing.assert_allclose(replicates(grouped, "effects"), replicates(twin, "effects"))
    assert steps.replay(grouped.job, 1).response == steps.replay(twin.job, 1).response


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"formula": "I(y > 100) ~ arm"}, "no meaning"),
        ({"cluster": "dev"}, "clusters"),
        ({"derived": {"total": "sum(y)"}}, "statistic"),
        ({"formula": "cbind(y / 7, n - y) ~ arm"}, "whole numbers"),
    ],
)
def test_trials_that_cannot_be_units_are_refused(fields, cause):
    with pytest.raises(BootfitError, match=cause):
        result(
            CELLS, **{"formula": "cbind(y, n - y) ~ arm", "model": "logistic", "units": "trials", **fields}
        )


def test_the_effect_of_a_column_that_is_constant_within_an_absorbed_factor_is_refused():
    frame = uneven(80)
    with pytest.raises(BootfitError, match="s never changes within g"):
        result(frame, "y ~ x + x:s | g", effects=["s"], replicates=5)
    assert result(frame, "y ~ x + x:s | g", effects=["x"], replicates=5).effects[0].sd > 0


def test_a_gamma_model_of_small_groups_is_not_refused_if_its_dispersion_is_slight():
    random, group = np.random.default_rng(0), np.arange(300) // 6
    x = random.normal(size=300)
    frame = pd.DataFrame({"g": group, "x": x, "y": np.exp(x) * random.gamma(100, 0.01, 300)})
    assert result(frame, "y ~ x | g", model="gamma", replicates=5).terms[0].estimate == pytest.approx(
        1, abs=0.03
    )
