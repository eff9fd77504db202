"""The traces of the cosine variance of a sum over a series."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.products import row_slices
from bootfit.stats.resampling.series import cosine_count, cosines
from bootfit.stats.resampling.variance import Traces


def cosine_traces(pulls: Floats, basis: Floats, spread: Floats) -> Traces:
    """For the sum of `pulls` times the residuals on an orthonormal `basis`, which has a column in each row.

    The errors are taken as independent, with SDs in proportion to `spread`.
    """
    from scipy.fft import dct

    variances, count = np.square(spread), cosine_count(len(pulls))
    u, v = (np.array([cosines(pulls * column * times) for column in basis]) for times in (1, variances))
    v -= (basis * variances) @ basis.T @ u / 2
    # A product of two cosines is the sum of two, so one transform of the squares gives every c_j′c_k.
    squares, terms = dct(pulls**2 * variances) / (2 * count), np.arange(1, count + 1)
    diagonal, total = np.empty(count), 0.0
    for part in row_slices(count, 1 + count // 64):
        some = terms[part, None]
        entries = squares[np.abs(some - terms)] + squares[some + terms] - u[:, part].T @ v - v[:, part].T @ u
        diagonal[part] = entries[some == terms]
        total += np.square(entries).sum()
    return Traces(diagonal, float(total - diagonal @ diagonal), float(pulls**2 @ variances))
