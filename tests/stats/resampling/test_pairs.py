import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bootfit.stats.job import steps
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Drawn, Sample
from bootfit.stats.names import COEFFICIENTS, REPLICATES
from bootfit.stats.resampling.pairs import Pairs
from tests.stats.twins import codes, coefficients, finish, least_squares, replayed, result

KEY = stream_key(1, REPLICATES)


def assert_matches_gathered_refits(sample, replicates, tolerance=1e-8):
    fit = fit_linear(sample)
    pairs = fit.refitter(Pairs(fit))
    values = pairs.replicates(KEY, range(replicates), fit.targets(np.eye(sample.x.shape[1])))
    for k in range(replicates):
        drawn = sample.redrawn(pairs.draw(open_streams(KEY, k, k + 1)))
        expected = least_squares(drawn.x, drawn.y, drawn.weights)
        np.testing.assert_allclose(values[k], expected, rtol=tolerance, atol=tolerance)


@given(
    rows=st.sampled_from([30, 70, 1025, 2100]),
    slopes=st.integers(0, 3),
    levels=st.sampled_from([1, 3, 14]),
    grouping=st.sampled_from(["rows", "clusters", "cluster is a term", "strata"]),
    weighted=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_kernel_agrees_with_gathering_rows(rows, slopes, levels, grouping, weighted, seed):
    random = np.random.default_rng(seed)
    level = np.concatenate([np.arange(levels), random.geometric(0.4, rows - levels) % levels])
    x = np.column_stack([np.ones(rows), random.normal(size=(rows, slopes)), np.eye(levels)[level][:, 1:]])
    groups = random.integers(rows // 2, size=rows)
    sample = Sample(
        x,
        x.sum(axis=1) + random.normal(size=rows),
        weights=random.uniform(0.5, 3, rows) if weighted else None,
        cluster={"clusters": groups, "cluster is a term": level}.get(grouping),
        strata=groups % 3 if grouping == "strata" else None,
    )
    assert_matches_gathered_refits(sample, 4)


def test_a_wide_dense_design_agrees_too():
    random = np.random.default_rng(1)
    assert_matches_gathered_refits(Sample(random.normal(size=(300, 24)), random.normal(size=300)), 2)


def test_a_nearly_singular_resample_keeps_its_digits(twelve):
    x = np.column_stack([np.ones(12), [*range(11), 3e5]])
    assert_matches_gathered_refits(Sample(x, twelve.y.to_numpy(float)), 20, tolerance=1e-10)


def test_the_bits_do_not_depend_on_the_split_or_the_count():
    random = np.random.default_rng(2)
    frame = pd.DataFrame(random.normal(size=(1500, 3)), columns=["y", "a", "b"])
    whole = finish(frame, "y ~ a * b", replicates=500)
    pieces = [steps.run(whole.job, REPLICATES, range(*ends)) for ends in [(0, 1), (1, 130), (130, 500)]]
    assert (np.vstack([piece[COEFFICIENTS] for piece in pieces]) == coefficients(whole)).all()
    assert (coefficients(finish(frame, "y ~ a * b", replicates=77)) == coefficients(whole)[:77]).all()
    assert (coefficients(finish(frame, "y ~ a * b", replicates=77, seed=2)) != coefficients(whole)[:77]).all()


@pytest.mark.parametrize("fields", [{}, {"weights": "x"}, {"counts": "x"}, {"cluster": "g"}, {"strata": "g"}])
def test_a_replicate_is_the_fit_of_its_resample(twelve, fields):
    twelve.loc[4, "y"] = np.nan
    finished = finish(twelve, "y ~ x", replicates=20, **fields)
    for k, values in enumerate(coefficients(finished), 1):
        expected = replayed(np.column_stack([np.ones(12), twelve.x]), steps.replay(finished.job, k))
        np.testing.assert_allclose(values, expected, atol=1e-10)


def test_a_cluster_drawn_three_times_counts_three_times(twelve):
    finished = finish(twelve, "y ~ x", cluster="g", replicates=1000)
    assert np.isclose(coefficients(finished)[:, 1], 1.112360, atol=1e-6).any()
    rows = np.array([0, 1, 2, 6, 7, 8])
    drawn = Drawn(rows, np.array([3.0, 3, 3, 1, 1, 1]), finished.job.study.fit.sample.y[rows])
    assert fit_linear(finished.job.study.fit.sample.redrawn(drawn)).coefficients[1] == pytest.approx(
        1.112360, abs=1e-6
    )


def test_the_slope_counts_in_every_replicate_when_the_cluster_is_a_term(twelve):
    intercept, slope, *effects = result(twelve, "y ~ x + factor(g)", cluster="g", replicates=500).terms
    assert slope.usable == 500
    assert slope.sd > 0
    for term in (intercept, *effects):
        assert term.sd is None
        assert {interval.lower for interval in term.intervals.values()} == {None}


def test_a_level_with_one_row_has_no_sd(twelve):
    twelve.loc[12] = [13, 20, "e"]
    found = result(twelve, "y ~ x + g", replicates=1000)
    assert [term.term for term in found.terms if term.sd is None] == ["ge"]
    assert ("rests_on_one", "ge") in codes(found)
    assert found.terms[1].usable > 980
