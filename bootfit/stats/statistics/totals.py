"""Weighted sums over the job's rows. All take one pass over a block's weights, and cost a unit each."""

from collections.abc import Callable, Hashable
from functools import cache
from itertools import pairwise

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import add_table
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.statistics.statistic import Block, Input, Statistic
from bootfit.stats.variance.geometry import Geometry


class Totals(Statistic):
    estimates: list[float]
    has_closed_form = True

    def __init__(self, resampling: SharedResampling) -> None:
        self.resampling, self.estimates = resampling, []
        self._columns: list[Floats] = []
        self._sums: dict[Hashable, Input] = {}
        self.means: dict[Hashable, Geometry] = {}
        """The geometries that have been made of the sums' means."""
        self._watched = [np.empty(0, np.int64)]

    @property
    def cost(self) -> float:
        summing = self.resampling.scheme.sampling.count * (1 + len(self._columns) / 20)
        return summing + sum(map(len, self._watched)) if self._columns else 0.0

    def sum(self, values: Floats, name: Hashable) -> Input:
        """Of a value for each of the job's rows. Those of one name are taken to be the same."""
        if name not in self._sums:
            self._sums[name] = Input(self, len(self._columns))
            self._columns.append(values)
            self.estimates.append(float(values.sum()))
        return self._sums[name]

    def replicates(self, block: Block) -> Floats:
        return block.once(self._compute)[0].T

    def watch(self, units: Ints) -> Callable[[Block], tuple[Floats, Ints]]:
        """Gives each replicate's weights for some of the units that are drawn, and those units' columns."""
        self._watched.append(units)
        columns = cache(lambda: np.searchsorted(self._units, units))
        return lambda block: (block.once(self._compute)[1], columns())

    def scales(self, block: Block) -> Floats:
        """What the scheme multiplies each replicate's tiles by."""
        return block.once(self._compute)[2]

    def left_out(self, index: int) -> Floats:
        """The other units are weighted up to the whole. With strata, centring does that instead."""
        sampling, values = self.resampling.sampling, self._columns[index]
        if sampling.strata:
            return -sampling.by_unit(values)
        if sampling.copies is not None:
            return np.asarray(sampling.copies * values.sum() / sampling.copies.sum() - values)
        if (shares := self._shares) is not None:
            return np.asarray((shares * values.sum() - sampling.by_unit(values)) / (1 - shares))
        by_way = (way.by_unit(values) for way in sampling.groupings or [sampling])
        return np.concatenate([(sums.mean() - sums) * (len(sums) / (len(sums) - 1)) for sums in by_way])

    @cached
    def _shares(self) -> Floats | None:
        members = self.resampling.scheme.members
        return None if members is None else members / members.sum()

    @cached
    def _units(self) -> Ints:
        return np.unique(np.concatenate(self._watched))

    @cached
    def _tables(self) -> list[Floats]:
        """For each tile, the units' sums. The last row gives the mean weight of the rows."""
        sampling, count = self.resampling.scheme.sampling, len(self._columns[0])
        weighted = self.resampling.weighted(np.ones(count, bool))
        table = np.array(
            [sampling.total(column * weighted) for column in (*self._columns, np.full(count, 1 / count))]
        )
        if self._shares is not None:
            table[-1] = self._shares
        return [table[:, start : start + TILE].copy() for start in range(0, sampling.count, TILE)]

    def _compute(self, block: Block) -> tuple[Floats, Floats, Floats]:
        streams, units = block.streams.copy(), self._units
        sums, watched = np.zeros((len(self._columns) + 1, len(streams))), np.empty((len(streams), len(units)))
        cuts = np.searchsorted(units, TILE * np.arange(len(self._tables) + 1)).tolist()
        for table, weights, (first, last) in zip(
            self._tables, block.scheme.tiles(streams), pairwise(cuts), strict=True
        ):
            add_table(sums, table, weights)
            if first < last:
                watched[:, first:last] = weights[:, units[first:last] % TILE]
        scales = block.scheme.scales(sums[-1])
        return sums * scales, watched * scales[:, None], scales
