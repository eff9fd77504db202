"""A quantity's replicates, and how a stage's chunks are read in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.stats.stages import Outputs

_HELD_CELLS = 2**23


@dataclass(frozen=True)
class Draws:
    estimate: float
    values: Floats
    """In the replicates' order, with NaN where a resample does not identify the quantity."""

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.values[~np.isnan(self.values)])

    @property
    def usable(self) -> int:
        return len(self.ordered)

    @cached_property
    def sd(self) -> float:
        return float(np.std(self.ordered - self.estimate, ddof=1)) if self.usable > 1 else np.nan

    @property
    def bias(self) -> float:
        return float(np.mean(self.ordered - self.estimate)) if self.usable else np.nan

    def quantile(self, share: float) -> float:
        """R's default, type 7."""
        if not self.usable or np.isnan(share):
            return np.nan
        whole, part = divmod(min(max(share, 0.0), 1.0) * (self.usable - 1), 1)
        below, above = self.ordered[int(whole)], self.ordered[int(whole) + (part > 0)]
        return float(below if below == above else below + part * (above - below))

    def quantile_error(self, share: float) -> float:
        """The quantile's standard deviation over seeds: its slope, times the binomial error of its share."""
        return self.slope(share) * self.share_error(share)

    def share_error(self, share: float) -> float:
        return float(np.sqrt(np.divide(share * (1 - share), self.usable)))

    def slope(self, share: float) -> float:
        """How fast the quantile moves with its share, measured on normal scores, where that is steady."""
        error = self.share_error(share)
        if self.usable > 1 and self.quantile(share - 3 * error) == self.quantile(share + 3 * error):
            return 0.0
        score = special.ndtri(share)
        density = np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)
        step = min(0.5, 6 * error / density) if self.usable > 1 else np.nan
        rise = self.quantile(special.ndtr(score + step)) - self.quantile(special.ndtr(score - step))
        return float(rise / (2 * step * density))


def read_columns(outputs: Outputs, stage: str, array: str, rows: int) -> Iterator[Floats]:
    """Each column of a stage's array. Many replicates are read in several passes, a few columns at a time."""
    start, width, step = 0, 1, max(1, _HELD_CELLS // rows)
    while start < width:
        pieces = []
        for chunk in outputs(stage):
            width = chunk[array].shape[1]
            pieces.append(chunk[array][:, start : start + step].T.copy())
        for index in range(min(step, width - start)):
            yield np.concatenate([piece[index] for piece in pieces])
        start += step


def covariance(chunks: Iterable[Floats], centre: Floats) -> Floats:
    """Each entry is from the replicates that identify both of its terms."""
    counts, sums, products = np.zeros((3, len(centre), len(centre)))
    for chunk in chunks:
        known = (~np.isnan(chunk)).astype(float)
        deviations = np.where(known, chunk - centre, 0.0)
        counts += known.T @ known
        sums += deviations.T @ known
        products += deviations.T @ deviations
    return np.where(counts > 1, (products - sums * sums.T / counts) / (counts - 1), np.nan)
