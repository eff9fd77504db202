"""Sums of products carried in two doubles, so about 32 digits (Ogita, Rump and Oishi, 2005)."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import fused_multiply_add, kernel, subroutine


@subroutine
def _add_product(high: float, low: float, left: float, right: float) -> tuple[float, float]:
    product = left * right
    total = high + product
    part = total - high
    lost = (high - (total - part)) + (product - part) + fused_multiply_add(left, right, -product)
    return total, low + lost


def residuals_and_gradient(x: Floats, y: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """e = y − Xb, and X'e."""
    residuals, (high, low) = y.copy(), np.zeros((2, len(coefficients)))
    _subtract_fit(x, coefficients, residuals, high, low)
    return residuals, high + low


@kernel
def _subtract_fit(x: Floats, coefficients: Floats, y: Floats, high: Floats, low: Floats) -> None:
    for i in range(len(x)):
        upper, lower = y[i], 0.0
        for j in range(len(high)):
            if x[i, j] != 0:
                upper, lower = _add_product(upper, lower, x[i, j], -coefficients[j])
        y[i] = upper + lower
        for j in range(len(high)):
            high[j], low[j] = _add_product(high[j], low[j] + x[i, j] * lower, x[i, j], upper)


@kernel
def precise_product(left: Floats, right: Floats) -> Floats:
    product, low = np.zeros((len(left), right.shape[1])), np.empty(right.shape[1])
    for i in range(len(left)):
        high = product[i]
        low[:] = 0.0
        for k in range(len(right)):
            if left[i, k] != 0:
                for j in range(len(low)):
                    high[j], low[j] = _add_product(high[j], low[j], left[i, k], right[k, j])
        high += low
    return product
