"""Two-way clusters: each way is resampled alone, and a cell takes the product of its weights (Owen, 2007)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import aligned, multiply_ways
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Weights, scheme_named
from bootfit.stats.resampling.variance import Variance


@dataclass(frozen=True)
class TwoWay(Weights):
    ways: tuple[Weights, Weights]

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return scheme_named(spec.scheme or "pairs").describe(spec)

    @property
    def is_whole(self) -> bool:
        return all(way.is_whole for way in self.ways)

    def shrinkage(self, variance: Variance) -> float:
        """A product of two weights gives a replicate the variances by both ways and by the cells."""
        if not variance.one_way:
            return 1.0
        first, second = (way.weight_variance for way in self.ways)
        return float(variance.error / np.sqrt(np.dot(variance.one_way, [first, second, first * second])))

    def scales(self, means: Floats) -> Floats:
        return self.ways[0].scales(means)

    def tiles(self, streams: Words) -> Iterator[Floats]:
        first, second = (np.hstack(list(way.tiles(streams))) for way in self.ways)
        for start in range(0, self.sampling.count, TILE):
            cells = self._clusters[start : start + TILE]
            weights = aligned(len(streams), len(cells))
            multiply_ways(first, second, cells, weights)
            yield weights

    @cached
    def _clusters(self) -> Ints:
        """Each cell's, in either way."""
        clusters = np.empty((self.sampling.count, 2), np.int64)
        clusters[self.sampling.of_rows] = np.column_stack([way.sampling.of_rows for way in self.ways])
        return clusters
