"""Weighted sums over the job's rows. All take one pass over a block's weights, and cost a unit each."""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import pairwise

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.estimands.primitives import Parameter
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import add_table
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.variance.parts import RowsPart


class Totals:
    def __init__(self, resampling: SharedResampling) -> None:
        self.resampling = resampling
        self._columns: list[Floats] = []
        self._parameters: dict[Hashable, Parameter] = {}
        self._parts: dict[bytes, RowsPart] = {}
        self._watched = [np.empty(0, np.int64)]

    @property
    def scheme(self) -> Weights:
        assert isinstance(self.resampling.scheme, Weights)
        return self.resampling.scheme

    @property
    def cost(self) -> float:
        summing = self.resampling.scheme.sampling.count * (1 + len(self._columns) / 20)
        return summing + sum(map(len, self._watched)) if self._columns else 0.0

    def part(self, weights: Floats) -> RowsPart:
        """The same rows make one part."""
        if (key := np.packbits(weights > 0).tobytes()) not in self._parts:
            self._parts[key] = RowsPart.of(self.resampling.sampling, weights)
        return self._parts[key]

    def sum(self, values: Floats, part: RowsPart, name: Hashable) -> Parameter:
        """Of a value for each of the job's rows. Those of one part and name are taken to be the same."""
        if (part, name) not in self._parameters:
            place = len(self._columns)
            self._columns.append(values)
            self._parameters[part, name] = Parameter(
                float(values.sum()),
                lambda resamples: resamples.once(self._compute)[0][place],
                lambda: {part: self._left_out(values)},
            )
        return self._parameters[part, name]

    def watch(self, units: Ints) -> Callable[[Resamples], tuple[Floats, Ints]]:
        """Gives each replicate's weights for some of the units that are drawn, and those units' columns."""
        self._watched.append(units)
        columns = cache(lambda: np.searchsorted(self._units, units))
        return lambda resamples: (resamples.once(self._compute)[1], columns())

    def scales(self, resamples: Resamples) -> Floats:
        """What the scheme multiplies each replicate's tiles by."""
        return resamples.once(self._compute)[2]

    def _left_out(self, values: Floats) -> Floats:
        """The other units are weighted up to the whole. With strata, centring does that instead."""
        sampling = self.resampling.sampling
        if sampling.strata:
            return -sampling.by_unit(values)
        by_view = (view.by_unit(values) for view in sampling.views or [sampling])
        return np.concatenate([(each.mean() - each) * (len(each) / (len(each) - 1)) for each in by_view])

    @cached
    def _units(self) -> Ints:
        return np.unique(np.concatenate(self._watched))

    @cached
    def _tables(self) -> list[Floats]:
        """For each tile, the units' sums. The last row gives the mean weight of the rows."""
        sampling, count = self.scheme.sampling, len(self._columns[0])
        table = np.array([sampling.total(each) for each in (*self._columns, np.full(count, 1 / count))])
        return [table[:, start : start + TILE].copy() for start in range(0, sampling.count, TILE)]

    def _compute(self, resamples: Resamples) -> tuple[Floats, Floats, Floats]:
        streams, units = resamples.streams.copy(), self._units
        sums, watched = np.zeros((len(self._columns) + 1, len(streams))), np.empty((len(streams), len(units)))
        cuts = np.searchsorted(units, TILE * np.arange(len(self._tables) + 1)).tolist()
        for table, weights, (first, last) in zip(
            self._tables, self.scheme.tiles(streams), pairwise(cuts), strict=True
        ):
            add_table(sums, table, weights)
            if first < last:
                watched[:, first:last] = weights[:, units[first:last] % TILE]
        scales = self.scheme.scales(sums[-1])
        return sums * scales, watched * scales[:, None], scales
