"""Elementary functions in plain arithmetic. Unlike the C library's, a loop that calls them vectorises."""

import math

import numpy as np
from scipy.special import erfcx

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import fused_multiply_add, inlined, kernel, polynomial

_ROOT_HALF_BITS = int(np.sqrt(0.5).view(np.int64))
LARGEST_POWER = 700.0
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest whole number in the low bits
_LOG_TWO, _LOG_TWO_REST = math.log(2), 2.3190468138462996e-17
_MILLS_CENTRE, _MILLS_DEGREE = 4.0, 20


def _mills_coefficients() -> list[float]:
    """(x + c) times Mills' ratio is nearly constant in (x − c) / (x + c), which lies within ±1."""
    nodes = np.polynomial.chebyshev.chebpts1(_MILLS_DEGREE + 1)
    x = _MILLS_CENTRE * (1 + nodes) / (1 - nodes)
    values = (x + _MILLS_CENTRE) * math.sqrt(math.pi / 2) * erfcx(x / math.sqrt(2))
    angles = np.arccos(nodes)
    series = [2 * math.fsum(values * np.cos(k * angles)) / len(nodes) for k in range(len(nodes))]
    series[0] /= 2
    return [float(term) for term in np.polynomial.chebyshev.cheb2poly(series)]


_exp_series = polynomial([1 / math.factorial(k) for k in range(13)])
_artanh_series = polynomial([2 / odd for odd in range(1, 20, 2)])
_mills_series = polynomial(_mills_coefficients())


@inlined
def exp(value: float) -> float:
    """Constant past ±700, so that it is never zero or infinite."""
    bounded = min(max(value, -LARGEST_POWER), LARGEST_POWER)
    rounded = fused_multiply_add(bounded, 1 / _LOG_TWO, _ROUNDER)
    power = rounded - _ROUNDER
    rest = fused_multiply_add(power, -_LOG_TWO, bounded)
    rest = fused_multiply_add(power, -_LOG_TWO_REST, rest)
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return float(_exp_series(rest) * scale)


@inlined
def log(value: float) -> float:
    """Of a positive, normal number, by the series of 2 artanh."""
    bits = np.float64(value).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    return float(np.int32(power) * _LOG_TWO + ratio * _artanh_series(ratio * ratio))


@inlined
def mills_ratio(value: float) -> float:
    """The normal distribution's upper tail over its density, at a value that is not negative."""
    inverse = 1 / (value + _MILLS_CENTRE)
    return float(_mills_series((value - _MILLS_CENTRE) * inverse) * inverse)


@kernel
def exponentiate(values: Floats, shifts: Floats, largest: float) -> None:
    """Overwrite each row with the exponentials of its sums with `shifts`, held within ±`largest`."""
    for k in range(len(values)):
        row = values[k]
        for i in range(len(row)):
            power = row[i] + shifts[i]
            row[i] = exp(min(max(power, -largest), largest)) if power == power else power
