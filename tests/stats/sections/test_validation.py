import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bootfit.stats.job import steps
from bootfit.stats.kernels.streams import open_streams
from bootfit.stats.sections import folds
from tests.stats.toolkit import HOUSES, events, logistic
from tests.stats.twins import codes, finish, least_squares, replayed, result, uneven

X, Y = np.column_stack([np.ones(len(HOUSES)), HOUSES.area, HOUSES.rooms]), HOUSES.price.to_numpy(float)


def validated(frame=HOUSES, formula="price ~ area + rooms", **fields):
    finished = finish(frame, formula, kind="validation", **{"replicates": 20} | fields)
    return finished.job, finished.summary.result.validation


def all_splits(study):
    streams = open_streams(study.key("folds"), 0, folds.repeats(study))
    return [split for k in range(len(streams)) for split in folds.splits(study, k, streams[k : k + 1])]


def rmse(splits, weights):
    errors = [(Y - X @ least_squares(X, Y, weights * train))[test] for train, test in splits]
    return np.sqrt(
        np.average(np.concatenate(errors) ** 2, weights=np.concatenate([weights[test] for _, test in splits]))
    )


@pytest.mark.parametrize("fields", [{}, {"cluster": "neighborhood", "weights": "w"}])
def test_each_score_is_that_of_plain_refits(fields):
    job, found = validated(holdout="year_sold == 2010", **fields)
    weights = HOUSES.w.to_numpy(float) if fields else np.ones(len(Y))
    unit = HOUSES.neighborhood.to_numpy() if fields else np.arange(len(Y))
    everything, held = np.ones(len(Y), bool), (HOUSES.year_sold == 2010).to_numpy()
    assert found.apparent.rmse == pytest.approx(rmse([(everything, everything)], weights))
    assert found.leave_one_out.rmse == pytest.approx(
        rmse([(unit != each, unit == each) for each in set(unit)], weights)
    )
    assert found.holdout.rmse == pytest.approx(rmse([(~held, held)], weights))
    splits = all_splits(job.study)
    assert found.cross_validated.rmse == pytest.approx(rmse(splits, weights))
    assert (sum(test.astype(int) for _, test in splits) == 10).all()
    assert not any(set(unit[train]) & set(unit[test]) for train, test in splits)


@pytest.mark.parametrize("scheme", ["pairs", "residual"])
def test_the_optimism_is_efrons(scheme):
    job, found = validated(scheme=scheme, weights="w")
    gaps = []
    for drawn in (steps.replay(job, k) for k in range(1, 21)):
        fitted = X @ replayed(X, drawn)
        own = np.average((drawn.response - fitted[np.array(drawn.rows) - 1]) ** 2, weights=drawn.weights)
        gaps.append(np.average((Y - fitted) ** 2, weights=HOUSES.w) - own)
    assert found.optimism_corrected.rmse == pytest.approx(np.sqrt(found.apparent.rmse**2 + np.mean(gaps)))


@pytest.mark.parametrize("cluster", [None, "neighborhood"])
def test_ordered_folds_never_train_on_the_future(cluster):
    job, found = validated(order_by="year_built", cluster=cluster, scheme="pairs")
    ordered = HOUSES.loc[job.study.design.rows]
    for train, test in all_splits(job.study):
        assert not ordered.year_built[train].max() >= ordered.year_built[test].min()
        assert not (cluster and set(ordered.neighborhood[train]) & set(ordered.neighborhood[test]))
    assert found.cross_validated.rmse > 0
    assert found.leave_one_out.rmse is None


@pytest.mark.parametrize(
    "fields", [{"scheme": "block"}, {"scheme": "sieve"}, {"formula": "y ~ lag(y) + z"}], ids=str
)
def test_a_series_in_the_files_order_is_validated_forward_too(fields):
    frame = uneven(90).assign(y=np.cumsum(np.random.default_rng(0).normal(size=90)))
    job = {"formula": "y ~ poly(t, 3)", "kind": "validation", "replicates": 20, **fields}
    implied, stated = (result(frame, **job, order_by=order).validation for order in (None, "t"))
    assert implied == stated
    assert implied.leave_one_out.rmse is None


def test_a_cluster_that_is_a_term_cannot_be_predicted():
    _, found = validated(formula="price ~ area + neighborhood", cluster="neighborhood")
    assert {found.cross_validated.rmse, found.leave_one_out.rmse, found.optimism_corrected.rmse} == {None}


def test_noise_flatters_the_fit_and_cross_validation_exposes_it(public_data):
    frame = pd.read_csv(public_data / "data" / "MidCity.csv")[
        ["Price", "SqFt", "Bedrooms", "Bathrooms", "Brick"]
    ]
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(128, 100))).add_prefix("noise")
    plain, noisy = (
        result(each, "Price ~ .", kind="validation", replicates=64) for each in (frame, frame.join(noise))
    )
    assert plain.validation.leave_one_out.rmse == pytest.approx(17_992.48, abs=0.005)
    assert noisy.validation.apparent.rmse < plain.validation.apparent.rmse
    assert noisy.validation.cross_validated.rmse > 2 * plain.validation.cross_validated.rmse
    assert noisy.validation.optimism_corrected.rmse is None
    assert ("no_score", None) in codes(noisy)


def test_logistic_scores_are_those_of_plain_refits():
    frame, x = events(60)
    y = frame.y.to_numpy()

    def score(log_odds, weights):
        pairs = np.outer(weights * y, weights * (1 - y))
        auc = np.average((np.sign(log_odds[:, None] - log_odds) + 1) / 2, weights=pairs)
        slope = logistic(np.column_stack([np.ones(60), log_odds]), y, weights)[1]
        return np.array([auc, np.average((y - expit(log_odds)) ** 2, weights=weights), slope])

    job, found = validated(frame, "y ~ x", model="logistic")
    ones, gaps = np.ones(60), []
    for drawn in (steps.replay(job, k) for k in range(1, 21)):
        counts = np.bincount(np.array(drawn.rows) - 1, drawn.weights, 60)
        gaps.append(score(x @ logistic(x, y, counts), ones) - score(x @ logistic(x, y, counts), counts))
    apparent = score(x @ logistic(x, y, ones), ones)
    left_out = np.array([x[i] @ logistic(x, y, ones - np.eye(60)[i]) for i in range(60)])
    assert list(dict(found.apparent).values()) == pytest.approx(apparent)
    assert list(dict(found.optimism_corrected).values()) == pytest.approx(apparent + np.mean(gaps, axis=0))
    assert list(dict(found.leave_one_out).values()) == pytest.approx(score(left_out, ones))
    assert found.cross_validated.brier == pytest.approx(found.leave_one_out.brier, rel=0.03)
