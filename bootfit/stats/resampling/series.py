"""What the methods for ordered rows share: lagged products, and autoregressions chosen by AIC."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.series import autocorrelations, burg


def lagged_products(early: Floats, late: Floats, lags: int) -> Floats:
    """Σ early[t] · late[t + lag] for each lag from 0, along the last axis."""
    size = 1 << (early.shape[-1] + lags).bit_length()
    return np.fft.irfft(np.fft.rfft(early, size).conj() * np.fft.rfft(late, size), size)[..., :lags]


def cosines(series: Floats) -> Floats:
    """The series' slowest waves, whose squares add up to the long-run variance of its sum."""
    from scipy.fft import dct

    count = cosine_count(len(series))
    return np.asarray(dct(series)[1 : count + 1] / np.sqrt(2 * count))


def cosine_count(rows: int) -> int:
    return min(max(1, int(0.4 * rows ** (2 / 3) + 1e-9)), rows - 1)


def lag_one(series: Floats) -> float:
    return float(series[1:] @ series[:-1] / (series @ series))


def longest_order(rows: int) -> int:
    """R's bound in `ar`, but no more lags than a tenth of the rows can support."""
    return max(1, min(int(10 * np.log10(rows)), rows // 10))


@dataclass(frozen=True)
class Autoregressions:
    """One for each series, of the order that AIC chooses, fitted by Burg's method."""

    partials: Floats
    """Series by lags, and zero past each one's order."""
    orders: Ints
    variances: Floats
    """Of the series themselves."""

    @classmethod
    def of(cls, series: Floats) -> Self:
        """From a series a row."""
        rows, most = series.shape[1], longest_order(series.shape[1])
        partials, variances = burg(series, most)
        orders = (rows * np.log(variances) + 2 * np.arange(most + 1)).argmin(axis=1)
        return cls(partials * (np.arange(most) < orders[:, None]), orders, variances[:, 0])

    def autocovariances(self, lags: int) -> Floats:
        return autocorrelations(self.partials, lags) * self.variances[:, None]
