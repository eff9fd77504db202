import numpy as np
import pytest
from scipy.optimize import linprog

from bootfit.stats.job import steps
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.models.check_loss.fit import QuantileFit
from bootfit.stats.models.sample import Sample
from bootfit.stats.names import REPLICATES
from bootfit.stats.resampling.pairs import Pairs
from tests.stats.twins import coefficients, design, finish, least_squares, uneven


def by_linear_programme(x, y, weights, tau):
    """The coefficients are the multipliers of the dual's constraints."""
    bounds = np.column_stack([weights * (tau - 1), weights * tau])
    return -linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=bounds).eqlin.marginals


def loss(x, y, weights, tau, coefficients):
    residuals = y - x @ coefficients
    return weights @ np.maximum(tau * residuals, (tau - 1) * residuals)


def awkward(random):
    """Rare levels, repeated rows, an aliased column, ties and long tails."""
    count = random.choice([12, 40, 150, 700])
    level, noise = random.choice(4, count, p=[0.6, 0.3, 0.09, 0.01]), random.normal(size=count)
    columns = [level == 1, level == 2, level == 3, level == 0, np.arange(count) < 1, np.arange(count) % 3]
    columns += [random.normal(size=count), random.lognormal(0, 2, count)]
    x = np.column_stack([np.ones(count), *(each for each in columns if random.random() < 0.6)])
    responses = [
        noise,
        noise.round(),
        noise > 0,
        (noise > 1) * noise,
        np.tan(9 * noise),
        noise.round(1) + x[:, -1],
    ]
    weights = [np.ones(count), random.integers(1, 4, count), random.lognormal(0, 2, count)]
    cluster = random.integers(8, size=count) if random.random() < 0.3 else None
    y, weights = 1.0 * responses[random.integers(6)], 1.0 * weights[random.integers(3)]
    return Sample(x, y, weights=weights, cluster=cluster), random.choice([0.02, 0.25, 0.5, 0.5, 0.95])


@pytest.mark.parametrize("seed", range(60))
def test_fits_and_refits_reach_the_linear_programmes_loss(seed):
    sample, tau = awkward(np.random.default_rng(seed))
    fit, streams = QuantileFit.of(sample, tau), open_streams(stream_key(seed, "test"), 0, 3)
    x, y, scheme = sample.x[:, fit.kept], sample.y, Pairs(fit)
    refits = fit.refitter(scheme).refit(streams, fit.targets(np.eye(sample.x.shape[1])[fit.kept]))
    found = fit.coefficients + np.vstack([np.zeros(fit.rank), refits.shifts]) @ fit.transform.T
    weights = sample.weights * np.vstack([np.ones(len(y)), scheme.row_weights(streams)])
    for own, each in zip(found[:, fit.kept], weights, strict=True):
        least = loss(x, y, each, tau, by_linear_programme(x, y, each, tau))
        assert loss(x, y, each, tau, own) == pytest.approx(least, rel=1e-8, abs=1e-8)
    for values, own, each in zip(refits.values, found[1:, fit.kept], weights[1:], strict=True):
        lost = np.isnan(least_squares(x, y, each))
        np.testing.assert_allclose(values, np.where(lost, np.nan, own), atol=1e-8)


@pytest.mark.parametrize("noise", [0, 5e-17])
def test_a_fit_that_leaps_between_two_tied_values_does_not_stall(noise):
    random = np.random.default_rng(0)
    x = np.column_stack([np.ones(6000), random.normal(size=(6000, 3))])
    y = np.arange(6000) % 2 * 1.0 + noise * random.integers(2, size=6000)
    fit, streams = QuantileFit.of(Sample(x, y), 0.5), open_streams(stream_key(0, "test"), 0, 12)
    values = fit.refitter(Pairs(fit)).refit(streams, fit.targets(np.eye(4))).values
    for own, weights in zip(values, Pairs(fit).row_weights(streams), strict=True):
        assert loss(x, y, weights, 0.5, own) <= min(weights @ y, weights @ (1 - y)) / 2 + 1e-8


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"weights": "w", "cluster": "g", "strata": "s"},
        {"scheme": "bayesian"},
        {"order_by": "t"},
        {"counts": "n"},
    ],
    ids=str,
)
def test_a_replicate_is_the_fit_to_its_replayed_resample(fields):
    frame = uneven(1200).eval("n = 1 + t % 3")
    finished = finish(frame, "y ~ x + z", model="quantile", quantile=0.8, replicates=70, **fields)
    for k in (1, 70):
        resample = steps.replay(finished.job, k)
        x = design(frame)[np.array(resample.rows) - 1]
        wanted = by_linear_programme(x, np.array(resample.response), np.array(resample.weights), 0.8)
        assert coefficients(finished)[k - 1] == pytest.approx(wanted, rel=1e-7)


def test_replicates_have_the_same_bits_however_they_are_chunked():
    frame = uneven(300).assign(ms=lambda rows: rows.y.round())
    models = {"a": "y ~ x + z", "b": "ms ~ factor(g)"}
    job = finish(frame, None, models=models, model="quantile", quantile=[0.5, 0.9], replicates=2).job
    whole = steps.run(job, REPLICATES, range(100))
    pieces = [steps.run(job, REPLICATES, each) for each in (range(1), range(1, 67), range(67, 100))]
    for name, values in whole.items():
        np.testing.assert_array_equal(np.concatenate([each[name] for each in pieces]), values)
