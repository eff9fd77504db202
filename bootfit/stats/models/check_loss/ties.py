"""Responses that tie, as counts and whole milliseconds do."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.resampling.uniforms import fixed_uniforms

_SAME = 1e-14
_NOISE = 1e-12
_SPARE_DIGITS = 5


def row_uniforms(count: int) -> Floats:
    """Between −½ and ½. They depend on no seed, and so neither does a fit."""
    return fixed_uniforms("ties", count) - 0.5


def typical_size(residuals: Floats) -> float:
    """The lower quartile of those that are not 0, which neither ties nor outliers move."""
    sizes = np.abs(residuals[residuals != 0])
    return float(np.quantile(sizes, 0.25)) if len(sizes) else 1.0


def dither(y: Floats) -> Floats:
    """Spread each value evenly about itself, as far as halfway to the nearest other."""
    values, codes = np.unique(y, return_inverse=True)
    is_new = np.diff(values, prepend=-np.inf) > _SAME * np.abs(values)
    gaps = np.diff(values[is_new], prepend=-np.inf, append=np.inf)
    widths = np.nan_to_num(np.minimum(gaps[:-1], gaps[1:]), posinf=0.0)
    return np.asarray(y + widths[np.cumsum(is_new)[codes] - 1] * row_uniforms(len(y)))


def without_rounding(values: Floats, scales: Floats) -> Floats:
    """Take a value that is a short decimal but for rounding to be that decimal.

    Otherwise a tied 0 could be 1e-16, and an interval that ends there would exclude 0.
    """
    with np.errstate(all="ignore"):
        noise = np.maximum(_NOISE * scales, _SAME * np.abs(values))
        factors = 10.0 ** np.maximum(-np.ceil(np.log10(noise)) - _SPARE_DIGITS, 0)
        rounded = np.round(values * factors) / factors + 0.0
        return np.where(np.abs(rounded - values) <= noise, rounded, values)
