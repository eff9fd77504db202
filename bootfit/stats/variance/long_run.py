"""The variance of a sum over a series, whose terms are correlated."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.fit import Fit, row_slices
from bootfit.stats.variance.effective_df import Adjustment


def cosine_variance(fit: Fit, loadings: Floats, spread: Floats) -> tuple[float, Adjustment]:
    """The equal-weighted cosine estimate of a long-run variance (Lazarus, Lewis, Stock and Watson, 2018).

    It is adjusted for independent errors whose SDs are in proportion to `spread`.
    """
    from scipy.fft import dct

    along = fit.q @ loadings
    observed, variances = cosines(along * fit.residuals), np.square(spread / np.linalg.norm(along * spread))
    count = len(observed)
    u, v = (np.array([cosines(along * column * times) for column in fit.q.T]) for times in (1, variances))
    v -= (fit.q.T * variances) @ fit.q @ u / 2
    # A product of two cosines is the sum of two, so one transform of the squares gives every c_j′c_k.
    squares, terms = dct(along**2 * variances) / (2 * count), np.arange(1, count + 1)
    trace = square = 0.0
    for part in row_slices(count, 1 + count // 64):
        own = terms[part, None]
        entries = squares[np.abs(own - terms)] + squares[own + terms] - u[:, part].T @ v - v[:, part].T @ u
        trace, square = trace + entries[own == terms].sum(), square + np.square(entries).sum()
    return float(observed @ observed), Adjustment.of(trace, square)


def cosines(series: Floats) -> Floats:
    """The series' slowest waves, whose squares add up to the long-run variance of its sum."""
    from scipy.fft import dct

    count = min(max(1, int(0.4 * len(series) ** (2 / 3) + 1e-9)), len(series) - 1)
    return np.asarray(dct(series)[1 : count + 1] / np.sqrt(2 * count))
