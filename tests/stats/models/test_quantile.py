import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bootfit
from bootfit.contract.spec import Spec
from bootfit.errors import NotFoundError, SpecError
from tests.stats.twins import codes, coefficients, ends, finish, result

R = json.loads((Path(__file__).parents[2] / "reference" / "quantile.json").read_text())
DATA = pd.DataFrame(R["data"])


def label(case):
    return f"{case['formula']} at {case['quantile']}"


def fitted(formula, frame=DATA, **fields):
    return result(frame, formula, **{"model": "quantile", "replicates": 2} | fields)


def estimates(rows):
    return [each.estimate for each in rows]


@pytest.mark.parametrize("case", R["unique"], ids=label)
def test_a_unique_fit_and_its_figures_are_rqs(case):
    found = fitted(case["formula"], quantile=case["quantile"], weights=case["weights"])
    rows = [[each.estimate, each.classical.std_error, each.classical.statistic] for each in found.terms]
    np.testing.assert_allclose(rows, case["rows"], rtol=1e-7)
    figures = [found.fit.check_loss, found.fit.pseudo_r_squared]
    assert figures == pytest.approx([case["loss"], case["pseudo_r_squared"]], rel=1e-9)
    assert case["weights"] or found.fit.aic == pytest.approx(case["aic"], rel=1e-9)
    assert {each.robust.std_error for each in found.terms} == {None}


@pytest.mark.parametrize("case", R["tied"], ids=label)
def test_the_loss_on_tied_data_is_rqs(case):
    fields = {"quantile": case["quantile"], "weights": case["weights"], "replicates": 2}
    finished = finish(DATA, case["formula"], model="quantile", **fields)
    found, sample = finished.summary.result, finished.job.study.fit.sample
    residuals = sample.y - sample.x @ estimates(found.terms)
    loss = sample.row_weights @ np.maximum(case["quantile"] * residuals, (case["quantile"] - 1) * residuals)
    assert [loss, found.fit.check_loss] == pytest.approx([case["loss"]] * 2, rel=1e-8)


def test_offsets_counts_and_aliased_columns_leave_rqs_fit():
    assert estimates(fitted("y ~ x + z + offset(o)", quantile=0.4).terms) == pytest.approx(R["offset"])
    found = fitted("y ~ x + z + I(x - z)", quantile=0.4, counts="k")
    assert estimates(found.terms) == pytest.approx([*R["counted"], None])


def test_the_birth_weights_lower_quartile_is_rqs(public_data):
    found = fitted("bwt ~ age + lwt", pd.read_csv(public_data / "data" / "birthwt.csv"), quantile=0.25)
    assert estimates(found.terms) == pytest.approx([1774.311054, 3.087404, 4.705656], abs=1e-6)


def test_predictions_and_effects_are_rs():
    found = fitted(
        "y ~ x * arm + z",
        quantile=0.7,
        predict=[{"x": -1, "arm": 0, "z": 1}, {"x": 2, "arm": 1, "z": 1}],
        effects=["arm", "x", {"of": "arm", "scale": "ratio"}],
        replicates=100,
    )
    assert estimates(found.predictions) == pytest.approx(R["predicted"])
    assert estimates(found.effects) == pytest.approx(R["effects"], rel=1e-6)
    rows = (*found.predictions, *found.effects)
    assert all(each.recommended == "stretched" and each.sd > 0 for each in rows)


def test_of_equally_good_fits_the_lowest_is_chosen_in_any_order_of_the_rows():
    frame = pd.DataFrame({"y": [1.0, 2, 4, 8, 16, 32]})
    for order in (frame, frame[::-1], frame.sample(frac=1, random_state=0)):
        assert estimates(fitted("y ~ 1", order).terms) == pytest.approx([4])


def test_a_list_makes_models_on_shared_resamples():
    fields = {"model": "quantile", "replicates": 200, "cluster": "g"}
    asked = {"derived": {"d": "q99.9$x - q10$x"}, "tests": ["d = 0"], "effects": ["x"], "simultaneous": True}
    together = finish(DATA, "y ~ x", quantile=[0.1, 0.999], **asked, **fields)
    low, high = (coefficients(finish(DATA, "y ~ x", quantile=each, **fields)) for each in (0.1, 0.999))
    found, gaps = together.summary.result, high[:, 1] - low[:, 1]
    np.testing.assert_allclose(coefficients(together), np.hstack([low, high]), rtol=1e-12)
    assert {name: each.fit.quantile for name, each in found.models.items()} == {"q10": 0.1, "q99.9": 0.999}
    assert [each.term for each in found.effects] == ["q10$x: slope", "q99.9$x: slope"]
    (row,), (test,) = found.derived, found.tests
    assert ends(row, "percentile") == pytest.approx(np.quantile(gaps, [0.025, 0.975]))
    assert (test.method, test.p_value) == ("stretched", row.p_value)
    assert test.statistic == pytest.approx(row.estimate / gaps.std(ddof=1))
    assert ("thin_tail", None) in codes(found)
    assert finish(DATA, **together.spec.model_dump(mode="json")).summary.result == found


def test_each_model_has_its_own_quantile_or_the_jobs():
    models = {
        "a": "y ~ x",
        "b": {"formula": "y ~ z", "quantile": [0.2, 0.8], "subset": "arm == 1"},
        "mean": {"formula": "y ~ x", "model": "linear"},
    }
    derived = {"gap": "a$x - mean$x", "spread": "b.q80$z - b.q20$z"}
    found = fitted(None, models=models, quantile=0.3, derived=derived, replicates=50)
    quantiles = {name: each.fit.quantile for name, each in found.models.items()}
    assert quantiles == {"a": 0.3, "b.q20": 0.2, "b.q80": 0.8, "mean": None}
    assert [each.recommended for each in found.derived] == ["stretched"] * 2
    assert found.terms[-1].recommended != "stretched"


def test_heavy_ties_give_an_interval_that_holds_the_shift_before_rounding():
    arm = np.arange(4000) % 2
    frame = pd.DataFrame({"arm": arm, "ms": np.round(np.random.default_rng(0).normal(20 + 0.25 * arm))})
    fields = {"derived": {"twice": "2 * arm"}, "tests": ["arm = 0", "arm = 0.9"], "simultaneous": True}
    found = fitted("ms ~ arm", frame, replicates=200, **fields)
    row = found.terms[1]
    assert (row.estimate, row.sd, row.recommended) == (0, 0, "stretched")
    assert ends(row, "stretched")[0] == 0 < 0.25 < ends(row, "stretched")[1] < 0.5
    assert ends(found.derived[0], "stretched") == pytest.approx(2 * np.array(ends(row, "stretched")))
    assert row.simultaneous.upper >= ends(row, "stretched")[1]
    assert ends(row, "percentile") == (None, None)
    assert found.tests[0].p_value == 1 > 0.05 > found.tests[1].p_value
    assert {("tied_response", None), ("no_interval", "arm")} <= codes(found)


def test_tied_replicates_are_whole_numbers_exactly():
    drawn = coefficients(finish(DATA, "ms ~ factor(f) + arm", model="quantile", replicates=100))
    assert (drawn == drawn.round()).all()


def test_a_constant_response_is_a_perfect_fit():
    found = fitted("y ~ x", DATA.assign(y=3.0), replicates=20)
    assert estimates(found.terms) == pytest.approx([3, 0])
    assert ("perfect_fit", None) in codes(found)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": "linear", "quantile": 0.5}, "model: quantile"),
        ({"quantile": 95}, "write 0.95"),
        ({"quantile": 0}, "between 0 and 1"),
        ({"quantile": True}, "between 0 and 1"),
        ({"quantile": []}, "from 1 to 100"),
        ({"quantile": [0.5, 0.5]}, "twice"),
        ({"formula": "y ~ x | g"}, r"factor\(g\)"),
        ({"scheme": "wild"}, "scheme: pairs"),
        ({"scheme": "sieve", "order_by": "x"}, "scheme: block"),
        *(
            ({"intervals": [each]}, "Use stretched")
            for each in ("jackknife", "bca", "envelope", "studentized")
        ),
        ({"tests": [{"hypothesis": "x", "method": "wild"}]}, "Use stretched"),
        ({"compare": "y ~ 1"}, "tests"),
        ({"kind": "validation"}, "AIC"),
        ({"derived": {"fit": "r_squared"}}, "has no r_squared"),
        ({"model": "linear", "intervals": ["dithered"]}, "not valid for the linear model"),
        (
            {"quantile": [0.1, 0.9], "tests": [{"hypothesis": "q10$x = q90$x", "method": "jackknife"}]},
            "Use stretched",
        ),
        (
            {"formula": None, "quantile": 0.1, "models": {"a": {"formula": "y ~ x", "quantile": 0.2}}},
            "no quantile model would use it",
        ),
        (
            {
                "formula": None,
                "quantile": [0.5],
                "models": {"a": "y ~ x", "a.q50": {"formula": "y ~ z", "quantile": 0.1}},
            },
            "Rename",
        ),
    ],
    ids=str,
)
def test_what_does_not_go_with_a_quantile_is_refused_before_any_fit(fields, message, monkeypatch):
    monkeypatch.setattr("bootfit.stats.job.steps.prepare", None)
    with pytest.raises(SpecError, match=message):
        fitted(**{"formula": "y ~ x"} | fields)


@pytest.mark.parametrize(
    ("texts", "quantile"),
    [(["0.9"], 0.9), (["0.1, 0.9"], [0.1, 0.9]), (["0.1", "0.9"], [0.1, 0.9]), (["[0.9]"], [0.9])],
)
def test_a_flag_or_a_form_gives_a_number_or_a_list(texts, quantile):
    spec = Spec.parse_text({"formula": ["y ~ x"], "model": ["quantile"], "quantile": texts})
    assert spec.quantile == quantile


def test_the_plot_follows_each_term_across_the_quantiles():
    analysis = bootfit.fit(DATA, "y ~ x", model="quantile", quantile=[0.9, 0.1, 0.5], replicates=20)
    _, slope = analysis.plot("quantiles").axes
    wanted = [analysis.table().estimate[f"q{each}$x"] for each in (10, 50, 90)]
    assert slope.lines[0].get_xydata().T.tolist() == [[0.1, 0.5, 0.9], wanted]
    with pytest.raises(NotFoundError, match="several quantiles"):
        bootfit.fit(DATA, "y ~ x", model="quantile", replicates=2).plot("quantiles")
