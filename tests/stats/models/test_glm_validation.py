import numpy as np
import pytest
from scipy.special import expit, xlogy

from bootfit.stats.job import steps
from bootfit.stats.kernels.streams import open_streams
from bootfit.stats.sections import folds
from tests.stats.twins import codes, finish, uneven


def table():
    frame, random = uneven(), np.random.default_rng(1)
    trials = random.integers(2, 9, len(frame))
    return frame.assign(
        y=random.poisson(np.exp(1 + frame.z / 2 + frame.o)),
        trials=trials,
        events=random.binomial(trials, expit(frame.z)),
    )


DATA = table()
X = np.column_stack([np.ones(len(DATA)), DATA.z])


def poisson_means(weights):
    y, offset, found = DATA.y.to_numpy(), DATA.o.to_numpy(), np.array([2.0, 0.0])
    for _ in range(40):
        means = np.exp(X @ found + offset)
        found += np.linalg.solve(X.T * (weights * means) @ X, X.T @ (weights * (y - means)))
    return means


def poisson_scores(rows, means, weights):
    """The mean deviance, and the mean squared error."""
    y = DATA.y.to_numpy()[rows]
    losses = [2 * (xlogy(y, y / means) - y + means), (y - means) ** 2]
    return np.average(losses, axis=1, weights=weights)


def chances(weights):
    events, trials, found = DATA.events.to_numpy(), DATA.trials.to_numpy(), np.zeros(2)
    for _ in range(40):
        means = expit(X @ found)
        information = weights * trials * means * (1 - means)
        found += np.linalg.solve(X.T * information @ X, X.T @ (weights * (events - trials * means)))
    return means


def trial_scores(rows, means, weights):
    """The AUC and Brier's score, with a row for each trial."""
    events, trials = DATA.events.to_numpy()[rows], DATA.trials.to_numpy()[rows]
    y = np.concatenate([np.arange(n) < k for k, n in zip(events, trials, strict=True)])
    means, weights = np.repeat(means, trials), np.repeat(weights, trials)
    pairs = np.outer(weights * y, weights * ~y)
    auc = np.average((np.sign(means[:, None] - means) + 1) / 2, weights=pairs)
    return np.array([auc, np.average((y - means) ** 2, weights=weights)])


@pytest.mark.parametrize("fields", [{}, {"cluster": "g", "weights": "w"}])
@pytest.mark.parametrize(
    ("model", "formula", "fit", "score"),
    [
        ("poisson", "y ~ z + offset(o)", poisson_means, poisson_scores),
        ("logistic", "cbind(events, trials - events) ~ z", chances, trial_scores),
    ],
)
def test_each_score_is_that_of_plain_refits(model, formula, fit, score, fields):
    finished = finish(
        DATA, formula, model=model, kind="validation", holdout="t > 29", replicates=20, **fields
    )
    job, found = finished.job, finished.summary.result.validation
    everything, held = np.arange(len(DATA)), (DATA.t > 29).to_numpy()
    weights = DATA.w.to_numpy() if fields else np.ones(len(DATA))
    units = DATA.g.to_numpy() if fields else everything

    def scored(splits):
        rows = np.concatenate([everything[test] for _, test in splits])
        means = np.concatenate([fit(weights * train)[test] for train, test in splits])
        return score(rows, means, weights[rows])

    def measures(given):
        return [given.deviance, given.rmse**2] if model == "poisson" else [given.auc, given.brier]

    gaps = []
    for drawn in (steps.replay(job, k) for k in range(1, 21)):
        own = np.bincount(np.array(drawn.rows) - 1, drawn.weights, len(DATA))
        if model == "logistic":
            own /= DATA.trials.to_numpy()
        gaps.append(score(everything, fit(own), weights) - score(everything, fit(own), own))
    apparent = score(everything, fit(weights), weights)
    streams = open_streams(job.study.key("folds"), 0, folds.repeats(job.study))
    repeats = [list(folds.splits(job.study, k, streams[k : k + 1])) for k in range(len(streams))]

    assert measures(found.apparent) == pytest.approx(apparent)
    assert measures(found.optimism_corrected) == pytest.approx(apparent + np.mean(gaps, axis=0))
    assert measures(found.holdout) == pytest.approx(scored([(~held, held)]))
    left_out = [(units != unit, units == unit) for unit in set(units)]
    assert measures(found.leave_one_out) == pytest.approx(scored(left_out))
    assert measures(found.cross_validated) == pytest.approx(np.mean([*map(scored, repeats)], axis=0))


def test_a_resample_whose_means_diverge_is_left_out_of_the_optimism():
    rare = (DATA.t < 8).to_numpy()
    y = np.where(rare, DATA.t < 3, DATA.y)
    finished = finish(
        DATA.assign(y=y, rare=rare), "y ~ rare", model="poisson", kind="validation", replicates=200
    )

    def deviances(weights):
        means = np.where(rare, *(np.average(y, weights=weights * rows) for rows in (rare, ~rare)))
        return 2 * (xlogy(y, y / means) - y + means)

    gaps = []
    for drawn in (steps.replay(finished.job, k) for k in range(1, 201)):
        counts = np.bincount(np.array(drawn.rows) - 1, drawn.weights, len(y))
        if counts[:3].any():
            gaps.append(deviances(counts).mean() - np.average(deviances(counts), weights=counts))
    found = finished.summary.result
    expected = deviances(np.ones(len(y))).mean() + np.mean(gaps)
    assert found.validation.optimism_corrected.deviance == pytest.approx(expected)
    assert ("resamples_not_scored", None) in codes(found)
