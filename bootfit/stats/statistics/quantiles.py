"""A quantile of the data: a running sum of the weights, over rows that are sorted once.

Only the rows near the quantile need their own weights. Those below them enter as one sum.
"""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.formula.statistics import Picked
from bootfit.stats.cached import cached
from bootfit.stats.kernels.ranks import count_up_to
from bootfit.stats.resampling.variance import Variance
from bootfit.stats.statistics.statistic import Block, Influence, Statistic
from bootfit.stats.statistics.totals import Totals
from bootfit.stats.variance.geometry import Geometry, variance_of

_WINDOW, _WINDOW_IN_A_SERIES = 6.0, 20.0
"""In standard errors of the share below the quantile. A replicate that falls outside uses every row."""
_FEWEST_ROWS = 30
_ROUNDING = 1e-12


class SampleQuantile(Statistic):
    smooth, has_closed_form = False, True

    def __init__(
        self, totals: Totals, probability: float, column: Floats, weights: Floats, row_weights: Floats | None
    ) -> None:
        """`weights` are 0 on the rows that it does not pick. `row_weights` are the job's, if it has any."""
        self.totals, self.resampling, self.probability = totals, totals.resampling, probability
        picked = np.flatnonzero(weights)
        self.rows = picked[np.argsort(column[picked])]
        self.values, self.weights, self._row_weights = column[self.rows], weights[self.rows], row_weights
        self.shares = np.cumsum(self.weights) / self.weights.sum()
        """The share of the weight up to and with each of the sorted rows."""
        self.estimates = [self._on_every_row(np.ones(len(self.rows)), counted=row_weights is None)]
        reach = self._error * (_WINDOW_IN_A_SERIES if self.resampling.sampling.is_series else _WINDOW)
        first, last = np.searchsorted(self.shares, [probability - reach, probability + reach])
        window = slice(max(first - _FEWEST_ROWS, 0), last + _FEWEST_ROWS)
        self._window: slice | Ints = window
        if (drawn := self.resampling.weighted(everything := weights > 0)) is not everything:
            # The row that stands for some copies may lie anywhere among its ties.
            ends = self.values[window][[0, -1]]
            window = slice(self.values.searchsorted(ends[0]), self.values.searchsorted(ends[1], "right"))
            self._window = window.start + np.flatnonzero(drawn[self.rows[window]])
        earlier = np.where(np.arange(len(self.rows)) < window.start, self.weights, 0.0)
        self._below = totals.sum(self._on_all_rows(earlier), (self, "below"))
        self._whole = totals.sum(weights, np.packbits(weights > 0).tobytes())
        self._drawn = totals.watch(self.resampling.scheme.sampling.of_rows[self.rows[self._window]])

    def replicates(self, block: Block) -> Floats:
        total, counted = self._whole.replicates(block), block.scheme.is_whole and self._row_weights is None
        found = self._within(self._window, *self._drawn(block), self._below.replicates(block), total, counted)
        for k in np.flatnonzero(np.isnan(found) & (total > 0)):
            weights = block.scheme.row_weights(block.streams[k : k + 1])[0]
            found[k] = self._on_every_row(weights[self.rows], counted)
        return found[:, None]

    def influence(self, index: int) -> Influence:
        """The share's, over the density that the quantiles on either side give (Siddiqui, 1960)."""
        ends = np.clip(self.probability + 2 * self._error * np.array([-1, 1]), 0, 1)
        low, high = np.interp(ends, self.shares, self.values)
        return Influence(rest=self._by_unit * (high - low) / (ends[1] - ends[0]))

    def share_changes(self) -> Floats:
        """How much the share below it falls as each unit is left out, or in each of a survey's replicates."""
        if not (supplied := self.resampling.supplied):
            return self._by_unit
        gaps, weights = (self._on_all_rows(self.weights * part) for part in (self._share - self._is_below, 1))
        return np.asarray(supplied.multipliers @ gaps / (supplied.multipliers @ weights))

    @property
    def _by_unit(self) -> Floats:
        changes = (self._is_below - self._share) * self.weights / self.weights.sum()
        return self.resampling.sampling.by_unit(self._on_all_rows(changes))

    def rests_on_one(self, index: int) -> bool:
        return self.resampling.sampling.fewest_units(self._on_all_rows(self.weights) > 0) < 2

    @property
    def chance_of_none_beyond(self) -> float:
        """That all the rows lie on one side of the truth, if they are independent."""
        return float(max(self.probability, 1 - self.probability) ** self._equal_rows)

    @property
    def _equal_rows(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    @cached
    def share_variance(self) -> Variance | None:
        """That of the share below it. None for plain rows, where that is binomial."""
        sampling, rows = self.resampling.sampling, np.sort(self.rows)
        plain = self._row_weights is None and not (
            sampling.clustered or sampling.strata or sampling.is_series or sampling.finite is not None
        )
        if plain or self.rests_on_one(0):
            return None
        if self.resampling.supplied:
            return self.resampling.supplied.variance(self.share_changes())
        below = self._on_all_rows(self._is_below)
        picked = Picked(np.bincount(rows, minlength=len(below)) > 0, (below,))
        geometry = Geometry.of_mean(self.resampling, picked, "below", self._row_weights)
        return variance_of({geometry: geometry.fit.transform[0]})

    @cached
    def effective_rows(self) -> float:
        """How many independent rows of equal weight would tell the share below it as well."""
        rows, variance = self._equal_rows, self.share_variance
        if variance is None or not variance.error > _ROUNDING:
            return float(rows)
        return float(min(rows, self._share * (1 - self._share) / variance.error**2))

    def _within(
        self, window: slice | Ints, drawn: Floats, units: Ints, below: Floats, total: Floats, counted: bool
    ) -> Floats:
        """R's type 7 for counts, and else the least value whose share reaches the probability.

        NaN where that is not in the window.
        """
        if counted:
            position = (total - 1) * self.probability
            targets, fraction = np.column_stack([np.floor(position), np.ceil(position)]), position % 1
        else:
            targets, fraction = np.outer(total, [self.probability - _ROUNDING] * 2), np.zeros(len(total))
        padded = np.concatenate([[np.nan], self.values[window], [np.nan]])
        low, high = padded[
            count_up_to(np.ascontiguousarray(drawn), units, self.weights[window], below, targets)
        ].T
        return np.asarray(low + fraction * (high - low))

    def _on_every_row(self, drawn: Floats, counted: bool) -> float:
        """`drawn` is in the order of the values."""
        total, rows = np.array([drawn @ self.weights]), np.arange(len(drawn))
        return float(self._within(slice(None), drawn[None], rows, np.zeros(1), total, counted)[0])

    @property
    def _error(self) -> float:
        return float(np.sqrt(self.probability * (1 - self.probability) / self.effective_rows))

    @property
    def _is_below(self) -> Floats:
        (estimate,) = self.estimates
        return (self.values <= estimate if estimate < self.values[-1] else self.values < estimate).astype(
            float
        )

    @property
    def _share(self) -> float:
        return float(np.average(self._is_below, weights=self.weights))

    def _on_all_rows(self, values: Floats) -> Floats:
        whole = np.zeros(len(self.resampling.fit.residuals))
        whole[self.rows] = values
        return whole
