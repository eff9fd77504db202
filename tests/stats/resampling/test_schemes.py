import numpy as np
import pytest
from scipy import linalg, stats

from bootfit.stats.job import steps
from bootfit.stats.kernels.picks import draw_exponentials, draw_uniforms
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.names import PIVOTS, REPLICATES
from bootfit.stats.resampling.block import block_length
from bootfit.stats.resampling.series import Autoregressions
from bootfit.stats.resampling.wild import wild_weights
from tests.stats.twins import (
    autoregression,
    coefficients,
    design,
    drawn,
    finish,
    least_squares,
    sandwich,
    uneven,
)

JOBS = [
    *({"scheme": name} for name in ("pairs", "bayesian", "residual", "wild")),
    *({"scheme": name, "cluster": "g"} for name in ("pairs", "bayesian", "wild")),
    {"strata": "s"},
    {"strata": "s", "cluster": "g"},
    {"scheme": "wild", "wild_weights": "mammen"},
    *(
        {"scheme": "block", "block_type": kind, "block_length": 4}
        for kind in ("stationary", "moving", "circular")
    ),
    {"scheme": "sieve", "order_by": "x"},
]
PINS = [
    ({"scheme": "bayesian"}, [1.289336256, 1.187233001, 1.243629337]),
    ({"scheme": "residual"}, [1.024347018, 1.135235049, 1.151986094]),
    ({"scheme": "sieve"}, [1.134034682, 1.20033985, 1.005852416]),
    ({"scheme": "wild", "wild_weights": "rademacher"}, [1.207844476, 1.138136373, 1.141144102]),
    ({"scheme": "wild", "wild_weights": "mammen"}, [0.893848343, 1.143118819, 1.011869812]),
    ({"scheme": "wild", "wild_weights": "webb"}, [1.337066219, 1.034608509, 1.24822111]),
    (
        {"scheme": "block", "block_type": "stationary", "block_length": 3},
        [1.220813876, 1.065934066, 1.118857143],
    ),
    ({"scheme": "block", "block_type": "moving", "block_length": 3}, [1.111695138, 1.117021277, 1.124463519]),
    (
        {"scheme": "block", "block_type": "circular", "block_length": 3},
        [1.245283019, 1.148397976, 1.09947644],
    ),
]


def streams(count):
    return open_streams(stream_key(1, REPLICATES), 0, count)


def scheme(frame, **fields):
    return finish(frame, "y ~ x + z", replicates=1, **fields).job.study.scheme


def resample(finished, k):
    found = steps.replay(finished.job, k)
    return np.array(found.rows) - 1, np.array(found.weights), np.array(found.response)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("fields", JOBS, ids=str)
def test_a_replicate_is_the_fit_of_its_replay(fields, weights):
    frame = uneven()
    frame.loc[3, "y"] = np.nan
    finished = finish(frame, "y ~ x + z + offset(o)", replicates=8, weights=weights, **fields)
    for k, values in enumerate(coefficients(finished), 1):
        rows, times, response = resample(finished, k)
        expected = least_squares(design(frame)[rows], response - frame.o.to_numpy()[rows], times)
        np.testing.assert_allclose(values, expected, atol=1e-9)


@pytest.mark.parametrize(
    "fields",
    [{"scheme": "pairs"} | each for each in JOBS if each.get("scheme") not in ("bayesian", "sieve")],
    ids=str,
)
def test_a_pivot_is_the_robust_t_of_the_resample_with_each_copy_apart(fields):
    frame = uneven()
    finished = finish(frame, "y ~ x + z", replicates=8, weights="w", intervals=["studentized"], **fields)
    estimates, own = least_squares(design(frame), frame.y, frame.w.to_numpy()), frame.w.to_numpy()
    for k, pivots in enumerate(drawn(finished, REPLICATES, PIVOTS), 1):
        rows, weights, response = resample(finished, k)
        copies = np.round(weights / own[rows]).astype(int)
        rows, response = np.repeat(rows, copies), np.repeat(response, copies)
        cluster = frame.g.to_numpy()[rows] * 100 + np.concatenate([np.arange(each) for each in copies])
        root = np.sqrt(own[rows])
        refit, covariance = sandwich(
            design(frame)[rows] * root[:, None], response * root, cluster if "cluster" in fields else None
        )
        np.testing.assert_allclose(pivots, (refit - estimates) / np.sqrt(np.diag(covariance)), rtol=1e-7)


@pytest.mark.parametrize(
    "fields",
    [
        *({"intervals": ["studentized"], **each} for each in JOBS),
        {
            "intervals": ["inverted", "envelope"],
            "tests": ["x = 1", {"hypothesis": "z", "method": "permutation"}],
        },
        {"intervals": ["inverted"], "cluster": "g", "wild_weights": "rademacher", "tests": ["x = 1"]},
    ],
    ids=str,
)
def test_no_stages_bits_depend_on_how_it_is_split(fields):
    finished = finish(uneven(), "y ~ x + z", replicates=600, **fields)
    for stage, chunks in finished.chunks.items():
        for array in chunks[0]:
            whole = drawn(finished, stage, array)
            parts = [range(1), range(1, 130), range(130, len(whole))]
            pieces = [steps.run(finished.job, stage, part)[array] for part in parts]
            np.testing.assert_array_equal(np.vstack(pieces), whole)


@pytest.mark.parametrize(
    ("kind", "points", "third"), [("rademacher", 2, 0), ("mammen", 2, 1), ("webb", 6, 0)]
)
def test_wild_weights_have_their_moments_and_are_uncorrelated(kind, points, third):
    weights = wild_weights(streams(4000), kind, 70)
    assert len(np.unique(weights)) == points
    assert [np.mean(weights**power) for power in (1, 2, 3)] == pytest.approx([0, 1, third], abs=0.015)
    assert np.abs(np.corrcoef(weights.T) - np.eye(70)).max() < 0.075


def test_bayesian_weights_are_dirichlet():
    weights = np.hstack(list(scheme(uneven(), scheme="bayesian").tiles(streams(4000))))
    shares = weights / weights.sum(axis=1, keepdims=True)
    assert stats.kstest(shares[:, 0], stats.beta(1, 39).cdf).pvalue > 0.001
    assert stats.kstest(shares[:, 10:20].sum(axis=1), stats.beta(10, 30).cdf).pvalue > 0.001


def test_new_errors_come_from_the_residuals_corrected_for_leverage():
    frame = uneven()
    hat = design(frame) @ np.linalg.pinv(design(frame))
    fitted = hat @ frame.y.to_numpy()
    residuals = frame.y.to_numpy() - fitted
    corrected = residuals / np.sqrt(1 - np.diag(hat))

    def errors(**fields):
        return (
            finish(frame, "y ~ x + z", replicates=1, **fields).job.study.refitter.draw(streams(1)).response
            - fitted
        )

    assert np.isclose(errors(scheme="residual")[:, None], corrected - corrected.mean()).any(axis=1).all()
    np.testing.assert_allclose(np.abs(errors(scheme="wild")), np.abs(corrected))
    by_cluster = frame.assign(weight=errors(scheme="wild", cluster="g") / residuals).groupby("g").weight
    assert by_cluster.std().max() < 1e-9 < by_cluster.mean().std()


@pytest.mark.parametrize("kind", ["stationary", "moving", "circular"])
def test_block_counts_have_the_moments_of_blocks_laid_end_to_end(kind):
    random, count, rows, length = np.random.default_rng(0), 20_000, 14, 4
    picked = random.integers(rows - length + 1 if kind == "moving" else rows, size=(count, rows))
    for t in range(1, rows):
        goes_on = random.random(count) > 1 / length if kind == "stationary" else t % length > 0
        picked[:, t] = np.where(goes_on, (picked[:, t - 1] + 1) % rows, picked[:, t])
    expected = np.eye(rows)[picked].sum(axis=1)
    block = scheme(uneven(rows), scheme="block", block_type=kind, block_length=length)
    counts = np.hstack(list(block.tiles(streams(count))))
    assert (counts.sum(axis=1) == rows).all()
    np.testing.assert_allclose(counts.mean(axis=0), expected.mean(axis=0), atol=0.04)
    np.testing.assert_allclose(np.cov(counts.T), np.cov(expected.T), atol=0.06)


@pytest.mark.parametrize("persistence", [0.3, 0.6, 0.8])
@pytest.mark.parametrize(("kind", "constant"), [("stationary", 2), ("circular", 4 / 3)])
def test_the_block_length_is_politis_and_whites(kind, constant, persistence):
    series = autoregression(900, persistence)
    centred = series - series.mean()
    covariances = np.array([centred[lag:] @ centred[: 900 - lag] / 900 for lag in range(60)])
    quiet = np.abs(covariances / covariances[0]) < 2 * np.sqrt(np.log10(900) / 900)
    width = min(2 * next(m for m in range(1, 50) if quiet[m + 1 : m + 6].all()), 35)
    lags = np.abs(np.arange(-width, width + 1))
    tapered = np.where(lags / width <= 0.5, 1, 2 * (1 - lags / width)) * covariances[lags]
    expected = (2 * (lags @ tapered) ** 2 / (constant * tapered.sum() ** 2) * 900) ** (1 / 3)
    assert block_length(series, kind) == pytest.approx(expected)


def test_the_autoregression_is_that_of_r(from_r):
    burg = from_r["burg"]
    found = Autoregressions.of(np.array(burg["series"])[None])
    assert found.orders[0] == burg["order"]
    np.testing.assert_allclose(found.partials[0, : burg["order"]], burg["partials"], rtol=1e-8)
    expected = np.mean(np.square(burg["series"])) * np.array(burg["correlations"])
    np.testing.assert_allclose(found.autocovariances(30)[0], expected, rtol=1e-8)


def test_a_sieve_pivot_uses_the_dense_covariance_of_its_own_autoregression():
    frame = uneven(80).assign(y=autoregression(80, 0.7))
    finished = finish(frame, "y ~ x + z", order_by="t", replicates=5)
    pull = np.linalg.pinv(design(frame))
    for k, pivots in enumerate(drawn(finished, REPLICATES, PIVOTS), 1):
        response = resample(finished, k)[2]
        residuals = response - design(frame) @ pull @ response
        dense = linalg.toeplitz(Autoregressions.of(residuals[None]).autocovariances(80)[0])
        np.testing.assert_allclose(
            pivots, pull @ (response - frame.y) / np.sqrt(np.diag(pull @ dense @ pull.T))
        )


def test_the_sieves_errors_are_stationary_and_as_persistent_as_the_series():
    errors = scheme(uneven(1500).assign(y=autoregression(1500, 0.7)), order_by="t").multipliers(streams(2000))
    assert np.mean(errors[:, 1:] * errors[:, :-1]) / errors.var() == pytest.approx(0.7, abs=0.05)
    assert [errors[:, 0].var(), errors[:, -1].var()] == pytest.approx([1 / (1 - 0.7**2)] * 2, rel=0.15)


@pytest.mark.parametrize(("fields", "pinned"), PINS, ids=str)
def test_a_seeds_draws_never_change(twelve, fields, pinned):
    """A pin, not a proof: the tests above show that the draws are right."""
    assert coefficients(finish(twelve, "y ~ x", replicates=3, **fields))[:, 1] == pytest.approx(
        pinned, abs=1e-8
    )


@pytest.mark.parametrize(
    "fields", [{"scheme": "residual"}, *({"wild_weights": each} for each in ("webb", "mammen", "rademacher"))]
)
def test_errors_drawn_a_tile_at_a_time_are_those_of_the_replay(fields):
    frame = uneven(2500)
    finished = finish(frame, "y ~ x + z", **{"scheme": "wild", "replicates": 2} | fields)
    replayed = np.linalg.lstsq(design(frame), resample(finished, 2)[2])[0]
    np.testing.assert_allclose(coefficients(finished)[1], replayed)


def test_exponentials_are_the_logarithms_of_the_uniforms():
    uniforms, exponentials = np.empty((2, 3, 50_001))
    draw_uniforms(streams(3), uniforms)
    draw_exponentials(streams(3), exponentials)
    np.testing.assert_allclose(exponentials, -np.log(uniforms), rtol=2e-15)


@pytest.mark.parametrize("kind", ["stationary", "moving", "circular"])
def test_blocks_that_cross_tiles_give_as_many_rows_as_there_are(kind):
    counts = scheme(uneven(2500), scheme="block", block_type=kind, block_length=700).row_weights(streams(50))
    assert counts.min() == 0 and set(counts.sum(axis=1)) == {2500}
