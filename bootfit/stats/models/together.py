"""Refit several models on a block of resamples. Responses on one design share its cross products."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from bootfit.arrays import Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.models.moments import Moments
from bootfit.stats.models.refitter import Refits, Refitter


@dataclass(frozen=True, eq=False)
class Wanted:
    refitter: Refitter
    rows: Ints | None
    """Among the job's."""
    targets: Targets
    studentized: bool = False


@dataclass(frozen=True)
class RefitGroup:
    members: list[Wanted]

    @classmethod
    def all_of(cls, wanted: Iterable[Wanted]) -> list[Self]:
        groups: list[Self] = []
        for each in wanted:
            if group := next((group for group in groups if _share_a_design(group.members[0], each)), None):
                group.members.append(each)
            else:
                groups.append(cls([each]))
        return groups

    @property
    def block(self) -> int:
        own = self.members[0].refitter.block
        return min(own, self._moments.block) if len(self.members) > 1 else own

    @property
    def cost(self) -> float:
        studentizing = sum(each.refitter.studentizing_cost for each in self.members if each.studentized)
        return studentizing + (self._moments if len(self.members) > 1 else self.members[0].refitter).cost

    def refit(self, streams: Words) -> Iterator[Refits]:
        first = self.members[0]
        if len(self.members) == 1:
            yield first.refitter.refit(streams, first.targets, first.studentized)
            return
        tiles = cast(Reweighted, first.refitter).scheme.tiles(streams.copy())
        for each, sums in zip(self.members, self._moments.sums_by_response(tiles, len(streams)), strict=True):
            refitter = cast(Reweighted, each.refitter)
            refits = refitter.solved(sums, streams, each.targets)
            yield (
                refitter.studentized(refits, refitter.scheme.passes(streams, several=True))
                if each.studentized
                else refits
            )

    @cached
    def _moments(self) -> Moments:
        first, *others = (each.refitter.fit for each in self.members)
        moments = Moments.of(first, others=[each.residuals for each in others])
        allowed = all(cast(Reweighted, each.refitter).allows_singles for each in self.members)
        return moments.with_singles() if allowed else moments


def _share_a_design(one: Wanted, other: Wanted) -> bool:
    if not all(
        isinstance(each.refitter, Reweighted) and isinstance(each.refitter.moments, Moments)
        for each in (one, other)
    ):
        return False
    first, second = _design(one), _design(other)
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _design(wanted: Wanted) -> list[Any]:
    sample = wanted.refitter.fit.sample
    return [wanted.rows, sample.weights, sample.x, *sample.absorbed]
