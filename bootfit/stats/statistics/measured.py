"""A statistic of the data that has no closed form, and so is computed from each resample's weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import FitError
from bootfit.formula.statistics import Picked
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.statistics.measures import Measure, Weighted
from bootfit.stats.statistics.statistic import Block, Statistic, block_for

_FEWEST_TOGETHER = 8
"""Fewer replicates would not spread the cost of drawing a tile."""


def in_data(picked: Picked, weights: Floats | None, at: float = 0.5) -> Weighted:
    """The rows that a statistic picks, each drawn once."""
    drawn = np.ones((1, picked.rows.sum()))
    columns = [np.asarray(column[picked.rows], float) for column in picked.columns]
    return Weighted(
        drawn,
        drawn if weights is None else drawn * weights[picked.rows],
        columns,
        weights is None,
        at,
    )


class Measured(Statistic):
    def __init__(
        self,
        resampling: SharedResampling,
        measure: Measure,
        picked: Picked,
        weights: Floats | None,
        at: float,
        resampled: Callable[[Block], Weighted] | None = None,
        reweighted: Callable[[Block], Floats] | None = None,
    ) -> None:
        """`resampled` is for columns that change, and `reweighted` for weights. Others are sorted once."""
        self._reweighted = reweighted
        self.resampling, self.measure, self.picked, self._resampled = resampling, measure, picked, resampled
        self.smooth, self.largest_block = measure.smooth, block_for(len(picked.rows))
        self._data = in_data(picked, weights, at)
        self._rows = np.flatnonzero(picked.rows)
        self.estimates = [float(measure(self._data)[0])]
        self.infinite_when, self._quick = measure.infinite_when, None
        if self.infinite_when and np.isinf(self.estimates[0]):
            self.estimates = [np.nan]
        columns, prior = self._data.values, self._data.weights[0]
        if measure.trials:
            self.cases = measure.trials(columns, prior, resampling.sampling.of_rows[self._rows], at)
        if (drawn := resampling.weighted(picked.rows)) is not picked.rows:
            self._data, self._rows = in_data(replace(picked, rows=drawn), weights, at), np.flatnonzero(drawn)
            columns, prior = self._data.values, self._data.weights[0]
            self.largest_block = block_for(resampling.scheme.sampling.count)
        if measure.quick and reweighted and not resampled:
            self._quick = measure.quick(columns, np.ones(len(prior)), self._rows, at)
        elif measure.quick and not resampled:
            self._quick = measure.quick(columns, prior, resampling.scheme.sampling.of_rows[self._rows], at)
            self.largest_block = max(self.largest_block // 2, _FEWEST_TOGETHER)
        if measure.sorts is not None and not resampled:
            self._rows = self._rows[np.argsort(self._data.values[measure.sorts])]
            self._data = self._data.sorted_by(measure.sorts)

    @property
    def cost(self) -> float:
        return (
            40 * len(self.picked.rows)
            if self._resampled
            else 6 * max(len(self._rows), self.resampling.scheme.sampling.count)
        )

    def replicates(self, block: Block) -> Floats:
        if self._resampled:
            return self.measure(self._resampled(block))[:, None]
        if self._quick:
            return self._quick(block.once(self._reweighted) if self._reweighted else block.unit_weights)[
                :, None
            ]
        data, drawn = self._data, block.weights(self._rows)
        if self._reweighted:
            weights = block.once(self._reweighted).take(self._rows, axis=1)
        else:
            weights = drawn if data.counted else drawn * data.weights
        rows = Weighted(drawn, weights, data.values, data.counted and block.scheme.is_whole, data.at)
        return self.measure(rows, is_sorted=True)[:, None]

    def without_groups(self, index: int) -> Floats:
        """The jackknife gives only the shape of a median's noise, so the last time can stand for infinity."""
        changes, supplied = super().without_groups(index), self.resampling.supplied
        if not self.infinite_when:
            return changes
        if supplied and (supplied.is_a_jackknife or np.isinf(changes).any()):
            why = "they are a jackknife" if supplied.is_a_jackknife else f"in some, {self.infinite_when}"
            raise FitError(
                f"These replicate weights cannot give a median survival's error: {why}.",
                hint="Ask for survival() or rmst() at a time instead.",
            )
        return np.where(np.isinf(changes), self._data.values[0].max() - self.estimates[0], changes)

    def rests_on_one(self, index: int) -> bool:
        return self.resampling.sampling.fewest_units(self.picked.rows) < 2
