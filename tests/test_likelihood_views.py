import re

import numpy as np
import pandas as pd
import pytest

import bootfit
from bootfit.errors import NotFoundError
from bootfit.exports import tidy
from bootfit.report.methods import methods
from bootfit.store.changes import Estimates
from bootfit.store.evidence import _watched

MODELS = {
    "o": {"formula": "grade ~ x + arm", "model": "ordinal"},
    "c": "Surv(days, died) ~ x + arm + strata(site)",
    "m": "y ~ x + arm + (1 | g)",
    "s": {"formula": "died ~ x + arm | g", "model": "logistic"},
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    x, g = rng.normal(size=180), np.arange(180) // 6
    y = x + rng.normal(size=30)[g] + rng.normal(size=180)
    columns = {"x": x, "g": g, "y": y, "site": g % 2, "arm": list("abc") * 60}
    times = {"days": rng.exponential(np.exp(-x)), "died": np.tile([1, 1, 0, 1, 0], 36)}
    return pd.DataFrame(columns | times | {"grade": np.digitize(y, [-1, 1])})


@pytest.fixture(scope="module")
def fitted(frame):
    rows = [{"x": 0, "arm": "a"}, {"x": 1, "arm": "b"}]
    effects = [{"of": "x", "model": "c", "time": 1}, {"of": "x", "model": "o", "level": 2}]
    return bootfit.fit(frame, models=MODELS, predict=rows, effects=effects, replicates=100, seed=1)


def test_each_prediction_keeps_its_own_new_row(fitted):
    rows = [row for row in tidy.rows(fitted.result, fitted.spec) if row["section"] == "predictions"]
    first, second = "x = 0, arm = a", "x = 1, arm = b"
    assert [(row["model"], row["new_row"], row["response_level"]) for row in rows] == [
        *(("o", row, level) for row in (first, second) for level in "012"),
        *((model, row, None) for model in "cms" for row in (first, second)),
    ]
    assert f"o: {second}; level 0" in str(fitted)


def test_the_paper_names_what_each_model_has(fitted):
    lines = [line for line in fitted.to_markdown().splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    assert {len(row) for row in rows} == {5}
    filled = {
        name: "".join(m for m, cell in zip(MODELS, cells, strict=True) if cell) for name, *cells in rows
    }
    expected = {r"0\|1": "o", "icc": "m", "Events": "c", "Strata": "c", "Groups": "m", "Sets": "s"}
    assert expected.items() <= filled.items()
    assert "**Hazard ratios**" in filled
    assert "absorbed" not in (fitted.to_markdown() + methods(fitted.result, fitted.spec)).lower()


def test_a_model_without_fitted_values_has_only_its_levels_plot(fitted):
    points = fitted.plot("levels", model="c").axes[0].lines[2].get_ydata()
    assert list(points[1:]) == list(fitted.table().estimate[["c$armb", "c$armc"]])
    with pytest.raises(NotFoundError, match="Cox model"):
        fitted.plot("residuals", model="c")


def test_a_schedule_watches_components_if_asked_and_thresholds_not_by_default(fitted):
    estimates = Estimates.of(fitted.result.model_copy(update={"effects": None}), 0.95)
    assert _watched(estimates, {"m$icc": 0.1})["m$icc"][0] == estimates.components["m$icc"]
    assert {name.partition("$")[2] for name in _watched(estimates, None)} == {"x", "armb", "armc"}
