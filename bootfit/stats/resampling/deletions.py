"""The jackknife as a scheme: its kth set of weights leaves out the kth unit, or the kth group of units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Weights, tiles_of
from bootfit.stats.resampling.series import cosine_count
from bootfit.stats.resampling.uniforms import fixed_uniforms
from bootfit.stats.resampling.variance import Variance

_MOST_GROUPS, _FEWEST_STRETCHES = 200, 8


@dataclass(frozen=True)
class Deletions(Weights):
    """It draws nothing. In place of a stream, each replicate is given its number."""

    design: SamplingDesign
    """The job's. Its units may be smaller than the fit's, if small groups are left out whole."""

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return "leaving out each unit in turn"

    @property
    def is_whole(self) -> bool:
        return False

    @property
    def numbers(self) -> Words:
        return np.arange(sum(self._counts), dtype=np.uint64)[:, None]

    def tiles(self, streams: Words) -> Iterator[Floats]:
        weights = np.array([self._weights(number) for number in streams[:, 0].tolist()])
        return tiles_of(
            weights if self.design.finite is None else 1 + self.design.drawn_finite * (weights - 1)
        )

    def copies(self, streams: Words) -> Iterator[Ints]:
        for number in streams[:, 0].tolist():
            yield np.flatnonzero(self._by_drawn_unit[0] != number)

    def grouped(self, changes: Floats) -> Floats:
        """From the change as each of the design's units is left out to the change as each group is."""
        design, changes = self.design, self.design.corrected(changes)
        ways = zip(design.groupings or [design], self.groups, strict=True)
        groups = np.concatenate([_by_unit(way, rows) if way.clustered else rows for way, rows in ways])
        return np.asarray(
            np.bincount(groups, design.strata.centred(changes) if design.strata else changes), float
        )

    def variance(self, changes: Floats) -> Variance:
        """The groups are independent units, whatever the design."""
        plain = [SamplingDesign.of(count) for count in self._counts]
        found = (replace(plain[-1], groupings=tuple(plain)) if self.design.groupings else plain[0]).variance(
            changes
        )
        df = min(found.df, max(self.design.strata.df, 1)) if self.design.strata else found.df
        return replace(found, df=df, observed_df=df)

    @cached
    def groups(self) -> list[Ints]:
        """Each row's, for each one-way design. Their numbers run on from one design to the next."""
        groups: list[Ints] = []
        for way in self.sampling.groupings or [self.sampling]:
            first = groups[-1].max() + 1 if groups else 0
            groups.append(first + _groups_of_units(way, self.design.is_series)[way.of_rows])
        return groups

    @cached
    def _counts(self) -> list[int]:
        return [int(np.ptp(groups)) + 1 for groups in self.groups]

    @cached
    def _by_drawn_unit(self) -> list[Ints]:
        return [_by_unit(self.sampling, rows) for rows in self.groups]

    def _weights(self, number: int) -> Floats:
        """The rest of a unit's stratum is weighted up. In a small one the unit is only weighted down, so
        that every stratum's changes count alike in the variance.
        """
        way = int(np.searchsorted(np.cumsum(self._counts), number, "right"))
        left_out, bounds = self._by_drawn_unit[way] == number, self.sampling.stratum_bounds
        if not self.sampling.strata:
            return np.asarray(~left_out / np.mean(~left_out))
        shares = np.add.reduceat(left_out.astype(float), bounds[:-1]) / self.sampling.stratum_sizes
        shares = np.repeat(np.where(shares < 1, shares, 0), np.diff(bounds))
        stretch = (1 - shares) ** -0.5 * (1 - 1 / self._counts[way]) ** -0.5
        return np.asarray(np.maximum(1 - stretch * (left_out - shares), 0))


def _groups_of_units(design: SamplingDesign, is_series: bool) -> Ints:
    """Consecutive stretches of a series. Other units are dealt out by a fixed seed, a stratum at a time."""
    units = np.arange(design.count)
    if is_series:
        stretches = min(max(cosine_count(design.count) + 1, _FEWEST_STRETCHES), _MOST_GROUPS)
        return units * min(stretches, design.count) // design.count
    strata = np.searchsorted(design.stratum_bounds, units, "right")
    groups = np.empty(design.count, np.int64)
    groups[np.lexsort([fixed_uniforms("groups", design.count), strata])] = units % _MOST_GROUPS
    return groups


def _by_unit(design: SamplingDesign, by_row: Ints) -> Ints:
    groups = np.empty(design.count, np.int64)
    groups[design.of_rows] = by_row
    return groups
