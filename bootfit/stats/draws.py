"""A quantity's replicates, and how a stage's chunks are read in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.arrays import Arrays, Floats
from bootfit.stats.cached import cached
from bootfit.stats.stages import Outputs

_SMALL_CELLS, _HELD_CELLS = 2**19, 2**22


@dataclass(frozen=True)
class Draws:
    estimate: float
    values: Floats
    """In the replicates' order, with NaN where a resample does not identify the quantity."""

    @cached
    def ordered(self) -> Floats:
        return np.sort(self.values[~np.isnan(self.values)])

    @property
    def usable(self) -> int:
        return len(self.ordered)

    @cached
    def sd(self) -> float:
        return float(np.std(self.ordered - self.estimate, ddof=1)) if self.usable > 1 else np.nan

    @property
    def bias(self) -> float:
        return float(np.mean(self.ordered - self.estimate)) if self.usable else np.nan

    @property
    def sign_share(self) -> float:
        return float(np.mean(np.sign(self.ordered) == np.sign(self.estimate))) if self.usable else np.nan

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


class Chunks:
    """Reads a stage's arrays by column. Many replicates take several passes, a few columns at a time."""

    def __init__(self, outputs: Outputs) -> None:
        self._read_again = outputs
        self._small: dict[str, list[Arrays]] = {}
        self._held: dict[tuple[str, str], tuple[range, Floats]] = {}

    def outputs(self, stage: str) -> Iterator[Arrays]:
        """A small stage is read from the store only once."""
        if stage in self._small:
            yield from self._small[stage]
            return
        kept, cells = [], 0
        for chunk in self._read_again(stage):
            cells += sum(array.size for array in chunk.values())
            kept += [chunk] * (cells <= _SMALL_CELLS)
            yield chunk
        if cells <= _SMALL_CELLS:
            self._small[stage] = kept

    def column(self, stage: str, array: str, index: int) -> Floats:
        if index not in self._held.get((stage, array), (range(0),))[0]:
            self._held.pop((stage, array), None)
            self._held[stage, array] = self._read(stage, array, index)
        columns, values = self._held[stage, array]
        return values[index - columns.start, :].copy()

    def head(self, stage: str, array: str, rows: int) -> Floats:
        pieces = []
        for chunk in self.outputs(stage):
            pieces.append(chunk[array])
            if sum(map(len, pieces)) >= rows:
                break
        return np.vstack(pieces)[:rows]

    def _read(self, stage: str, array: str, index: int) -> tuple[range, Floats]:
        """All columns while they fit; past that, fewer and fewer from `index` on."""
        columns, pieces, rows = None, [], 0
        for chunk in self.outputs(stage):
            columns, rows = columns or range(chunk[array].shape[1]), rows + len(chunk[array])
            pieces.append(chunk[array][:, columns.start : columns.stop].T.copy())
            if rows * len(columns) > _HELD_CELLS and len(columns) > 1:
                kept = range(index, min(index + len(columns) * 2 // 3, columns.stop))
                pieces = [piece[index - columns.start :][: len(kept)].copy() for piece in pieces]
                columns = kept
        return columns or range(0), np.hstack(pieces)


def covariance(chunks: Iterable[Floats], centre: Floats) -> Floats:
    """Each entry is from the replicates that identify both of its terms."""
    counts, sums, products = np.zeros((3, len(centre), len(centre)))
    for chunk in chunks:
        known = np.isfinite(chunk).astype(float)
        deviations = np.where(known, chunk - centre, 0.0)
        counts += known.T @ known
        sums += deviations.T @ known
        products += deviations.T @ deviations
    return np.where(counts > 1, (products - sums * sums.T / counts) / (counts - 1), np.nan)
