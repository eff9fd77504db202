"""The pairs bootstrap of a table whose rows repeat, at the cost of its distinct rows.

Equal rows are exchangeable, so a resample of them is one multinomial. Each is drawn as copies of its first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.counts import TILE, draw_counts, draw_repeated
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.deletions import Deletions
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Weights, tiles_of
from bootfit.stats.resampling.strata import adding
from bootfit.stats.resampling.within import WeightsWithin

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MANY_COPIES = 16
"""A binomial costs about as much as drawing this many rows one by one, so rarer rows stay apart."""


@dataclass(frozen=True)
class Repeats:
    """A unit is a row that is rare, or all the copies of one that is common. The rare ones come first."""

    units: Ints
    """Each row's."""

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]]) -> Self:
        codes = np.zeros(len(columns[0]), np.int64)
        for column in columns:
            values = renumbered(column)
            codes = codes * (values.max() + 1) + values
            codes = renumbered(codes) if codes.max() >= len(codes) else codes
        is_common = np.bincount(codes) >= _MANY_COPIES
        rare = ~is_common[codes]
        return cls(np.where(rare, np.cumsum(rare) - 1, rare.sum() + np.cumsum(is_common)[codes] - 1))

    @cached
    def counts(self) -> Ints:
        return np.bincount(self.units)

    @cached
    def firsts(self) -> Ints:
        """Each unit's first row, which takes all its weight."""
        return np.asarray(self.design.order).take(np.cumsum(self.counts) - self.counts)

    @cached
    def is_first(self) -> Bools:
        return np.bincount(self.firsts, minlength=len(self.units)) > 0

    @cached
    def design(self) -> SamplingDesign:
        return SamplingDesign.of(len(self.units), self.units)


@dataclass(frozen=True)
class OfRepeats(Weights):
    repeats: Repeats

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return "resampling rows with replacement, as one multinomial over the distinct rows"

    @property
    def sampling(self) -> SamplingDesign:
        return self.repeats.design

    @property
    def weighted_rows(self) -> Bools:
        return self.repeats.is_first


@dataclass(frozen=True)
class Multinomial(OfRepeats):
    row_copies: Floats | None = None
    """How many true rows each stands for. A draw is of one true row, and so is worth a share of a row
    here.
    """

    excludes = frozenset({Capability.CHECK_LOSS, Capability.CENSORING, Capability.WHOLE_GROUPS})
    """In these models, tied rows are not one row with their weight."""

    def tiles(self, streams: Words) -> Iterator[Floats]:
        counts, rare = self.repeats.counts, self._rare
        common, owed = np.empty((len(streams), len(counts) - rare)), np.empty(len(streams), np.int64)
        draw_repeated(streams, self._true_counts[rare:], int(self._true_counts.sum()), common, owed)
        if self.row_copies is not None:
            common *= counts[rare:] / self._true_counts[rare:]
        for start in range(0, len(counts), TILE):
            stop = min(start + TILE, len(counts))
            tile = aligned(len(streams), max(min(stop, rare) - start, 0))
            if start < rare:
                # The rare rows are taken for the rest of a stratum, which is still owed some draws.
                draw_counts(streams, owed, np.array([-1, rare]), np.array([rare]), start, tile)
            if stop > rare:
                (tile,) = tiles_of(np.hstack([tile, common[:, max(start - rare, 0) : stop - rare]]))
            yield tile

    @cached
    def _true_counts(self) -> Ints:
        return np.round(np.bincount(self.repeats.units, self.row_copies)).astype(np.int64)

    @cached
    def _rare(self) -> int:
        return int(np.count_nonzero(self.repeats.counts == 1))


@dataclass(frozen=True)
class SummedDeletions(OfRepeats):
    """The jackknife's weights, summed over each unit's copies."""

    deletions: Deletions

    @property
    def is_whole(self) -> bool:
        return False

    def tiles(self, streams: Words) -> Iterator[Floats]:
        left = self.repeats.counts - self._left_out[streams[:, 0].astype(np.int64)].toarray()
        return tiles_of(left * (len(self.repeats.units) / left.sum(axis=1, keepdims=True)))

    @cached
    def _left_out(self) -> "csr_array":
        return adding(self.deletions.groups[0]) @ adding(self.repeats.units).T


@dataclass(frozen=True)
class SomeRepeats(OfRepeats):
    """The draws for all of a job's units, as seen by a fit that may have only some."""

    whole: OfRepeats
    places: Ints

    def tiles(self, streams: Words) -> Iterator[Floats]:
        if len(self.places) == self.whole.sampling.count:
            return self.whole.tiles(streams)
        return WeightsWithin(self.fit, self.whole, self.places).tiles(streams)


@dataclass(frozen=True)
class PerCopy(Weights):
    """The same, for a fit with one row for each unit, whose weight already counts its copies."""

    whole: OfRepeats

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return OfRepeats.describe(spec)

    @property
    def is_by_row(self) -> bool:
        return False

    def tiles(self, streams: Words) -> Iterator[Floats]:
        for start, tile in zip(range(0, self.sampling.count, TILE), self.whole.tiles(streams), strict=True):
            if (counts := self.whole.repeats.counts[start : start + TILE])[-1] > 1:
                tile[:] /= counts
            yield tile


SCHEME = Multinomial
