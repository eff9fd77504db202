import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bootfit.stats.variance.long_run import cosine_traces
from tests.stats.twins import design, ends, finish, result, uneven


def jackknife(x, y, units, strata, j):
    """K and the interval, from a refit without each unit and the whole of L."""
    pull = np.linalg.pinv(x)[j]
    changes = np.array([np.linalg.pinv(x * (units != unit)[:, None])[j] - pull for unit in np.unique(units)])
    if strata is not None:
        alike = np.equal.outer(*[strata[np.unique(units, return_index=True)[1]]] * 2)
        sizes = alike.sum(axis=1, keepdims=True)
        changes = (changes - alike @ changes / sizes) * np.sqrt(sizes / (sizes - 1))
    form = changes.T @ changes
    df, scale = np.trace(form) ** 2 / np.trace(form @ form), np.sqrt(np.trace(form) / (pull @ pull))
    return df, pull @ y, np.linalg.norm(changes @ y) / scale


@pytest.mark.parametrize(
    "fields", [{}, {"cluster": "g"}, {"strata": "s"}, {"cluster": "g", "strata": "s"}], ids=str
)
@pytest.mark.parametrize("shape", ["plain", "weights", "many levels", "leverage near 1", "leverage 1"])
def test_the_jackknife_is_that_of_refitting_and_forming_l(shape, fields):
    frame = uneven(70)
    if shape == "leverage near 1":
        frame.loc[5, "x"], frame.loc[9, "z"] = 2000, 300
    frame["f"] = {"many levels": frame.t % 20, "leverage 1": frame.t == 7}.get(shape, frame.t % 2)
    weights = "w" if shape == "weights" else None
    found = result(
        frame, "y ~ x + z + factor(f)", replicates=2, intervals=["jackknife"], weights=weights, **fields
    )
    root = np.sqrt(frame.w.to_numpy()) if weights else np.ones(70)
    x = np.column_stack([design(frame), pd.get_dummies(frame.f, drop_first=True)]) * root[:, None]
    for j in range(3 if shape in ("leverage 1", "many levels") else 4):
        units, strata = (
            frame[fields.get("cluster", "t")].to_numpy(),
            frame.s.to_numpy() if "strata" in fields else None,
        )
        df, estimate, error = jackknife(x, frame.y.to_numpy() * root, units, strata, j)
        # With strata K is approximate, and the rest exact.
        assert found.terms[j].effective_df == pytest.approx(df, rel=1e-6 if strata is None else 0.2)
        margin = stats.t.ppf(0.975, found.terms[j].effective_df) * error
        assert ends(found.terms[j], "jackknife") == pytest.approx((estimate - margin, estimate + margin))


@pytest.mark.parametrize(
    ("cluster", "expected"), [(None, (5.18555, 0.754439, 1.476330)), ("g", (1.54361, 0.818402, 1.412367))]
)
def test_the_jackknife_on_twelve_rows(twelve, cluster, expected):
    slope = result(twelve, "y ~ x", cluster=cluster, replicates=10).terms[1]
    assert (slope.effective_df, *ends(slope, "jackknife")) == pytest.approx(expected, rel=3e-6)
    assert (slope.recommended, slope.intervals["jackknife"].mc_error) == ("jackknife", (0, 0))


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("rows", [9, 100, 300])
def test_the_cosine_adjustment_is_that_of_forming_l(rows, even):
    frame = uneven(rows)
    x, spread = design(frame), np.ones(rows) if even else frame.x.to_numpy()
    count, pull = int(0.4 * rows ** (2 / 3)), np.linalg.pinv(x)
    cosines = np.sqrt(2 / count) * np.cos(
        np.pi * np.outer(np.arange(1, count + 1), np.arange(rows) + 0.5) / rows
    )
    parts = cosines * pull[1] @ (np.eye(rows) - x @ pull)
    form = (parts * spread).T @ (parts * spread)
    traces = cosine_traces(pull[1], np.linalg.qr(x)[0].T, spread)
    assert traces.df == pytest.approx(np.trace(form) ** 2 / np.trace(form @ form))
    assert (traces.trace, traces.truth) == pytest.approx((np.trace(form), np.square(pull[1] * spread).sum()))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("kind", "cluster"), [("HC3", None), ("CR1", "g")])
def test_robust_errors_are_those_of_sandwich(from_r, kind, cluster, weights):
    terms = result(
        pd.DataFrame(from_r["data"]), "y ~ x + z", replicates=2, cluster=cluster, weights=weights
    ).terms
    assert [term.robust.std_error for term in terms] == pytest.approx(
        from_r["weighted" if weights else "plain"][kind]
    )
    assert {term.robust.type for term in terms} == {kind}


@pytest.mark.parametrize("scheme", ["pairs", "wild", "residual", "bayesian"])
def test_counts_give_the_result_of_repeated_rows(twelve, scheme):
    fields = {"scheme": scheme, "replicates": 100, "intervals": ["jackknife", "studentized", "bca"]}
    counted = finish(twelve, "y ~ x", counts="x", **fields).summary.result
    assert counted.terms == result(twelve.loc[twelve.index.repeat(twelve.x)], "y ~ x", **fields).terms
    assert (counted.rows.used, counted.terms[1].estimate) == (78, pytest.approx(1.166833, abs=1e-6))
