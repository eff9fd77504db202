import numpy as np
import pandas as pd
import pytest

from tests.stats.trial import TRIAL, estimates, fitted, matrix, replicates, resampled
from tests.stats.twins import ends, finish, result

NOISE = np.random.default_rng(0).normal(size=(20, len(TRIAL)))
METRICS = TRIAL.assign(**{f"y{j}": TRIAL.y * j + noise for j, noise in enumerate(NOISE)})


@pytest.mark.parametrize(
    ("terms", "fields", "checked"),
    [
        ("x + g", {}, range(20)),
        ("x + g", {"cluster": "firm", "weights": "w", "intervals": ["studentized"]}, (0, 7, 19)),
        ("x + t | firm", {"cluster": "firm"}, (0, 7, 19)),
        ("x + t | firm + k", {"scheme": "bayesian"}, (0, 7, 19)),
        ("x + factor(pmin(firm, 2) * (x > 4))", {"scheme": "pairs"}, (0, 7, 19)),
        ("x + g", {"scheme": "wild"}, (0, 19)),
    ],
)
def test_twenty_responses_on_one_design_are_twenty_lone_jobs(terms, fields, checked):
    models = {f"m{j}": f"y{j} ~ {terms}" for j in range(20)}
    together = finish(METRICS, None, models=models, replicates=40, **fields)
    values, found = np.hsplit(replicates(together, "terms"), 20), together.summary.result
    for j in checked:
        lone = finish(METRICS, models[f"m{j}"], replicates=40, **fields)
        assert values[j] == pytest.approx(replicates(lone, "terms"), nan_ok=True)
        assert found.models[f"m{j}"].fit == lone.summary.result.fit
        for term in lone.summary.result.terms:
            (own,) = (each for each in found.terms if each.term == f"m{j}${term.term}")
            assert ends(own, own.recommended) == pytest.approx(ends(term, term.recommended))


@pytest.mark.parametrize("fields", [{}, {"cluster": "firm"}, {"strata": "k"}], ids=str)
def test_each_model_has_the_fit_and_errors_of_its_lone_job(fields):
    frame = TRIAL.assign(w=TRIAL.w.where(TRIAL.index % 9 > 0))
    models = {
        "a": {"formula": "y ~ m"},
        "b": {"formula": "count ~ x", "model": "poisson", "weights": "time", "subset": "firm > 3"},
        "c": {"formula": "event ~ x", "model": "probit", "subset": "k < 3", "weights": "copies"},
    }
    found = result(frame, None, models=models, weights="w", replicates=20, **fields)
    for name, own in models.items():
        lone = result(frame, **{"weights": "w", **own}, replicates=20, **fields)
        rows = [each for each in found.terms if each.term.startswith(f"{name}$")]
        assert found.models[name].rows == lone.rows
        assert estimates(rows) == pytest.approx(estimates(lone.terms))
        assert [each.robust.std_error for each in rows] == pytest.approx(
            [each.robust.std_error for each in lone.terms]
        )


def test_a_gap_between_models_allows_for_their_shared_rows():
    models = {"short": "y ~ x", "long": "y ~ x + m"}
    (gap,) = result(TRIAL, None, models=models, derived={"gap": "short$x - long$x"}, replicates=2000).derived
    assert gap.robust.std_error == pytest.approx(gap.sd, rel=0.08)


def panel():
    """Thirty shuffled firms of 8 to 11 years."""
    random, rows = np.random.default_rng(0), []
    for firm in range(30):
        level = y = random.normal()
        for year in range(8 + firm % 4):
            x, before = random.normal(), y
            y = level + 0.5 * y + x + random.normal()
            rows.append(
                (firm, year, x, y, before if year else np.nan, 1 + firm % 3, year <= (7 + firm % 4) // 2)
            )
    frame = pd.DataFrame(rows, columns=["firm", "year", "x", "y", "before", "w", "early"])
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def half_panel(rows):
    def within(part):
        return fitted("linear", matrix(part.before, part.x, pd.get_dummies(part.firm)), part.y, part.weight)[
            1:3
        ]

    rows = rows.dropna()
    return 2 * within(rows) - (within(rows[rows.early]) + within(rows[~rows.early])) / 2


@pytest.mark.parametrize("fields", [{}, {"scheme": "bayesian", "weights": "w"}, {"strata": "w"}], ids=str)
@pytest.mark.parametrize("effects", ["| firm", "+ factor(firm)"])
def test_the_half_panel_correction_is_in_the_fit_and_every_replicate(effects, fields):
    frame, formula = panel(), f"y ~ lag(y) + x {effects}"
    fields = {"panel": "firm", "order_by": "year", "replicates": 3, **fields}
    derived = {"long_run": "x / (1 - lag(y))"}
    finished = finish(frame, formula, derived=derived, bias_correction="half_panel", **fields)
    found, own = finished.summary.result, slice(0, 2) if "|" in effects else slice(1, 3)
    lag, x = half_panel(frame.assign(weight=frame.w if "weights" in fields else 1.0))
    assert finished.spec.bias_correction == "half_panel"
    assert estimates([*found.terms[own], *found.derived]) == pytest.approx([lag, x, x / (1 - lag)])
    for k, values in enumerate(replicates(finished, "terms"), 1):
        assert values[own] == pytest.approx(half_panel(resampled(frame, finished, k)))
    biased = result(frame, formula, bias_correction="none", **fields)
    assert [each.classical for each in found.terms[own]] == [each.classical for each in biased.terms[own]]


@pytest.mark.parametrize("fields", [{}, {"cluster": "k^firm"}], ids=str)
def test_a_gap_between_models_with_different_units_is_centred_within_strata(fields):
    models = {"all": "y ~ x", "some": {"formula": "y ~ x + m", "subset": "firm > 3"}}
    found = result(
        TRIAL, None, models=models, derived={"gap": "all$x - some$x"}, strata="k", replicates=2000, **fields
    )
    assert found.derived[0].robust.std_error == pytest.approx(found.derived[0].sd, rel=0.12)
