import numpy as np
import pytest

from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Sample
from bootfit.stats.variance.heteroskedasticity import Spread


def test_rounding_in_a_column_of_two_values_does_not_change_the_spread():
    exact = np.repeat([-1.0, 2.0], [8, 4])
    rounded = exact + np.arange(12) % 3 * 4e-16
    for seed in range(100):
        y = np.random.default_rng(seed).normal(size=12) * np.abs(exact)
        fits = [fit_linear(Sample(np.vander(x, 2, increasing=True), y)) for x in (exact, rounded)]
        first, second = (Spread.of(fit, 1.0).at(fit.sample.x) for fit in fits)
        assert second == pytest.approx(first)
