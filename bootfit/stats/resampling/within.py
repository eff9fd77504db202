"""A scheme's draws for all of a job's units, as seen by a fit that has only some of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.spec import Spec
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Errors, Scheme, Weights, scheme_named
from bootfit.stats.resampling.wild import wild_base


@dataclass(frozen=True)
class Within(Scheme):
    whole: Scheme
    units: Ints
    """Where the fit's units are among the whole's, ascending."""

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return scheme_named(spec.scheme or "pairs").describe(spec)


@dataclass(frozen=True)
class WeightsWithin(Within, Weights):
    whole: Weights

    @property
    def is_by_row(self) -> bool:
        return self.whole.is_by_row

    def tiles(self, streams: Words) -> Iterator[Floats]:
        pending = np.empty((len(streams), 0))
        for start, tile in zip(
            range(0, self.whole.sampling.count, TILE), self.whole.tiles(streams), strict=True
        ):
            first, last = np.searchsorted(self.units, [start, start + TILE])
            pending = np.hstack([pending, tile.take(self.units[first:last] - start, axis=1)])
            if pending.shape[1] >= TILE:
                yield np.ascontiguousarray(pending[:, :TILE])
                pending = pending[:, TILE:]
        if pending.size:
            yield np.ascontiguousarray(pending)


@dataclass(frozen=True)
class WildWithin(Within, Errors):
    whole: Errors

    @property
    def base(self) -> Floats:
        return wild_base(self.fit, self.fit.residuals, self.fit.leverage)

    def multipliers(self, streams: Words) -> Floats:
        return self.whole.multipliers(streams).take(self.units, axis=1)
