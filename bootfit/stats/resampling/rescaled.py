"""One unit fewer from each stratum, weighted up to its size (Rao and Wu, 1988).

n of n would shrink a stratum's variance by (n − 1) / n. A lone unit is weighted 0 or 2.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.pairs import count_tiles
from bootfit.stats.resampling.scheme import Weights, describe_strata, describe_units


@dataclass(frozen=True)
class Rescaled(Weights):
    finite: Floats | None = None
    """In a finite population, each unit's weight moves only this share of the way from 1."""

    fields = ("cluster", "strata", "population")

    @classmethod
    def describe(cls, spec: Spec) -> str:
        how = f"the rescaled bootstrap (Rao and Wu 1988) of {describe_units(spec)}{describe_strata(spec)}"
        return how + f", corrected for the finite population in {spec.population}" * bool(spec.population)

    def tiles(self, streams: Words) -> Iterator[Floats]:
        tiles = count_tiles(streams, self.sampling, self.sampling.stratum_sizes)
        for start, counts in zip(range(0, len(self._scales), TILE), tiles, strict=True):
            counts *= self._scales[start : start + TILE]
            if self.finite is not None:
                counts += (1 - self.finite[start : start + TILE]) * (1 - counts)
            yield counts

    @property
    def is_whole(self) -> bool:
        return self.finite is None and bool(self.sampling.stratum_sizes.max() <= 2)

    @cached
    def _scales(self) -> Floats:
        sizes = self.sampling.stratum_sizes
        return np.repeat(sizes / np.maximum(sizes - 1, 0.5), np.diff(self.sampling.stratum_bounds))


SCHEME = Rescaled
