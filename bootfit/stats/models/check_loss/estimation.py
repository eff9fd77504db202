"""From least squares to the exact minimum of the check loss."""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.precise import residuals_and_gradient
from bootfit.stats.models.check_loss.problem import Problem
from bootfit.stats.models.check_loss.ties import typical_size
from bootfit.stats.models.least_squares.qr import Solution
from bootfit.stats.models.products import row_slices
from bootfit.stats.models.sample import Sample

_ROUNDING = 16 * np.finfo(float).eps
_MOST_PASSES = 4
_MANY_ROWS = 5000


class Estimate(NamedTuple):
    coefficients: Floats
    residuals: Floats
    """These are exactly 0 on the fit."""
    basis: Ints


def estimate(sample: Sample, start: Solution, tau: float) -> Estimate:
    """A pass that starts far off, as outliers make least squares do, loses digits. So another follows it."""
    x, y = np.ascontiguousarray(sample.x), sample.y - (0.0 if sample.offset is None else sample.offset)
    columns, count = start.columns[:-1] / sample.root_weights, len(y)
    found = Estimate(start.coefficients, start.columns[-1] / sample.root_weights, np.empty(0, np.int64))
    if not len(columns):
        return found
    for number in range(_MOST_PASSES):
        # Of many rows, a few first bring the fit near.
        stride = int(np.cbrt(count / len(columns))) if count > _MANY_ROWS and not number else 1
        problem = Problem.about(
            columns, found.residuals, sample.row_weights, tau, np.arange(count), found.basis
        )
        minimum = problem.minimum((np.arange(count) % max(stride, 1) == 0).astype(float))
        coefficients = found.coefficients + start.transform @ minimum.shift
        for _ in range(2):
            misses = residuals_and_gradient(x[minimum.basis], y[minimum.basis], coefficients)[0]
            coefficients = coefficients + start.transform @ (misses @ minimum.edges)
        found = Estimate(coefficients, _residuals(x, y, coefficients, minimum.basis), minimum.basis)
        if number and np.abs(minimum.shift @ columns).max() < 10 * typical_size(found.residuals):
            break
    return found


def _residuals(x: Floats, y: Floats, coefficients: Floats, basis: Ints) -> Floats:
    residuals = residuals_and_gradient(x, y, coefficients)[0]
    sizes = np.concatenate([np.abs(x[rows]) @ np.abs(coefficients) for rows in row_slices(*x.shape)])
    # Refinement takes a coefficient of 0 ever nearer to 0, but never there.
    sizes += np.abs(y[basis]).max(initial=0) + _ROUNDING * np.abs(y).max()
    residuals[np.abs(residuals) <= _ROUNDING * sizes] = 0.0
    residuals[basis] = 0.0
    return residuals


def check_loss(residuals: Floats, tau: float) -> Floats:
    return residuals * (tau - (residuals < 0))
