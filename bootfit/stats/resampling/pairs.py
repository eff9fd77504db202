"""As many rows or clusters as there are, with replacement, within each stratum (Efron, 1979)."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.spec import Spec
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.counts import TILE, draw_counts
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Weights, describe_strata, describe_units


class Pairs(Weights):
    fields: ClassVar[tuple[str, ...]] = ("cluster", "strata")
    offers = Weights.offers | {Capability.WHOLE_COPIES}

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return f"resampling {describe_units(spec)} with replacement{describe_strata(spec)}"

    @property
    def weight_variance(self) -> float:
        return 1 - 1 / self.sampling.count

    def tiles(self, streams: Words) -> Iterator[Floats]:
        return count_tiles(streams, self.sampling, np.empty(0, np.int64))


def count_tiles(streams: Words, sampling: SamplingDesign, sampled: Ints) -> Iterator[Floats]:
    """`sampled` is as `draw_counts` takes it."""
    owed = np.zeros(len(streams), np.int64)
    for start in range(0, sampling.count, TILE):
        counts = aligned(len(streams), min(TILE, sampling.count - start))
        draw_counts(streams, owed, sampling.stratum_bounds, sampled, start, counts)
        yield counts


SCHEME = Pairs
