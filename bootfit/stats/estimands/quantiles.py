"""A quantile of the data: a running sum of the weights, over rows that are sorted once.

Only the rows near the quantile need their own weights. Those below them enter as one sum.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.estimands.primitives import Parameter
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.estimands.totals import Totals
from bootfit.stats.kernels.ranks import count_up_to
from bootfit.stats.variance.parts import Part, RowsPart

_WINDOW, _WINDOW_IN_A_SERIES = 6.0, 20.0
"""In standard errors of the share below the quantile. A replicate that falls outside uses every row."""
_FEWEST_ROWS = 30
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class SampleQuantile:
    totals: Totals
    probability: float
    rows: Ints
    """Among the job's, in the order of their values."""
    values: Floats
    weights: Floats
    weighted: bool

    @classmethod
    def of(cls, totals: Totals, probability: float, column: Floats, weights: Floats, weighted: bool) -> Self:
        rows = np.flatnonzero(weights)
        rows = rows[np.argsort(column[rows])]
        return cls(totals, probability, rows, column[rows], weights[rows], weighted)

    @cached
    def estimate(self) -> float:
        return self._on_every_row(np.ones(len(self.rows)), counted=not self.weighted)

    @cached
    def shares(self) -> Floats:
        """Of the weight, up to and with each row."""
        return np.asarray(np.cumsum(self.weights) / self.weights.sum())

    @cached
    def part(self) -> RowsPart:
        return self.totals.part(self._on_all_rows(self.weights))

    @cached
    def effective_rows(self) -> float:
        """How many independent rows of equal weight would tell the share below it as well."""
        rows, sampling = self.weights.sum() ** 2 / (self.weights @ self.weights), self.part.sampling
        if not (self.weighted or sampling.clustered or sampling.strata):
            return float(rows)
        share, changes = self._share_below()
        changes = self.part.adjustment(changes).centred(changes)
        variance = changes @ changes * self.part.count / max(self.part.count - 1, 1)
        return float(min(rows, share * (1 - share) / variance) if variance > _ROUNDING**2 else rows)

    def parameter(self) -> Parameter:
        reach = self._error * (_WINDOW_IN_A_SERIES if self.totals.scheme.is_for_series() else _WINDOW)
        first, last = np.searchsorted(self.shares, [self.probability - reach, self.probability + reach])
        window = slice(max(first - _FEWEST_ROWS, 0), last + _FEWEST_ROWS)
        earlier = np.where(np.arange(len(self.rows)) < window.start, self.weights, 0.0)
        below = self.totals.sum(self._on_all_rows(earlier), self.part, self)
        whole = self.totals.sum(self._on_all_rows(self.weights), self.part, (None, "weight"))
        drawn = self.totals.watch(self.totals.scheme.sampling.of_rows[self.rows[window]])
        counted = self.totals.scheme.is_whole and not self.weighted

        def replicates(resamples: Resamples) -> Floats:
            total = whole.replicates(resamples)
            found = self._within(window, *drawn(resamples), below.replicates(resamples), total, counted)
            for k in np.flatnonzero(np.isnan(found) & (total > 0)):
                weights = self.totals.scheme.row_weights(resamples.streams[k : k + 1])[0]
                found[k] = self._on_every_row(weights[self.rows], counted)
            return found

        return Parameter(self.estimate, replicates, self._influence)

    def _within(
        self, window: slice, drawn: Floats, units: Ints, below: Floats, total: Floats, counted: bool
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

    def _share_below(self) -> tuple[float, Floats]:
        """And its change as each unit is left out."""
        below = (
            self.values <= self.estimate if self.estimate < self.values[-1] else self.values < self.estimate
        )
        share = float(np.average(below, weights=self.weights))
        changes = (share - below) * self.weights / self.weights.sum()
        return share, self.part.sampling.by_unit(self._on_all_rows(changes))

    def _influence(self) -> dict[Part, Floats]:
        """The share's, over the density that the quantiles on either side give (Siddiqui, 1960)."""
        ends = np.clip(self.probability + 2 * self._error * np.array([-1, 1]), 0, 1)
        low, high = np.interp(ends, self.shares, self.values)
        return {self.part: -self._share_below()[1] * (high - low) / (ends[1] - ends[0])}

    def _on_all_rows(self, values: Floats) -> Floats:
        whole = np.zeros(len(self.totals.resampling.fit.residuals))
        whole[self.rows] = values
        return whole
