import numpy as np
import pandas as pd
import pytest

from bootfit import example, local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from tests.stats.twins import autoregression, codes, ends, result, uneven


def clean(rows):
    x, z, errors = np.random.default_rng(0).normal(size=(3, rows))
    return pd.DataFrame({"x": x, "z": z, "y": x + errors, "t": np.arange(rows), "g": np.arange(rows) % 50})


SKEWED = uneven(60).assign(y=np.random.default_rng(5).lognormal(size=60))


@pytest.mark.parametrize(
    ("rows", "fields", "recommended"),
    [
        (50, {}, "jackknife"),
        (1000, {}, "jackknife"),
        (1000, {"formula": "I(x + 9) ~ z * t + I(t^2)"}, "jackknife"),
        (1000, {"strata": "g"}, "jackknife"),
        (1000, {"cluster": "g"}, "jackknife"),
        (200, {"order_by": "t"}, "envelope"),
        (200, {"formula": "y ~ 1"}, "jackknife"),
    ],
)
def test_an_ordinary_job_follows_the_rule_and_has_no_note(rows, fields, recommended):
    found = result(clean(rows), **{"formula": "y ~ x + z", "replicates": 999, **fields})
    assert found.notes == []
    assert {(term.recommended, next(iter(term.intervals))) for term in found.terms} == {(recommended,) * 2}


@pytest.mark.parametrize(
    ("code", "frame", "fields"),
    [
        ("few_clusters", uneven(), {"cluster": "g"}),
        ("few_replicates", clean(50), {"level": 0.999}),
        ("few_rows", clean(40), {"formula": "y ~ I(t < 3)"}),
        ("lost_in_resamples", clean(40), {"formula": "y ~ I(t < 3)"}),
        ("autocorrelation", clean(100).assign(y=autoregression(100, 0.7)), {}),
        ("persistent_series", clean(50).assign(y=autoregression(50, 0.98)), {"order_by": "t"}),
        ("persistent_series", clean(100).assign(y=autoregression(100, 0.7)), {"scheme": "block"}),
        ("uneven_series", uneven(300), {"order_by": "t"}),
        ("skewed_errors", SKEWED, {}),
        ("not_estimable", clean(50), {"derived": {"root": "sqrt(-x)"}}),
        (
            "unbounded_interval",
            uneven().assign(g=np.arange(40) % 4),
            {"cluster": "g", "wild_weights": "rademacher", "intervals": ["inverted"]},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_result_that_should_not_be_trusted_has_its_note(code, frame, fields):
    assert code in {
        note.code for note in result(frame, **{"formula": "y ~ x", "replicates": 999, **fields}).notes
    }


def test_the_example_has_no_note():
    assert result(pd.read_csv(example.PATH), **example.SPEC.model_dump(exclude_unset=True)).notes == []


def revenue(rows):
    random = np.random.default_rng(1)
    return clean(rows).assign(
        x=np.arange(rows) % 100 < 10, y=(random.random(rows) < 0.1) * random.lognormal(0, 1.2, rows)
    )


@pytest.mark.parametrize("cluster", [None, "user"])
def test_skew_is_heeded_however_many_rows_there_are(cluster):
    frame = revenue(10_000).assign(user=np.arange(10_000) // 2)
    found = result(frame, "y ~ x", cluster=cluster, replicates=999, tests=["xTRUE = 0"])
    term = found.terms[1]
    lower, upper = ends(term, "envelope")
    assert term.effective_df > 150
    assert (term.recommended, found.tests[0].method, found.tests[0].p_value) == (
        "envelope",
        "envelope",
        pytest.approx(term.p_value),
    )
    assert upper - term.estimate > 1.15 * (term.estimate - lower)
    assert "percentile" in term.intervals
    assert ("skewed_errors", None) in codes(found)


@pytest.mark.parametrize(
    ("response", "advice"),
    [("I(y > 0)", "model: logistic"), ("y", "capping"), ("I(y + 1)", "A log"), ("log(y + 1.1)", "More rows")],
)
def test_advice_on_skew_suits_the_response(response, advice):
    (message,) = (
        note.message for note in result(revenue(300), f"{response} ~ x").notes if note.code == "skewed_errors"
    )
    assert advice in message
    assert ("capping" in message) == (advice == "capping")
    assert ("log of" in message) == (advice == "A log")


def test_no_note_advises_a_method_that_the_job_would_refuse():
    few = result(uneven(), "I(z > 0) ~ x", model="logistic", cluster="g", replicates=400)
    series = result(clean(40), "y ~ I(t < 3)", scheme="block", replicates=400)
    assert ("few_clusters", None) in codes(few)
    assert ("few_rows", "I(t < 3)TRUE") in codes(series)
    assert not any("wild" in note.message for note in few.notes)
    assert not any("jackknife" in note.message for note in series.notes)


def test_auto_says_when_it_stops_at_the_limit():
    settings, spec = Settings(max_replicates=600), Spec(formula="y ~ x", replicates="auto", seed=1)
    found = local.run_job(spec, tables.from_frame(clean(50), settings), settings).summary.result
    assert (found.replicates, codes(found)) == (600, {("replicate_limit", None)})


@pytest.mark.parametrize("constant", [3, 0.1, 1e9 / 7])
def test_a_constant_response_has_no_significant_slope(constant):
    slope = result(uneven().assign(y=constant), "y ~ x + z", replicates=100).terms[1]
    assert (slope.estimate, slope.p_value) == (0, 1)


@pytest.mark.parametrize("constant", [0, 0.3])
def test_a_group_whose_responses_are_all_alike_is_not_known_exactly(constant):
    frame = uneven()
    frame.loc[frame.s == 0, "y"] = constant
    found = result(frame, "y ~ s", replicates=500, tests=["(Intercept) = 1"])
    assert (found.terms[0].sd, found.terms[0].p_value, found.tests[0].p_value) == (None, None, None)
    assert ("no_variation", "(Intercept)") in codes(found)
    assert found.terms[1].sd > 0


def test_a_spread_that_gathers_in_a_few_rows_gets_the_envelope():
    random = np.random.default_rng(5)
    x, errors = (
        np.tile(random.lognormal(0, 0.5, 200), 2),
        np.outer([-1, 1], random.uniform(0.5, 1, 200)).ravel(),
    )
    even, uneven = (
        result(pd.DataFrame({"x": x, "y": errors * spread}), "y ~ x").terms[1] for spread in (1, x**2)
    )
    assert (even.recommended, uneven.recommended) == ("jackknife", "envelope")
    assert "spread is widest" in uneven.reason
    assert uneven.intervals["envelope"].lower <= uneven.intervals["jackknife"].lower
