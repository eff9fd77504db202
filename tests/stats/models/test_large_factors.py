"""A large factor, held by its non-zeros, gives what its dense columns give."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bootfit.stats.models.basis.one_factor import FEWEST_LEVELS, OneFactor, large_factor
from tests.stats.twins import coefficients, ends, finish

ROWS, LEVELS = 900, 70


def table(rare=True):
    random = np.random.default_rng(3)
    level = random.permutation(ROWS) % LEVELS
    if rare:
        level[:6] = [LEVELS, LEVELS + 1, LEVELS + 1, LEVELS + 2, LEVELS + 2, LEVELS + 2]
    x, z = random.lognormal(0, 0.7, ROWS), random.normal(size=ROWS)
    cluster = np.minimum(random.geometric(0.04, ROWS), 60)
    frame = pd.DataFrame({"x": x, "z": z, "f": level, "g": cluster, "s": cluster % 3, "few": level % 10})
    return frame.assign(
        w=random.uniform(0.5, 3, ROWS),
        y=x + np.sin(level) + x * random.normal(size=ROWS),
        skewed=x + random.lognormal(size=ROWS),
        event=random.random(ROWS) < 0.5 + 0.1 * np.tanh(z),
        count=random.negative_binomial(2, 0.3, ROWS),
        by_level=np.cos(level),
        far=np.where(np.arange(ROWS) == 10, 5000, z),
        year=2000 + z,
    )


def both(monkeypatch, *arguments, **fields):
    sparse = finish(*arguments, **fields)
    assert isinstance(sparse.job.study.fit.basis, OneFactor)
    monkeypatch.setattr("bootfit.stats.models.least_squares.qr.large_factor", lambda _: None)
    dense = finish(*arguments, **fields)
    assert not isinstance(dense.job.study.fit.basis, OneFactor)
    return sparse, dense


def figures(finished):
    result = finished.summary.result
    rows = [
        [each.estimate, each.effective_df, each.robust.std_error, each.p_value, *ends(each, each.recommended)]
        for each in result.terms
    ]
    return np.append(np.array(rows, float), np.array([*result.vif.values(), result.fit.aic], float))


def assert_alike(sparse, dense, tolerance=1e-6):
    np.testing.assert_allclose(figures(sparse), figures(dense), rtol=tolerance, atol=1e-8)
    np.testing.assert_allclose(coefficients(sparse), coefficients(dense), rtol=tolerance, atol=1e-7)
    notes = [[(note.code, note.term) for note in each.summary.result.notes] for each in (sparse, dense)]
    assert notes[0] == notes[1]


@pytest.mark.parametrize(
    "fields",
    [{}, {"weights": "w", "strata": "s"}, {"cluster": "g", "weights": "w"}, {"cluster": "g", "strata": "s"}],
    ids=str,
)
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + factor(f) + z",
        "y ~ 0 + factor(f)",
        "y ~ by_level + factor(f) + far",
        "y ~ year + I(year^2) + factor(f)",
        "y ~ I(few^2) + factor(few) + x",
    ],
)
def test_a_linear_job_is_the_same(formula, fields, monkeypatch):
    assert_alike(*both(monkeypatch, table(), formula, replicates=20, intervals=["jackknife"], **fields))


@pytest.mark.parametrize("cluster", ["f", "few", ["g", "few"]], ids=str)
def test_slopes_by_level_and_levels_within_clusters_are_the_same(cluster, monkeypatch):
    fields = {"replicates": 20, "intervals": ["jackknife"], "cluster": cluster}
    assert_alike(*both(monkeypatch, table(), "y ~ z + x:factor(f)", **fields))


@pytest.mark.parametrize("fields", [{}, {"strata": "s", "weights": "w"}], ids=str)
def test_the_interval_for_skewed_errors_is_the_same(fields, monkeypatch):
    sparse, dense = both(monkeypatch, table(), "skewed ~ x + factor(f)", replicates=100, **fields)
    assert "envelope" in {each.recommended for each in sparse.summary.result.terms}
    assert_alike(sparse, dense)


@pytest.mark.parametrize(
    ("response", "fields"),
    [
        ("event", {"model": "logistic"}),
        ("event", {"model": "probit", "intervals": ["profile"]}),
        ("count", {"model": "negative_binomial", "cluster": "g", "intervals": ["jackknife"]}),
    ],
    ids=str,
)
def test_a_generalized_linear_job_is_the_same(response, fields, monkeypatch):
    frame = table(rare=False).eval("f = f % 36")
    assert_alike(*both(monkeypatch, frame, f"{response} ~ z + factor(f)", replicates=20, **fields), 1e-5)


@pytest.mark.parametrize("levels", ["f", f"{LEVELS + 2} - f"], ids=["a rare level", "a rare baseline"])
def test_a_generalized_linear_model_loses_the_same_levels(levels, monkeypatch):
    frame = table().eval(f"f = {levels}")
    fields = {"model": "gamma", "replicates": 60, "intervals": ["percentile"], "bias_correction": "none"}
    sparse, dense = both(monkeypatch, frame, "skewed ~ z + factor(f)", **fields)
    assert np.isnan(coefficients(sparse)).any()
    assert_alike(sparse, dense, 1e-5)


@given(seed=st.integers(0, 10_000), strays=st.integers(0, 3))
def test_the_run_is_the_longest_whose_columns_share_no_row(seed, strays):
    random = np.random.default_rng(seed)
    x = np.hstack([np.eye(count)[random.permutation(60) % count] for count in random.integers(2, 14, 3)])
    x[random.integers(60, size=strays), random.integers(x.shape[1], size=strays)] = -2
    runs = [range(start, stop) for stop in range(x.shape[1] + 1) for start in range(stop)]
    longest = max((run for run in runs if (x[:, run] != 0).sum(axis=1).max() <= 1), key=len)
    found = large_factor(x)
    assert (list(found[0]) if found else None) == (list(longest) if len(longest) >= FEWEST_LEVELS else None)
