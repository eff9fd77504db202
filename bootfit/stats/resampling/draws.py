"""A quantity's replicates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.stats.cached import cached

TIE = 1e-9
"""Statistics that differ by this share or less are equal but for rounding."""
_WILD_KURTOSIS = 19
"""The SD's own Monte Carlo error is then three times what it is for normal replicates."""


@dataclass(frozen=True)
class Draws:
    estimate: float
    values: Floats
    """In the replicates' order, with NaN where a resample does not identify the quantity."""
    scale: float | None = None
    """For a survey's replicates: what turns their squared deviations from the estimate into a variance."""

    @cached
    def ordered(self) -> Floats:
        return np.sort(self.values[~np.isnan(self.values)])

    @property
    def usable(self) -> int:
        return len(self.ordered)

    @cached
    def sd(self) -> float:
        if self.scale and self.usable:
            deviations = self.ordered[np.isfinite(self.ordered)] - self.estimate
            return float(np.sqrt(self.scale * len(self.values) * np.mean(np.square(deviations))))
        return float(np.std(self.ordered - self.estimate, ddof=1)) if self.usable > 1 else np.nan

    @cached
    def is_wild(self) -> bool:
        """Whether a few far replicates make the SD itself noisy, as an instrument's estimate has."""
        if self.scale or not (self.sd > 0 and self._interquartile > 0):
            return False
        squares = np.square((self.ordered - self.ordered.mean()) / self.sd)
        return bool(squares @ squares / self.usable > _WILD_KURTOSIS)

    @cached
    def spread(self) -> float:
        """The SD or, where that is wild, the one that a normal would have for the interquartile range."""
        return self._interquartile / (2 * float(special.ndtri(0.75))) if self.is_wild else self.sd

    @property
    def _interquartile(self) -> float:
        return self.quantile(0.75) - self.quantile(0.25)

    @property
    def varies(self) -> bool:
        return bool(self.usable and self.ordered[-1] > self.ordered[0])

    @cached
    def bias(self) -> float:
        return float(np.mean(self.ordered - self.estimate)) if self.usable else np.nan

    @property
    def sign_share(self) -> float:
        """A value that is zero but for rounding is on neither side."""
        if not self.usable:
            return np.nan
        values = np.append(self.ordered, self.estimate)
        rounding = TIE * np.median(np.where(np.isfinite(values), np.abs(values), 0))
        signs = np.where(np.abs(values) <= rounding, 0, np.sign(values))
        return float(np.mean(signs[:-1] == signs[-1]))

    def quantile(self, share: float) -> float:
        """R's default, type 7."""
        if not self.usable or np.isnan(share):
            return np.nan
        whole, part = divmod(min(max(share, 0.0), 1.0) * (self.usable - 1), 1)
        below, above = self.ordered[int(whole)], self.ordered[int(whole) + (part > 0)]
        if np.isinf(below) or np.isinf(above):
            return float(below if np.isinf(below) else above)
        return float(below + part * (above - below))

    def shares(self, value: float) -> tuple[float, float]:
        """The largest share whose quantile is at most `value`, and the same from the top."""
        return _share_up_to(self.ordered, value), _share_up_to(-self.ordered[::-1], -value)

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
        step = min(0.5, 3 * error / density) if self.usable > 1 else np.nan
        rise = self.quantile(special.ndtr(score + step)) - self.quantile(special.ndtr(score - step))
        return float(rise / (2 * step * density))


def _share_up_to(ordered: Floats, value: float) -> float:
    count = int(np.searchsorted(ordered, value, side="right"))
    if count in (0, len(ordered)):
        return float(count > 0)
    below, above = ordered[count - 1 : count + 1]
    return float(count - 1 + (1 if np.isinf(below) else (value - below) / (above - below))) / (
        len(ordered) - 1
    )


def covariance(chunks: Iterable[Floats], centre: Floats, rows: slice = slice(None)) -> Floats:
    """Those `rows` of the matrix. Each entry is from the replicates that identify both of its terms."""
    counts, row_sums, column_sums, products = np.zeros((4, len(centre[rows]), len(centre)))
    for chunk in chunks:
        known = np.isfinite(chunk)
        deviations, partial = np.where(known, chunk - centre, 0.0), ~known.all(axis=1)
        flags, sums = known[partial].astype(float), deviations[~partial].sum(axis=0)
        counts += flags[:, rows].T @ flags + (len(chunk) - len(flags))
        row_sums += deviations[partial, rows].T @ flags + sums[rows, None]
        column_sums += flags[:, rows].T @ deviations[partial] + sums
        products += deviations[:, rows].T @ deviations
    return np.where(counts > 1, (products - row_sums * column_sums / counts) / (counts - 1), np.nan)


def share_as_extreme(extreme: int, draws: int, exact: bool) -> float:
    """A p-value, which is never 0. An enumeration holds the data's own pattern, as extreme as itself."""
    return max(extreme, 1) / draws if exact else (1 + extreme) / (1 + draws)
