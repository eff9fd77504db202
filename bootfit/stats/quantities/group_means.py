"""A quantity that is a function of some groups' means, whichever models or statistics it was written in.

A difference or a ratio of means may be a coefficient, an effect or a statistic. Working on the means
themselves gives it one range, one null value and one scale.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.ranges import UNBOUNDED, Range
from bootfit.stats.cached import cached
from bootfit.stats.models.links import IDENTITY, Link
from bootfit.stats.statistics.statistic import Input
from bootfit.stats.variance.geometry import Geometry

_NUDGE, _STRAIGHT, _ROUNDING = 0.01, 1e-7, 1e-9


@dataclass(frozen=True)
class Members:
    """The groups of one fit that a quantity uses."""

    geometry: Geometry
    means: Floats
    pulls: Floats
    """Inputs by groups: the derivatives in the means."""
    loadings: Floats
    """Those of each mean, in Q's coordinates."""
    weights: Floats
    range: Range
    scale: Link

    def moves(self, means: Floats, linked: Sequence[bool]) -> Floats:
        """Each input's change, for each row of `means`."""
        link, moves = self.geometry.fit.link, (means - self.means) @ self.pulls.T
        if link is IDENTITY or not any(linked):
            return moves
        start = link.predictor(self.means)
        return np.where(linked, (link.predictor(means) - start) * link.slope(start) @ self.pulls.T, moves)


@dataclass(frozen=True)
class OfGroupMeans:
    evaluate: Callable[[Floats], Floats]
    inputs: Sequence[Input]
    gradient: Floats
    members: Sequence[Members]

    @classmethod
    def of(
        cls, evaluate: Callable[[Floats], Floats], inputs: Sequence[Input], gradient: Floats
    ) -> Self | None:
        vectors, members = [source.influence().vectors for source in inputs], []
        for geometry in dict.fromkeys(geometry for found in vectors for geometry in found):
            if not (groups := geometry.groups):
                return None
            pulls = np.array(
                [groups.pulls(found.get(geometry, np.zeros(geometry.fit.rank))) for found in vectors]
            )
            used = pulls.any(axis=0)
            loadings = groups.directions[used] * groups.lengths[used, None]
            means, weights = groups.means[used], groups.weights[used]
            members.append(
                Members(geometry, means, pulls[:, used], loadings, weights, groups.range, groups.scale)
            )
        return cls(evaluate, inputs, gradient, members)

    def at(self, means: Sequence[Floats]) -> Floats:
        """Its value for each row of the members' `means`."""
        linked = [source.statistic.linked for source in self.inputs]
        moves = sum(member.moves(values, linked) for member, values in zip(self.members, means, strict=True))
        return self.evaluate(np.transpose([source.estimate for source in self.inputs] + np.asarray(moves)))

    @property
    def slopes(self) -> list[Floats]:
        """Its derivatives in each member's means."""
        return [self.gradient @ member.pulls for member in self.members]

    @cached
    def is_linear(self) -> bool:
        """In the means. Each is moved by another share of itself, so that no curve can hide."""
        shares = (
            _NUDGE / (1 + place + np.arange(len(member.means)) / np.pi)
            for place, member in enumerate(self.members)
        )
        moves = [share * _room(member) for share, member in zip(shares, self.members, strict=True)]
        steps = np.array([[-1.0], [0.0], [1.0]])
        low, middle, high = self.at(
            [member.means + steps * move for member, move in zip(self.members, moves, strict=True)]
        )
        size = sum(np.abs(slope) @ np.abs(move) for slope, move in zip(self.slopes, moves, strict=True))
        return bool(abs(low + high - 2 * middle) <= _STRAIGHT * size)

    @property
    def range(self) -> Range:
        """That of a weighted sum of the means. Any other function's is not worked out."""
        if not self.is_linear:
            return UNBOUNDED
        estimate = self.at([member.means[None] for member in self.members])[0]
        ends = np.full(2, estimate)
        for member, slopes in zip(self.members, self.slopes, strict=True):
            used = np.abs(slopes) > _ROUNDING * np.abs(slopes).max(initial=0)
            ends += np.sort(slopes[used, None] * (np.array(member.range) - member.means[used, None])).sum(
                axis=0
            )
        rounding = 1e-6 * np.maximum(np.abs(ends - estimate), _ROUNDING)
        low, high = np.where(np.abs(ends - np.round(np.nan_to_num(ends))) < rounding, np.round(ends), ends)
        return float(low) + 0.0, float(high)

    def null(self) -> float | None:
        """Its value if the means are all equal, provided that it does not matter what they then are."""
        means = np.concatenate([member.means for member in self.members])
        levels = means.mean() * np.array([[1.0], [0.5]])
        first, second = self.at([levels * np.ones(len(member.means)) for member in self.members])
        return round(float(first), 9) + 0.0 if len(means) > 1 and abs(first - second) < _ROUNDING else None


def _room(member: Members) -> Floats:
    """How far each mean can move either way, on a scale that suits it."""
    room = np.minimum(np.abs(member.means), member.range[1] - member.means)
    return np.where(room > 0, room, np.std(member.geometry.fit.residuals) or 1.0)
