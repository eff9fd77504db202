import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bootfit
from bootfit.contract.results import Interval, Note
from bootfit.presentation import display
from bootfit.presentation.terminal import print_result

QUICK = {"replicates": 200, "seed": 1}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=["x", "z", "y"])
    return frame.assign(y=frame.y + frame.x, g=np.arange(120) % 20)


@pytest.fixture(scope="module")
def derived(frame):
    return bootfit.fit(frame, "y ~ x + z", derived={"gap": "x - z"}, cluster="g", **QUICK)


def test_coefficients_that_serve_a_quantity_are_one_step_away(derived, capsys):
    text = repr(derived)
    assert "(Intercept)" not in text and "3 coefficients are not shown: call details()." in text
    assert "gap = x - z" in text and "in 20 clusters of g" in text
    assert list(derived.table("asked").index) == ["gap"]
    answer, details = derived._repr_html_().split("<details>")
    assert "(Intercept)" not in answer and "(Intercept)" in details
    derived.details()
    assert "(Intercept)" in capsys.readouterr().out


@pytest.mark.parametrize("fields", [{}, {"weights": "g + 1"}, {"propensity": "I(g > 9) ~ z"}])
def test_figures_that_depend_on_the_scale_of_weights_are_not_printed(frame, fields):
    text = repr(bootfit.fit(frame, "I(y > 0) ~ x", model="logistic", **fields, **QUICK))
    assert ("AIC" in text) == ("Deviance" in text) == (not fields)


def test_a_note_goes_with_its_row(derived):
    notes = [Note(code=str(term), message=f"On {term}.", term=term) for term in ("gap", "z", None)]
    text = repr(replace(derived, result=derived.result.model_copy(update={"notes": notes})))
    assert "On gap." in text and "On None." in text and "On z." not in text
    assert "3 coefficients and 1 note are not shown" in text


def test_a_shared_note_comes_once_and_another_reason_is_kept():
    said = {"a": "a rests on 3 rows.", "b": "b rests on 4 rows.", "c": "c is constant."}
    notes = [Note(code="thin", message=message, term=term) for term, message in said.items()]
    assert list(display.messages(notes)) == ["a rests on 3 rows. Much the same goes for b.", "c is constant."]


@pytest.mark.parametrize(("lower", "disagree"), [(-0.1, True), (0.1, False)])
def test_intervals_that_disagree_about_no_effect_are_explained(derived, lower, disagree):
    (row,) = derived.result.derived
    intervals = row.intervals | {"percentile": Interval(lower=lower, upper=2, mc_error=(0, 0))}
    result = derived.result.model_copy(update={"derived": [row.model_copy(update={"intervals": intervals})]})
    assert (row.reason in " ".join(display.remarks(result, derived.spec))) == disagree


def test_show_orders_and_labels_the_rows_and_tells_the_size_of_their_family(frame):
    found = bootfit.fit(frame, "y ~ x + z + g", show={"z": "Zed", "x": "Ex"}, simultaneous=True, **QUICK)
    (sheet,) = display.sheets(found.result, found.spec)
    assert [row[0] for row in sheet.rows] == list(found.table().index) == ["Zed", "Ex"]
    assert "2 of 3 in one family" in sheet.title and "together" in sheet.headings


def test_models_stand_side_by_side_and_lose_no_number_at_80_columns(frame, monkeypatch):
    models = {f"model_with_long_name{at}": "y ~ x" for at in range(4)} | {"last": "y ~ z"}
    found = bootfit.fit(frame, models=models, **QUICK)
    sheet = next(display.sheets(found.result, found.spec))
    assert list(sheet.headings[1:]) == list(models)
    assert [(row[0], bool(row[1]), bool(row[-1])) for row in sheet.rows[2::2]] == [
        ("x", True, False),
        ("z", False, True),
    ]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    print_result(found.result, found.spec, file=(text := io.StringIO()))
    assert all(cell in text.getvalue() for row in sheet.rows for cell in row)


def test_several_quantiles_are_not_called_linear():
    spec = bootfit.contract.spec.Spec(formula="y ~ x", model="quantile", quantile=[0.1, 0.9])
    assert display.title(spec) == "Quantile regressions"
