"""Single precision and conjugate gradients stay within 1e-6 SD of an exact refit, or are not used."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.models.least_squares import conjugate_gradients
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.bayesian import Bayesian
from bootfit.stats.resampling.pairs import Pairs
from bootfit.stats.resampling.rescaled import Rescaled
from tests.stats.twins import coefficients, finish

REPLICATES = 12


def sample(shape, columns, seed=0, rows=6000):
    random = np.random.default_rng(seed)
    x, errors = random.normal(size=(rows, columns)), random.normal(size=rows)
    x[:, 0], strata = 1, None
    if shape == "collinear":
        x[:, 2] = x[:, 1] + 1e-7 * x[:, 2]
        x[:, 3] = 1e6 + x[:, 3]
    elif shape == "long tails":
        x[:, 1:4], errors = np.exp(1.3 * x[:, 1:4]), random.standard_t(3, rows)
    elif shape == "prices":
        x[:, 1] = np.exp(0.6 * x[:, 1])
        errors *= x[:, 1] ** 2
    elif shape.startswith("a level of"):
        x[:, 1] = np.arange(rows) < int(shape.split()[-1])
    elif shape == "a quiet group":
        x[:, 1] = np.arange(rows) % 2
        x[:, 2:] *= x[:, [1]]
        errors *= np.where(x[:, 1], 1, 1e-3)
    elif shape == "telling strata":
        strata = np.arange(rows) % 50
        errors += 300 * random.normal(size=50)[strata]
    return Sample(x, x[:, 1:].sum(axis=1) + errors, strata=strata)


def path(refitter):
    precision = "singles" if refitter.allows_singles else "doubles"
    return f"{'iterated' if refitter._solver else 'formed'} in {precision}"


def assert_near_exact_refits(fit, scheme, seed=0):
    """The coefficients, and also Q's own coordinates, in which no error hides behind a large SD."""
    refitter, streams = fit.refitter(scheme), open_streams(stream_key(seed, "test"), 0, REPLICATES)
    found = refitter.refit(streams, fit.targets(np.eye(fit.rank)))
    exact, lost = [], []
    for stream in streams:
        rows, weights = scheme.resample(stream[None])
        roots = np.sqrt(weights)
        shift, _, rank, _ = np.linalg.lstsq(fit.q[rows] * roots[:, None], fit.residuals[rows] * roots, 1e-9)
        exact.append(shift)
        lost.append(rank < fit.rank)
    exact, lost = np.array(exact), np.array(lost)
    assert (np.isnan(found.values).any(axis=1) == lost).all()
    for loadings in (np.eye(fit.rank), fit.transform):
        errors = (found.shifts - exact)[~lost] @ loadings.T
        assert (np.abs(errors) < 1e-6 * np.sqrt(np.square(exact @ loadings.T).mean(axis=0))).all()
    return refitter


SHAPES = ["plain", "collinear", "long tails", "prices", "a quiet group", "telling strata"]


@settings(max_examples=40)
@given(
    shape=st.sampled_from([*SHAPES, "a level of 2", "a level of 12", "a level of 45"]),
    columns=st.sampled_from([8, 20, 64]),
    scheme=st.sampled_from([Pairs, Bayesian, Rescaled]),
    seed=st.integers(0, 1000),
)
def test_a_replicate_is_within_a_millionth_of_an_sd_of_its_exact_refit(shape, columns, scheme, seed):
    fit = fit_linear(sample(shape, columns, seed))
    assert_near_exact_refits(fit, (Pairs if shape == "telling strata" else scheme)(fit), seed)


@pytest.mark.parametrize(
    ("shape", "columns", "expected"),
    [
        ("plain", 10, "formed in singles"),
        ("collinear", 10, "formed in singles"),
        ("prices", 10, "formed in singles"),
        ("plain", 64, "iterated in singles"),
        ("long tails", 80, "iterated in doubles"),
        ("a quiet group", 10, "formed in doubles"),
        ("telling strata", 10, "formed in doubles"),
        ("a level of 12", 64, "formed in doubles"),
    ],
)
def test_each_design_takes_the_quickest_path_that_is_safe(shape, columns, expected):
    fit = fit_linear(sample(shape, columns, rows=12_000))
    assert path(assert_near_exact_refits(fit, Pairs(fit))) == expected


def test_a_block_that_does_not_converge_is_solved_directly(monkeypatch):
    monkeypatch.setattr(conjugate_gradients, "_MOST_STEPS", 2)
    fit = fit_linear(sample("plain", 64))
    assert assert_near_exact_refits(fit, Pairs(fit))._solver


def wide(columns):
    data = sample("plain", columns)
    return pd.DataFrame(data.x[:, 1:]).add_prefix("x").assign(y=data.y)


def test_blocks_of_a_series_take_no_short_cut_on_a_subset_either():
    formula = "y ~ " + " + ".join(wide(10).columns[:-1])
    models = {"all": formula, "some": {"formula": formula, "subset": "x0 > -1"}}
    finished = finish(wide(10), None, models=models, scheme="block", replicates=2)
    assert [path(each.refitter) for each in finished.job.listing.studies.values()] == [
        "formed in doubles"
    ] * 2


@pytest.mark.parametrize("columns", [10, 64])
def test_the_bits_are_the_same_for_any_number_of_threads_or_replicates(columns):
    table = tables.from_frame(wide(columns), Settings())
    specs = (Spec.parse({"formula": "y ~ .", "seed": 1, "replicates": count}) for count in (150, 700))
    few, many = (
        coefficients(local.run_job(spec, table, Settings(concurrency=threads)))
        for spec, threads in zip(specs, (1, 3), strict=True)
    )
    assert np.array_equal(few, many[:150])


@pytest.mark.parametrize("model", ["logistic", "probit", "poisson", "negative_binomial", "gamma"])
def test_a_wide_glm_that_shares_its_start_reaches_each_resamples_own_maximum(model, monkeypatch):
    frame, random = wide(18), np.random.default_rng(1)
    mean = np.exp(frame.y / 10)
    counts = random.negative_binomial(3, 3 / (3 + mean))
    frame["y"] = {"gamma": random.gamma(2, mean), "logistic": counts > 0, "probit": counts > 0}.get(
        model, counts
    )
    fields = {"model": model, "replicates": 20, "intervals": ["percentile"]}
    shared = finish(frame, "y ~ .", **fields)
    assert shared.job.study.refitter.fits.well_conditioned
    monkeypatch.setattr("bootfit.stats.models.glm.quasi_newton._MOST_PASSES", 0)
    by_newton = coefficients(finish(frame, "y ~ .", **fields))
    assert (np.abs(coefficients(shared) - by_newton) < 1e-6 * by_newton.std(axis=0)).all()
