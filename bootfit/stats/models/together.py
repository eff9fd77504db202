"""Refit several models on a block of resamples. Responses on one design share its cross products."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from bootfit.arrays import Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.basis.moments import Moments
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.models.refitter import Refits, Refitter


@dataclass(frozen=True, eq=False)
class RefitRequest:
    refitter: Refitter
    rows: Ints | None
    """These are the model's rows among the job's."""
    targets: Targets
    studentized: bool = False


@dataclass(frozen=True)
class RefitGroup:
    members: list[RefitRequest]

    @classmethod
    def all_of(cls, wanted: Iterable[RefitRequest]) -> list[Self]:
        groups: list[Self] = []
        for model in wanted:
            if group := next((group for group in groups if _share_a_design(group.members[0], model)), None):
                group.members.append(model)
            else:
                groups.append(cls([model]))
        return groups

    @property
    def block(self) -> int:
        alone = self.members[0].refitter.block
        return min(alone, self._moments.block) if len(self.members) > 1 else alone

    @property
    def cost(self) -> float:
        studentizing = sum(model.refitter.studentizing_cost for model in self.members if model.studentized)
        return studentizing + (self._moments if len(self.members) > 1 else self.members[0].refitter).cost

    def refit(self, streams: Words) -> Iterator[Refits]:
        first = self.members[0]
        if len(self.members) == 1:
            yield first.refitter.refit(streams, first.targets, first.studentized)
            return
        all_sums = self._moments.sums_by_response(
            self._refitters[0].scheme.tiles(streams.copy()), len(streams)
        )
        for model, refitter, sums in zip(self.members, self._refitters, all_sums, strict=True):
            refits = refitter.solved(sums, streams, model.targets)
            if model.studentized:
                refits = refitter.studentized(refits, refitter.scheme.passes(streams, several=True))
            yield refits

    @property
    def _refitters(self) -> list[Reweighted]:
        return [cast(Reweighted, model.refitter) for model in self.members]

    @cached
    def _moments(self) -> Moments:
        first, *others = (refitter.fit for refitter in self._refitters)
        moments = first.basis.moments(first.columns, first.sampling, [fit.residuals for fit in others])
        allowed = all(refitter.allows_singles for refitter in self._refitters)
        return moments.with_singles() if allowed else moments


def _share_a_design(one: RefitRequest, other: RefitRequest) -> bool:
    for refitter in (one.refitter, other.refitter):
        if not (isinstance(refitter, Reweighted) and isinstance(refitter.equations, Moments)):
            return False
    first, second = _design(one), _design(other)
    return len(first) == len(second) and all(map(np.array_equal, first, second))


def _design(wanted: RefitRequest) -> list[Any]:
    sample = wanted.refitter.fit.sample
    return [wanted.rows, sample.weights, sample.x, *sample.absorbed]
