"""How the data were sampled: rows or whole clusters, within strata. No cluster may cross strata."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.resampling.strata import Strata
from bootfit.stats.resampling.variance import Traces, Variance, of_independent_units, of_series, of_two_way


@dataclass(frozen=True)
class SamplingDesign:
    """Its units are the clusters if there are any, and otherwise the rows."""

    count: int
    order: Ints | slice
    """Sorts the rows by stratum, then by unit."""
    bounds: Ints | None
    """Where each cluster starts among the sorted rows, and where the last ends. None if units are rows."""
    stratum_bounds: Ints
    """Where each stratum starts among the units, and where the last ends."""
    stratum_sizes: Ints
    """The units sampled from each stratum, whether or not they are used."""
    strata: Strata | None
    """None unless there are several."""
    groupings: tuple["SamplingDesign", ...] = ()
    """With two-way clusters, whose cells are its own units: the design by each way, and then by the cells."""
    is_series: bool = False
    """Whether the rows are in time order, and may depend on their neighbours."""
    finite: Floats | None = None
    """For each row √(1 − f), where f is the share of the population that its stratum samples."""
    copies: Floats | None = None
    """How many equal rows each stands for. Leaving it out then moves an estimate so many times too far."""

    @classmethod
    def of(
        cls, rows: int, cluster: Ints | None = None, strata: Ints | None = None, sampled: Ints | None = None
    ) -> Self:
        keys = [key for key in (cluster, strata) if key is not None]
        order = np.lexsort(keys) if keys else slice(None)
        bounds = None if cluster is None else _bounds(cluster[order])
        count = rows if bounds is None else len(bounds) - 1
        if strata is None:
            return cls(count, order, bounds, np.array([0, count]), np.array([count]), None)
        limits, codes = _bounds(strata[order]), strata
        if bounds is not None:
            limits, codes = np.searchsorted(bounds, limits), strata[order][bounds[:-1]]
        if sampled is None:
            sizes, centring = np.diff(limits), Strata(codes, np.bincount(codes))
        else:
            sizes, centring = sampled, Strata(codes, sampled)
        return cls(count, order, bounds, limits, sizes, centring if len(limits) > 2 else None)

    @property
    def clustered(self) -> bool:
        return self.bounds is not None

    @property
    def is_independent(self) -> bool:
        """Whether its units are, as those of a series or of two-way clusters are not."""
        return not (self.is_series or self.groupings)

    def variance(self, changes: Floats, traces: Sequence[Traces] | None = None) -> Variance:
        """From an estimate's change as each unit is left out and, if known, its one-way traces."""
        if self.groupings:
            sizes = [way.count for way in self.groupings]
            pieces = np.split(changes, np.cumsum(sizes[:-1]))
            first, second, cells = (
                way.variance(piece, traces and traces[place : place + 1])
                for place, (way, piece) in enumerate(zip(self.groupings, pieces, strict=True))
            )
            return of_two_way(first, second, cells, sizes, changes)
        if self.is_series:
            return of_series(changes, traces[0] if traces else None)
        if self.copies is not None:
            roots = np.sqrt(self.copies)
            return Variance.of(lambda values: values / roots, changes, traces[0].df if traces else None)
        found = of_independent_units(self.corrected(changes), self.strata, traces[0] if traces else None)
        return replace(found, components=lambda values: found.components(self.corrected(values)))

    def corrected(self, changes: Floats) -> Floats:
        """A jackknife's changes, less the part that a finite population does not leave uncertain."""
        if self.finite is None:
            return changes
        return changes * (self.drawn_finite if self.clustered else self.finite)

    @cached
    def drawn_finite(self) -> Floats:
        """`finite` for each unit, in the order in which a scheme draws them."""
        assert self.finite is not None
        return self.total(self.finite) / self.total(np.ones(len(self.finite)))

    @property
    def jackknife_size(self) -> int:
        """How many units are left out in turn: with two-way clusters, those of every grouping."""
        return sum(grouping.count for grouping in self.groupings) or self.count

    @cached
    def of_rows(self) -> Ints:
        """Each row's unit."""
        return self.spread(np.arange(self.count, dtype=float)).astype(np.int64)

    def by_unit(self, values: Floats) -> Floats:
        """Each unit's sum, in the order of a jackknife's changes, where rows keep the sample's."""
        if self.groupings:
            return np.concatenate([grouping.total(values) for grouping in self.groupings])
        return self.total(values) if self.clustered else values

    def fewest_units(self, rows: Bools) -> int:
        """How many units those rows lie in. With two-way clusters, by the way that has fewer."""
        return min(int(np.count_nonzero(way.by_unit(rows.astype(float)))) for way in self.groupings or [self])

    def spread(self, values: Floats) -> Floats:
        """From a value a unit to a value a row, in the sample's order, along the last axis."""
        in_order = values if self.bounds is None else np.repeat(values, np.diff(self.bounds), axis=-1)
        rows = np.empty_like(in_order)
        rows[..., self.order] = in_order
        return rows

    def total(self, values: Floats) -> Floats:
        """From a value a row to each unit's sum, along the first axis."""
        if self.bounds is None:
            return values[self.order]
        if values.ndim == 1:
            return np.asarray(np.bincount(self.of_rows, values), float)
        if values.flags.f_contiguous:
            return np.reshape([self.total(column) for column in values.T], (-1, self.count)).T
        return np.add.reduceat(values[self.order], self.bounds[:-1])

    def rows_of(self, units: Ints) -> tuple[Ints, Ints]:
        """The rows of each of those units in turn, and which copy of its unit each is in, from 0.

        A unit's copies must be neighbours.
        """
        if self.bounds is None:
            return units if isinstance(self.order, slice) else self.order[units], np.zeros(
                len(units), np.int64
            )
        sizes = np.diff(self.bounds)[units]
        places = np.arange(sizes.sum()) + np.repeat(self.bounds[units] - np.cumsum(sizes) + sizes, sizes)
        copies = np.arange(len(units)) - np.searchsorted(units, units)
        return np.asarray(self.order)[places], np.repeat(copies, sizes)

    def in_order(self, columns: Floats) -> Floats:
        """Each column is stored as a row."""
        return (
            np.ascontiguousarray(columns)
            if isinstance(self.order, slice)
            else columns.take(self.order, axis=1)
        )


def _bounds(keys: Ints) -> Ints:
    return np.concatenate([[0], np.flatnonzero(np.diff(keys)) + 1, [len(keys)]])
