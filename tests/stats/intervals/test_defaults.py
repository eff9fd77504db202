"""Each default interval, and the rule that picks it, against a slow twin."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.stats.intervals import twins
from tests.stats.trial import replicates
from tests.stats.twins import autoregression, ends, finish, result


def regression(seed):
    """Errors from symmetric to very skewed, whose spread may grow or shrink with x."""
    random = np.random.default_rng(seed)
    units = random.choice([11, 12, 13, 30] if seed % 3 == 0 else [20, 40, 80, 200])
    x = 1.0 * (np.arange(units) < max(3, units // 5)) if seed % 2 else random.lognormal(0, 0.7, units)
    errors = random.lognormal(0, random.choice([0.05, 0.3, 0.6, 1.2]), units) * random.choice([-1, 1])
    errors = stats.zscore(errors) * (0.5 + x) ** random.choice([-1, 0, 0, 1])
    frame = pd.DataFrame({"x": x, "y": errors, "unit": np.arange(units)})
    if seed % 3 == 0:
        frame = frame.loc[frame.index.repeat(3)]
        frame["y"] += 0.1 * random.normal(size=len(frame))
    return frame


def test_a_coefficients_interval_is_the_twins():
    chosen = set()
    for seed in range(150):
        frame = regression(seed)
        x = np.column_stack([np.ones(len(frame)), frame.x])
        twin = twins.Coefficient(x, frame.y.to_numpy(), 1, frame.unit.to_numpy())
        row = result(frame, "y ~ x", cluster="unit" if twin.clustered else None, replicates=2).terms[1]
        assert row.recommended == twin.recommended(), seed
        assert ends(row, row.recommended) == pytest.approx(getattr(twin, row.recommended)()), seed
        chosen.add((row.recommended, twin.clustered, bool(twin.stretch() > 1)))
    assert len(chosen) == 6


def sample(seed, rows=24):
    random = np.random.default_rng(seed)
    x, z, noise = random.normal(size=(3, rows))
    return pd.DataFrame({"x": x, "z": z, "y": x + noise, "row": np.arange(rows), "g": np.arange(rows) // 2})


def variance(column):
    """The rows that are left are weighted up to the 24 that there were."""
    return column.var(ddof=0) * 24 / 23


STATISTICS = {
    "sd(y)": lambda rows: np.sqrt(variance(rows.y)),
    "cor(x, y)": lambda rows: rows.x.corr(rows.y),
    "mean(x)^2 + var(z)": lambda rows: rows.x.mean() ** 2 + variance(rows.z),
    "exp(3 * var(x)) - 1": lambda rows: np.expm1(3 * variance(rows.x)),
    "1 / mean(exp(3 * y))^2 / var(z)": lambda rows: 1 / np.exp(3 * rows.y).mean() ** 2 / variance(rows.z),
}


@pytest.mark.parametrize("unit", ["row", "g"])
@pytest.mark.parametrize("text", STATISTICS)
def test_the_stretched_interval_of_a_statistic_is_the_twins(text, unit):
    cluster, bounds = "g" if unit == "g" else None, (-1, 1) if "cor" in text else (0, np.inf)
    for seed in range(6):
        frame = sample(seed)
        asked = {"derived": {"it": text}, "intervals": ["stretched"], "cluster": cluster, "replicates": 400}
        finished = finish(frame, None, **asked)
        (row,), drawn = finished.summary.result.derived, replicates(finished, "derived")[:, 0]
        left_out = np.array([STATISTICS[text](frame[frame[unit] != each]) for each in frame[unit].unique()])
        expected = np.clip(twins.stretched(STATISTICS[text](frame), drawn, left_out), *bounds)
        assert ends(row, "stretched") == pytest.approx(expected, rel=1e-5), seed
        assert row.sd == pytest.approx(twins.spread(drawn))


def test_a_biased_statistics_interval_holds_the_corrected_one():
    frame = sample(0).assign(y=lambda rows: np.random.default_rng(3).normal(size=len(rows)) + 0.5 * rows.x)
    finished = finish(frame, "y ~ x * z", derived={"fit": "r_squared"}, replicates=400)
    (row,), drawn = finished.summary.result.derived, replicates(finished, "derived")[:, 0]
    x = np.column_stack([np.ones(24), frame.x, frame.z, frame.x * frame.z])
    frame["residual"] = frame.y - x @ np.linalg.lstsq(x, frame.y)[0]
    tables = [frame, *(frame.drop(number) for number in frame.index)]
    estimate, *left_out = (1 - np.square(rows.residual).mean() / rows.y.var(ddof=0) for rows in tables)
    expected = np.clip(twins.stretched(estimate, drawn, np.array(left_out)), 0, 1)
    assert (row.recommended, row.bias > row.sd / 4) == ("stretched", True)
    assert ends(row, "stretched") == pytest.approx(expected)


def test_a_quantile_models_interval_is_the_twins():
    frame = sample(1, rows=33).assign(g=lambda rows: rows.row // 3)

    def slope(rows):
        return result(rows, "y ~ x", model="quantile", replicates=2).terms[1].estimate

    finished = finish(frame, "y ~ x", model="quantile", cluster="g", replicates=400)
    row, drawn = finished.summary.result.terms[1], replicates(finished, "terms")[:, 1]
    left_out = np.array([slope(frame[frame.g != cluster]) for cluster in range(11)])
    assert ends(row, row.recommended) == pytest.approx(twins.stretched(row.estimate, drawn, left_out, False))


def test_a_difference_of_quantiles_combines_their_order_intervals():
    frame = sample(2, rows=150).assign(arm=lambda rows: rows.row % 3 == 0)
    derived = {"a": "quantile(y[!arm], 0.8)", "b": "quantile(y[arm], 0.8)", "gap": "b - a"}
    a, b, gap = result(frame, None, derived=derived, replicates=5).derived
    (a_low, a_high), (b_low, b_high) = (np.subtract(ends(row, "order"), row.estimate) for row in (a, b))
    expected = gap.estimate - np.hypot(b_low, a_high), gap.estimate + np.hypot(b_high, a_low)
    assert ends(gap, gap.recommended) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_a_series_envelope_holds_the_cosine_and_the_percentile_intervals(seed):
    frame = pd.DataFrame({"y": autoregression(120, 0.6, seed)})
    (row,) = result(frame, "y ~ 1", scheme="block", replicates=400).terms
    held = [*twins.cosine_interval(frame.y.to_numpy()), *ends(row, "percentile")]
    assert ends(row, row.recommended) == pytest.approx((min(held), max(held)))


@pytest.mark.parametrize(
    ("terms", "events", "expected"), [(11, 60, "profile"), (12, 239, "saddlepoint"), (12, 240, "profile")]
)
def test_many_terms_for_the_events_get_the_saddlepoint(terms, events, expected):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, terms - 1))).add_prefix("x")
    frame["y"] = 1 * (np.arange(600) < events)
    assert result(frame, "y ~ .", model="logistic", replicates=2).terms[1].recommended == expected


@pytest.mark.parametrize(("rows", "expected"), [(30, "order"), (60, "stretched")])
def test_ranks_yield_to_resamples_only_if_it_is_the_clusters_that_are_few(rows, expected):
    frame = sample(0, rows).assign(g=lambda rows: rows.row % 4)
    (row,) = result(frame, None, derived={"high": "quantile(y, 0.9)"}, cluster="g", replicates=200).derived
    assert (row.recommended, ends(row, expected)[1] is None) == (expected, rows == 30)


@pytest.mark.parametrize(
    ("rows", "fields", "groups"), [(150, {}, 150), (900, {}, 200), (40, {"scheme": "block"}, 8)], ids=str
)
def test_the_jackknife_leaves_out_every_row_once(rows, fields, groups):
    finished = finish(sample(0, rows), "y ~ x", model="quantile", replicates=2, **fields)
    deletions = finished.job.fitted.resampling.deletions
    left_out = deletions.row_weights(deletions.numbers) == 0
    assert (len(left_out), np.ptp(left_out.sum(axis=1)) <= 1) == (groups, True)
    assert (left_out.sum(axis=0) == 1).all()


@pytest.mark.parametrize(("refunded", "on_logs"), [(0.095, True), (0.105, False)])
def test_a_ratio_of_amounts_is_symmetric_on_its_log_unless_much_is_refunded(refunded, on_logs):
    amounts = np.random.default_rng(0).uniform(1, 2, 58)
    y = np.append(amounts, [-refunded * amounts.sum() / 2] * 2)
    derived = {"ratio": "mean(y[arm == 1]) / mean(y[arm == 0])"}
    frame = pd.DataFrame({"y": y, "arm": np.arange(60) % 2})
    (row,) = result(frame, None, derived=derived, intervals=["jackknife"], replicates=2).derived
    assert (np.prod(ends(row, "jackknife")) == pytest.approx(row.estimate**2)) == on_logs


def test_a_log_linear_envelope_holds_the_stretched_interval_too():
    held = []
    for seed in range(6):
        frame = sample(seed).assign(y=np.random.default_rng(seed).exponential(size=24))
        row = result(frame, "y ~ x", model="gamma", replicates=400).terms[1]
        alone = result(frame, "y ~ x", model="gamma", replicates=400, intervals=["stretched"]).terms[1]
        gaps = np.subtract(ends(row, row.recommended), ends(alone, "stretched")) * [-1, 1]
        held += gaps.tolist()
    assert min(held) == 0 < max(held)
