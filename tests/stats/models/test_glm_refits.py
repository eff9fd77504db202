"""The fast refit against plain iteratively reweighted least squares on each replayed resample."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from bootfit.errors import FitError
from bootfit.stats.job import steps
from bootfit.stats.models.glm import newton, quasi_newton
from bootfit.stats.names import COEFFICIENTS, PIVOTS, REPLICATES
from tests.stats.twins import coefficients, drawn, finish

MODELS = ("logistic", "probit", "poisson", "gamma", "negative_binomial")
BINARY = {"logistic": stats.logistic, "probit": stats.norm}


def table(model, rows, seed=0):
    """Level 3 of f has three rows, so that resamples lose it or separate it."""
    random = np.random.default_rng(seed)
    x, o, t = random.normal(size=rows), random.normal(0, 0.3, rows), np.arange(rows)
    mean = np.exp(0.5 * x + o)
    if model in BINARY:
        y = np.where(t < 3, t > 0, random.random(rows) < mean / (1 + mean))
    elif model == "gamma":
        y = random.gamma(1.5, mean)
    else:
        y = np.where(t < 3, t, random.poisson(random.gamma(3, mean / 2)))
    columns = {"y": y, "x": x, "o": o, "f": np.where(t < 3, 3, t % 3), "w": random.uniform(0.3, 3, rows)}
    groups = {"g": random.integers(20, size=rows), "firm": t // 5, "year": t % 5, "many": t % 9}
    return pd.DataFrame(columns | groups).astype(float)


def matrix(frame, *factors):
    dummies = [pd.get_dummies(frame[name], drop_first=True) for name in factors]
    return np.column_stack([np.ones(len(frame)), frame.x, *dummies]).astype(float)


def working(model, predictor, y, theta):
    """The working residuals and weights."""
    if model in BINARY:
        slope, (mean, rest) = BINARY[model].pdf(predictor), BINARY[model].cdf([predictor, -predictor])
        return (y * rest - (1 - y) * mean) / slope, slope**2 / (mean * rest)
    mean = np.exp(predictor)
    return y / mean - 1, np.ones(len(y)) if model == "gamma" else mean / (1 + mean / theta)


def irls(model, x, y, weights, offset, theta=np.inf):
    found = np.zeros(x.shape[1])
    for _ in range(2000):
        residuals, information = working(model, x @ found + offset, y, theta)
        roots = np.sqrt(weights * information)
        step = np.linalg.lstsq(x * roots[:, None], residuals * roots, rcond=1e-11)[0]
        found += step / max(1.3, np.abs(x @ step).max())
        if np.abs(step).max() < 1e-11:
            return found
    raise AssertionError("The twin did not converge.")


def best_theta(model, x, y, weights, offset):
    def score(log_theta):
        theta = np.exp(log_theta)
        mean = np.exp(x @ irls(model, x, y, weights, offset, theta) + offset)
        digammas = special.digamma(y + theta) - special.digamma(theta)
        return weights @ (digammas - np.log1p(mean / theta) + (mean - y) / (mean + theta))

    if model != "negative_binomial" or score(9) > 0:
        return np.inf
    return np.exp(optimize.brentq(score, -3, 9, xtol=1e-9))


def separated_rows(model, x, y):
    """Those that some direction fits ever better, while it fits no row worse. A linear program."""
    side = 2 * y - 1 if model in BINARY else -1.0 * (y == 0)
    rows, width = x.shape
    found = optimize.linprog(
        np.append(np.zeros(width), -np.abs(side)),
        A_ub=np.hstack([-x * side[:, None], np.eye(rows)]),
        b_ub=np.zeros(rows),
        A_eq=np.hstack([x * (side == 0)[:, None], np.zeros((rows, rows))]),
        b_eq=np.zeros(rows),
        bounds=[(None, None)] * width + [(0, 1)] * rows,
    )
    return found.x[width:] > 0.5


def identified(x):
    return np.isclose(np.diag(np.linalg.pinv(x, rcond=1e-11) @ x), 1)


def twin(model, x, y, weights, offset):
    """With NaN for a coefficient that is lost, and +inf for one that diverges either way."""
    kept = ~separated_rows(model, x, y)
    rest = (model, x[kept], y[kept], weights[kept], offset[kept])
    found = np.where(identified(x[kept]), irls(*rest, best_theta(*rest)), np.inf)
    return np.where(identified(x), found, np.nan)


def resamples(finished, count):
    for k in range(count):
        resample = steps.replay(finished.job, k + 1)
        yield np.array(resample.rows) - 1, np.array(resample.weights)


def assert_replicates_are_refits(model, frame, formula, x, count, shown=slice(None), **fields):
    finished = finish(frame, formula, model=model, replicates=count, intervals=["percentile"], **fields)
    y, offset = frame.y.to_numpy(), frame.o.to_numpy()
    expected = [
        twin(model, x[rows], y[rows], w, offset[rows])[shown] for rows, w in resamples(finished, count)
    ]
    found = coefficients(finished)
    np.testing.assert_allclose(np.where(np.isinf(found), np.inf, found), expected, rtol=0, atol=1e-7)
    return found


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "fields", [{}, {"cluster": "g", "weights": "w"}, {"strata": "year"}, {"scheme": "bayesian"}], ids=str
)
def test_a_replicate_is_the_fit_of_its_resample(model, fields):
    frame, count = table(model, 70), 6 if model == "negative_binomial" else 20
    formula = "y ~ x + factor(f) + offset(o)"
    found = assert_replicates_are_refits(model, frame, formula, matrix(frame, "f"), count, **fields)
    assert fields or model in ("gamma", "negative_binomial") or np.isinf(found).any()


@pytest.mark.parametrize("model", MODELS)
def test_many_rows_and_a_wide_factor_need_no_newton_steps(model, monkeypatch):
    frame = table(model, 1100)
    formula, x = "y ~ x + factor(many) + offset(o)", matrix(frame, "many")
    monkeypatch.setattr("bootfit.stats.models.glm.block_fits.BlockFits._by_newton", None)
    assert_replicates_are_refits(model, frame, formula, x, 2)


@pytest.mark.parametrize("model", ["poisson", "gamma"])
@pytest.mark.parametrize("factors", [("firm",), ("firm", "year"), ("firm", "year", "f")], ids=str)
@pytest.mark.parametrize("fields", [{}, {"cluster": "firm"}, {"cluster": "g", "weights": "w"}], ids=str)
@pytest.mark.parametrize("passes", [30, 0])
def test_absorbed_effects_are_refitted_as_dummies_would_be(model, factors, fields, passes, monkeypatch):
    monkeypatch.setattr(quasi_newton, "_MOST_PASSES", passes)
    frame, formula = table(model, 100), f"y ~ x + offset(o) | {' + '.join(factors)}"
    x = matrix(frame, *factors)
    fields = fields | {"bias_correction": "none" if model == "gamma" else None}
    assert_replicates_are_refits(model, frame, formula, x, 4, slice(1, 2), scheme="pairs", **fields)


def test_a_slope_that_varies_in_one_group_is_lost_with_it():
    frame = table("poisson", 100).eval("x = (firm == 0) * (year == 2) * 1.0")
    formula, x = "y ~ x + offset(o) | firm", matrix(frame, "firm")
    found = assert_replicates_are_refits("poisson", frame, formula, x, 30, slice(1, 2), scheme="pairs")
    assert np.isnan(found).any()
    assert np.isfinite(found).any()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cluster", [None, "g"])
def test_a_pivot_uses_the_sandwich_of_the_resample_with_its_copies_apart(model, cluster):
    frame = table(model, 80)
    fields = {"cluster": cluster, "weights": "w", "intervals": ["studentized"], "replicates": 2}
    finished = finish(frame, "y ~ x + offset(o)", model=model, **fields)
    estimate = finished.summary.result.terms[1].estimate
    for (rows, weights), pivots in zip(
        resamples(finished, 2), drawn(finished, REPLICATES, PIVOTS), strict=True
    ):
        copies = frame.loc[np.repeat(rows, np.rint(weights / frame.w[rows]).astype(int))]
        x, (y, w, o) = matrix(copies), copies[["y", "w", "o"]].to_numpy().T
        theta = best_theta(model, x, y, w, o)
        found = irls(model, x, y, w, o, theta)
        residuals, information = working(model, x @ found + o, y, theta)
        pull = np.linalg.inv((x.T * w * information) @ x) @ x.T * w * information
        if cluster:
            labels = copies.g * 100 + copies.groupby(level=0).cumcount()
            scores = pd.Series(pull[1] * residuals).groupby(labels.to_numpy()).sum()
            scores *= np.sqrt(len(scores) / (len(scores) - 1) * (len(y) - 1) / (len(y) - 2))
        else:
            scores = pull[1] * residuals / (1 - np.diag(x @ pull))
        assert pivots[1] == pytest.approx((found[1] - estimate) / np.linalg.norm(scores), rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cluster", [None, "g"])
def test_rows_are_predicted_from_a_fit_that_left_them_out(model, cluster):
    frame = table(model, 80)
    fit = finish(
        frame, "y ~ x + factor(f) + offset(o)", model=model, cluster=cluster, replicates=1
    ).job.study.fit
    train, x, offset = np.arange(80) > 9, matrix(frame, "f"), frame.o.to_numpy()
    found = twin(model, x[train], frame.y.to_numpy()[train], np.ones(70), offset[train])
    expected = np.where(frame.f == 3, np.nan, x[:, :-1] @ found[:-1] + offset)
    np.testing.assert_allclose(fit.predict(train, ~train), expected[~train], atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_a_replicates_bits_do_not_depend_on_how_the_work_is_split(model):
    job = finish(table(model, 70), "y ~ x + factor(f)", model=model, replicates=600).job
    whole, part = (steps.run(job, REPLICATES, draws)[COEFFICIENTS] for draws in (range(600), range(505, 520)))
    np.testing.assert_array_equal(whole[505:520], part)


def test_replicates_that_do_not_converge_are_counted_up_to_a_share(monkeypatch):
    job = finish(table("poisson", 70), "y ~ x", model="poisson", replicates=5).job
    sound = steps.run(job, REPLICATES, range(200))
    monkeypatch.setattr(quasi_newton, "_MOST_PASSES", 1)
    monkeypatch.setattr(newton, "_MOST_STEPS", 1)
    few, many = (steps.run(job, REPLICATES, range(200, 200 + count)) for count in (3, 20))
    result = steps.summarise(job, lambda _: [sound, few]).result
    assert result.terms[1].usable == 200
    assert any("did not converge in 3 of 203" in note.message for note in result.notes)
    with pytest.raises(FitError, match="did not converge in 20 of 220"):
        steps.summarise(job, lambda _: [sound, many])
