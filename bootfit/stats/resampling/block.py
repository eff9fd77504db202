"""Blocks of consecutive rows, which keep the dependence within them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Floats, Ints
from bootfit.contract.spec import BlockType, Spec
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.picks import draw_blocks, running_sums
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Fitted, Weights, describe_order
from bootfit.stats.resampling.series import lagged_products


@dataclass(frozen=True)
class Block(Weights):
    """Moving (Künsch, 1989), circular (Politis and Romano, 1992) or stationary (the same, 1994)."""

    kind: BlockType
    length: float

    fields = ("block_type", "block_length")
    offers = frozenset({Capability.SHARED_DRAWS})

    @classmethod
    def of(cls, fit: Fitted, spec: Spec) -> Self:
        kind = spec.block_type or "stationary"
        return cls(fit, kind, spec.block_length or float(round(block_length(fit.residuals, kind))))

    @classmethod
    def describe(cls, spec: Spec) -> str:
        length = f"a block length of {spec.block_length or 0:g}"
        return f"the {spec.block_type} block bootstrap {describe_order(spec)}, with {length}"

    @property
    def chosen(self) -> dict[str, object]:
        return {"block_length": self.length}

    def tiles(self, streams: Words) -> Iterator[Floats]:
        rows = self.fit.sampling.count
        steps, carried = self._draw(streams, np.empty((0, 0), np.int64)), np.zeros(len(streams), np.int64)
        for start in range(0, rows, TILE):
            counts = aligned(len(streams), min(TILE, rows - start))
            running_sums(steps, start, carried, counts)
            yield counts

    def copies(self, streams: Words) -> Iterator[Ints]:
        order = np.empty((len(streams), self.sampling.count), np.int64)
        self._draw(streams.copy(), order)
        return iter(order)

    def _draw(self, streams: Words, order: Ints) -> NDArray[np.int8]:
        rows = self.sampling.count
        steps = np.zeros((len(streams), rows), np.int8)
        starts = rows - int(self.length) + 1 if self.kind == "moving" else rows
        draw_blocks(streams, starts, float(self.length), self.kind == "stationary", steps, order)
        return steps


def block_length(series: Floats, kind: BlockType) -> float:
    """Politis and White (2004), as corrected by Patton, Politis and White (2009)."""
    rows, run = len(series), max(5, int(np.sqrt(np.log10(len(series)))))
    most = int(np.ceil(np.sqrt(rows))) + run
    covariances = lagged_products(series - series.mean(), series - series.mean(), most + 1) / rows
    if not covariances[0]:
        return 1.0
    quiet = np.abs(covariances[1:] / covariances[0]) < 2 * np.sqrt(np.log10(rows) / rows)
    last_loud = next((lag for lag in range(most - run + 1) if quiet[lag : lag + run].all()), most)
    lags = np.arange(1, min(2 * max(last_loud, 1), most) + 1)
    tapered = 2 * np.minimum(1, 2 * (1 - lags / lags[-1])) * covariances[lags]
    spread = (2 if kind == "stationary" else 4 / 3) * (covariances[0] + tapered.sum()) ** 2
    length = (2 * (lags @ tapered) ** 2 / spread * rows) ** (1 / 3)
    return float(np.clip(length, 1, np.ceil(min(3 * np.sqrt(rows), rows / 3))))


SCHEME = Block
