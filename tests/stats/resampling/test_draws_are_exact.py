import numpy as np
import pytest
from scipy import stats

from bootfit.stats.kernels import streams
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.pairs import Pairs

KEY = streams.stream_key(333, "replicates")


def counts(rows, replicates, **groups):
    pairs = Pairs(fit_linear(Sample(np.ones((rows, 1)), np.arange(rows, dtype=float), **groups)))
    return pairs.fit.sampling.spread(np.hstack(list(pairs.tiles(streams.open_streams(KEY, 0, replicates)))))


def words(replicate):
    generator = np.random.SFC64()
    generator.state |= {"state": {"state": streams.open_streams(KEY, replicate, replicate + 1)[0]}}
    while True:
        yield int(generator.random_raw())


def binomial_p_value(sample, trials, chance):
    edges = np.unique(stats.binom.ppf(np.linspace(0.002, 0.998, 25), trials, chance))
    edges = edges[edges < trials]
    expected = np.diff([0, *stats.binom.cdf(edges, trials, chance), 1]) * len(sample)
    return stats.chisquare(
        np.bincount(np.searchsorted(edges, sample), minlength=len(expected)), expected
    ).pvalue


@pytest.mark.parametrize("rows", [2, 12, 1000, 1024])
def test_counts_are_those_of_integer_arithmetic_on_numpys_raw_stream(rows):
    for replicate, drawn in enumerate(counts(rows, 3)):
        indices, source = [], words(replicate)
        while len(indices) < rows:
            number, rest = divmod(next(source) * rows**6, 2**64)
            if rest >= 2**64 % rows**6:
                indices += [number // rows**place % rows for place in range(5, -1, -1)]
        assert drawn.tolist() == np.bincount(indices[:rows], minlength=rows).tolist()


@pytest.mark.parametrize(
    ("rows", "stop"), [(1025, 1024), (1040, 1024), (3000, 1024), (3000, 2048), (3000, 700)]
)
def test_the_draws_in_any_range_of_rows_are_binomial(rows, stop):
    drawn = counts(rows, 8000)
    assert (drawn.sum(axis=1) == rows).all()
    assert binomial_p_value(drawn[:, :stop].sum(axis=1), rows, stop / rows) > 0.001
    assert binomial_p_value(drawn[:, -1], rows, 1 / rows) > 0.001


def test_each_stratum_keeps_its_size_however_small():
    strata = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [1, 2, 1500, 3, 1200]))
    drawn = counts(len(strata), 2000, strata=strata)
    for stratum in range(5):
        assert (drawn[:, strata == stratum].sum(axis=1) == (strata == stratum).sum()).all()
    assert binomial_p_value(drawn[:, strata == 4][:, :600].sum(axis=1), 1200, 0.5) > 0.001


def test_a_cluster_is_drawn_whole():
    cluster = np.array([0, 1, 0, 2, 1, 0])
    drawn = counts(6, 100, cluster=cluster)
    assert (drawn == drawn[:, [0, 1, 3]][:, cluster]).all()
    assert (drawn[:, [0, 1, 3]].sum(axis=1) == 3).all()


def test_a_seeds_draws_never_change():
    """A pin, not a proof: the tests above show that the draws are right."""
    assert streams.DRAWS_VERSION == 1
    assert counts(12, 1).tolist() == [[2, 1, 1, 1, 0, 2, 0, 0, 1, 1, 3, 0]]
    assert (counts(3000, 3) @ np.arange(3000)).tolist() == [4430977, 4494813, 4519062]
