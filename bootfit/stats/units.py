"""What a scheme draws: rows or whole clusters, within strata. No cluster may cross strata."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.sample import Sample


@dataclass(frozen=True)
class Units:
    count: int
    order: Ints | slice
    """Sorts the rows by stratum, then by unit."""
    bounds: Ints | None
    """Where each cluster starts among the sorted rows, and where the last ends. None if units are rows."""
    strata: Ints
    """Where each stratum starts among the units, and where the last ends."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        keys = [key for key in (sample.cluster, sample.strata) if key is not None]
        order = np.lexsort(keys) if keys else slice(None)
        bounds = None if sample.cluster is None else _bounds(sample.cluster[order])
        count = len(sample.y) if bounds is None else len(bounds) - 1
        if sample.strata is None:
            return cls(count, order, bounds, np.array([0, count]))
        strata = _bounds(sample.strata[order])
        if bounds is None:
            return cls(count, order, bounds, strata)
        return cls(count, order, bounds, np.searchsorted(bounds, strata))

    @property
    def of_rows(self) -> Ints:
        """Each row's unit."""
        return self.spread(np.arange(self.count, dtype=float)).astype(np.int64)

    def spread(self, values: Floats) -> Floats:
        """From a value a unit to a value a row, in the sample's order, along the last axis."""
        in_order = values if self.bounds is None else np.repeat(values, np.diff(self.bounds), axis=-1)
        rows = np.empty_like(in_order)
        rows[..., self.order] = in_order
        return rows

    def total(self, values: Floats) -> Floats:
        """From a value a row to each unit's sum, along the first axis."""
        in_order = values[self.order]
        return in_order if self.bounds is None else np.add.reduceat(in_order, self.bounds[:-1])


def _bounds(keys: Ints) -> Ints:
    return np.concatenate([[0], np.flatnonzero(np.diff(keys)) + 1, [len(keys)]])
