"""The arithmetic where NumPy's answer is not R's."""

import numpy as np

from bootfit.arrays import Floats

BLOCK = 16_384
Pair = tuple[Floats, Floats]


def power(base: Floats, exponent: Floats) -> Floats:
    """Whole powers are correctly rounded: a polynomial fit magnifies a last-bit error a billion times."""
    if exponent.size == 1 and exponent[0] == 2:
        return base * base
    result = np.power(base, exponent)
    if exponent.size == 1 and 2 < exponent[0] <= 64 and exponent[0].is_integer():
        for start in range(0, len(base), BLOCK):
            block = result[start : start + BLOCK]
            exact = _whole_power(base[start : start + BLOCK], int(exponent[0]))
            np.copyto(block, exact, where=np.isfinite(exact) & (np.abs(block) > 1e-280))
    return result


def _whole_power(base: Floats, exponent: int) -> Floats:
    result = first = (base, np.zeros_like(base))
    for bit in f"{exponent:b}"[1:]:
        result = _times(result, result)
        if bit == "1":
            result = _times(result, first)
    return result[0]


def _times(a: Pair, b: Pair) -> Pair:
    """The product of two double-double numbers (Dekker, 1971)."""
    (a_high, a_low), (b_high, b_low) = _split(a[0]), _split(b[0])
    product = a[0] * b[0]
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    error += a[0] * b[1] + a[1] * b[0]
    high = product + error
    return high, error - (high - product)


def _split(x: Floats) -> Pair:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def round_to(x: Floats, digits: int) -> Floats:
    """R 4's rule: the nearer of the two candidates as doubles, and the even one in a tie."""
    if digits == 0:
        return np.rint(x)
    size, scale = np.abs(x), 10.0**digits if digits > 0 else 1 / 10.0**-digits
    floor = np.floor(size * scale)
    below, above = floor / scale, np.ceil(size * scale) / scale
    down = (size - below < above - size) | ((size - below == above - size) & (floor % 2 == 0))
    past_precision = digits + (np.frexp(size)[1] - 0.5) * np.log10(2) > 15
    return np.where(past_precision, x, np.copysign(np.where(down, below, above), x))


def logarithm(x: Floats, base: Floats) -> Floats:
    if base.size == 1 and base[0] in (2, 10):
        return np.log2(x) if base[0] == 2 else np.log10(x)
    return np.log(x) / np.log(base)


def mean(x: Floats) -> float:
    """Summed in extended precision, as in R, so that `x > mean(x)` treats a tie alike."""
    first = x.mean(dtype=np.longdouble)
    correction = sum((x[start : start + BLOCK] - first).sum() for start in range(0, len(x), BLOCK))
    return float(first + correction / len(x))
