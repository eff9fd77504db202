"""Autoregressions, held as their partial autocorrelations: any within (−1, 1) give a stationary series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bootfit.arrays import Bools, Floats
from bootfit.stats.kernels.compile import kernel, subroutine
from bootfit.stats.kernels.products import add_dots


@subroutine
def _extend(coefficients: Floats, order: int, partial: float) -> None:
    """Take Levinson's step, in place, from the best predictor of `order` lags to that of one more."""
    for j in range((order + 1) // 2):
        near, far = coefficients[j], coefficients[order - 1 - j]
        coefficients[j], coefficients[order - 1 - j] = near - partial * far, far - partial * near
    coefficients[order] = partial


@kernel
def fill_lags(
    persistence: float,
    exogenous: Floats,
    errors: Floats,
    roots: Floats,
    observed: Floats,
    linked: Bools,
    lags: Floats,
) -> None:
    """Fill in the rows' lags in y = persistence · lag + exogenous + errors, a series a column.

    It is `observed` where not `linked`. All are on the scale of the `roots` of the weights.
    """
    for row in range(len(lags)):
        current, earlier, their_errors = lags[row], lags[row - 1], errors[row - 1]
        if linked[row]:
            scale, shared = roots[row] / roots[row - 1], exogenous[row - 1]
            for k in range(len(current)):
                current[k] = scale * (persistence * earlier[k] + shared + their_errors[k])
        else:
            current[:] = observed[row]


@kernel
def add_slope_sums(sums: Floats, x: Floats, fitted: Floats, y: Floats) -> None:
    """With r = x − fitted, add the columns' sums of r², ry, r²y², r³y and r⁴."""
    for row in range(len(x)):
        for k in range(x.shape[1]):
            rest = x[row, k] - fitted[row, k]
            square, product = rest * rest, rest * y[row, k]
            sums[0, k] += square
            sums[1, k] += product
            sums[2, k] += product * product
            sums[3, k] += product * square
            sums[4, k] += square * square


@kernel
def colour(partials: Floats, series: Floats) -> None:
    """Turn every row of innovations into the autoregression, in place, stationary from its first value."""
    coefficients, order = np.zeros(len(partials)), len(partials)
    for t in range(series.shape[1]):
        scale = 1 / np.sqrt(np.prod(1 - partials[t:] ** 2)) if t < order else 1.0
        for row in range(len(series)):
            value = scale * series[row, t]
            for lag in range(min(t, order)):
                value += coefficients[lag] * series[row, np.uint64(t - 1 - lag)]
            series[row, t] = value
        if t < order:
            _extend(coefficients, t, partials[t])


def burg(series: Floats, most: int) -> tuple[Floats, Floats]:
    """Give Burg's partial autocorrelations of a row, and its innovation variance at every order from 0.

    With zeros on both sides of a series, the errors' sums follow from its autocovariances. The few errors
    that reach into those zeros are then taken away (Vos, 2013).
    """
    count, rows = series.shape
    padded, sums = np.zeros((count, rows + most)), np.zeros((count, 1, most + 1))
    padded[:, :rows] = series
    _add_lagged_sums(sums, sliding_window_view(padded, rows, axis=1))
    edges, partials = np.hstack([padded[:, rows - most :], series[:, :most]]), np.empty((count, most))
    _fill_partials(sums[:, 0], edges, edges.copy(), np.zeros((count, most + 1)), partials)
    return partials, np.hstack([sums[:, :, 0] / rows, 1 - partials**2]).cumprod(axis=1)


@kernel
def _add_lagged_sums(sums: Floats, shifted: Floats) -> None:
    for k in range(len(sums)):
        add_dots(sums[k], shifted[k, :1], shifted[k])


@kernel
def _fill_partials(
    sums: Floats, forwards: Floats, backwards: Floats, filters: Floats, partials: Floats
) -> None:
    """The errors are those of a series' last values, then as many zeros, then as many of its first values."""
    most = partials.shape[1]
    for k in range(len(sums)):
        lagged, forward, backward, weights = sums[k], forwards[k], backwards[k], filters[k]
        weights[0] = -1.0  # the rest are the predictor's
        for order in range(most):
            products, squares = 0.0, 1e-14 * lagged[0] + 1e-300
            for i in range(order + 1):
                for j in range(order + 1):
                    squares += 2 * weights[i] * weights[j] * lagged[np.uint64(abs(i - j))]
                    products += weights[i] * weights[j] * lagged[np.uint64(abs(order + 1 - i - j))]
                for t in (most + i, 2 * most + i):
                    squares -= forward[t] ** 2 + backward[t - 1] ** 2
                    products -= forward[t] * backward[t - 1]
            partial = min(max(2 * products / squares, -0.9999), 0.9999) if squares > 0 else 0.0
            for t in range(len(forward) - 1, 0, -1):
                forward[t], backward[t] = (
                    forward[t] - partial * backward[t - 1],
                    backward[t - 1] - partial * forward[t],
                )
            _extend(weights[1:], order, partial)
            partials[k, order] = partial


@kernel
def predictor(partials: Floats) -> Floats:
    coefficients = np.zeros(len(partials))
    for order in range(len(partials)):
        _extend(coefficients, order, partials[order])
    return coefficients


@kernel
def autocorrelations(partials: Floats, lags: int) -> Floats:
    """Give them at lags 0 to `lags` − 1, by row of `partials`. A row's order ends at its first zero."""
    result = np.zeros((len(partials), lags))
    for k in range(len(partials)):
        row, coefficients, order, unexplained = result[k], np.zeros(partials.shape[1]), 0, 1.0
        row[0] = 1
        for lag in range(1, lags):
            value = 0.0
            for j in range(order):
                value += coefficients[j] * row[np.uint64(lag - 1 - j)]
            partial = partials[k, order] if lag == order + 1 and order < len(coefficients) else 0.0
            if partial != 0:
                value += partial * unexplained
                _extend(coefficients, order, partial)
                order, unexplained = order + 1, unexplained * (1 - partial**2)
            row[lag] = value if abs(value) > 1e-30 else 0.0  # subnormal numbers are slow
    return result
