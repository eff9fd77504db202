"""Sums of products carried in two doubles, so about 32 digits (Ogita, Rump and Oishi, 2005)."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import fused_multiply_add, kernel


@kernel
def _add_product(high: float, low: float, left: float, right: float) -> tuple[float, float]:
    product = left * right
    total = high + product
    part = total - high
    lost = (high - (total - part)) + (product - part) + fused_multiply_add(left, right, -product)
    return total, low + lost


@kernel
def residuals_and_gradient(x: Floats, y: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """e = y − Xb, and X'e."""
    rows, columns = x.shape
    residuals, high, low = np.empty(rows), np.zeros(columns), np.zeros(columns)
    for i in range(rows):
        upper, lower = y[i], 0.0
        for j in range(columns):
            upper, lower = _add_product(upper, lower, x[i, j], -coefficients[j])
        residuals[i] = upper + lower
        for j in range(columns):
            high[j], low[j] = _add_product(high[j], low[j] + x[i, j] * lower, x[i, j], upper)
    return residuals, high + low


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
