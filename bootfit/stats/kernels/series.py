"""Autoregressions, each held as its partial autocorrelations: any within (−1, 1) give a stationary series."""

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.kernels.compile import kernel, subroutine


@subroutine
def _extend(coefficients: Floats, order: int, partial: float) -> None:
    """Levinson's step, in place, from the best predictor of `order` lags to that of one more."""
    for j in range((order + 1) // 2):
        near, far = coefficients[j], coefficients[order - 1 - j]
        coefficients[j], coefficients[order - 1 - j] = near - partial * far, far - partial * near
    coefficients[order] = partial


@kernel
def lagged_responses(persistence: float, rest: Floats, observed: Floats, linked: Bools) -> Floats:
    """Each row's lag in y = persistence · lag + rest, a series a row. It is `observed` where not `linked`."""
    lags = np.empty_like(rest)
    for series in range(len(rest)):
        previous = 0.0
        for row in range(rest.shape[1]):
            lags[series, row] = previous if linked[row] else observed[row]
            previous = persistence * lags[series, row] + rest[series, row]
    return lags


@kernel
def colour(partials: Floats, series: Floats) -> None:
    """Turn each row of innovations into the autoregression, in place, stationary from its first value."""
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


@kernel
def burg(series: Floats, most: int) -> tuple[Floats, Floats]:
    """Burg's partial autocorrelations of each column, and its innovation variance at each order from 0."""
    rows, count = series.shape
    forward, backward = series.copy(), series.copy()
    partials, variances = np.zeros((most, count)), np.zeros((most + 1, count))
    variances[0] = (series**2).sum(axis=0) / rows
    for order in range(most):
        partial, squares = partials[order], np.full(count, 1e-300)
        for t in range(rows - order - 1):
            ahead, behind = forward[t + order + 1], backward[t]
            for k in range(count):
                partial[k] += 2 * ahead[k] * behind[k]
                squares[k] += ahead[k] ** 2 + behind[k] ** 2
        partial[:] = np.clip(partial / squares, -0.9999, 0.9999)
        variances[order + 1] = variances[order] * (1 - partial**2)
        for t in range(rows - order - 1):
            ahead, behind = forward[t + order + 1], backward[t]
            for k in range(count):
                ahead[k], behind[k] = ahead[k] - partial[k] * behind[k], behind[k] - partial[k] * ahead[k]
    return partials, variances


@kernel
def predictor(partials: Floats) -> Floats:
    coefficients = np.zeros(len(partials))
    for order in range(len(partials)):
        _extend(coefficients, order, partials[order])
    return coefficients


@kernel
def autocorrelations(partials: Floats, lags: int) -> Floats:
    """At lags 0 to `lags` − 1, for each row of `partials`. A row's order ends at its first zero."""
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
