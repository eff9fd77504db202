"""Everything that a job estimates is a function of the rows' weights.

A replicate is that function at drawn weights, and the jackknife is the same function with a unit's weight at
0. Closed forms make the jackknife faster or sharper, and are never required.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.formula.ranges import UNBOUNDED, Range
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Extra
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.resampling.variance import Variance
from bootfit.stats.variance.geometry import Geometry, Vectors, changes_of

Computed = TypeVar("Computed")
_BLOCK_CELLS = 2**18
SUPPLIED_BLOCK = 16
"""A survey has few replicates, so a larger block would be mostly padding."""
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Block:
    """Some consecutive resamples, with what has been computed on them so far."""

    resampling: SharedResampling
    streams: Words
    results: dict[Any, Any] = field(default_factory=dict)

    @property
    def scheme(self) -> Weights:
        assert isinstance(self.resampling.scheme, Weights)
        return self.resampling.scheme

    @property
    def unit_weights(self) -> Floats:
        return self.once(_unit_weights)

    def weights(self, rows: Ints) -> Floats:
        """Replicates by those of the job's rows. It is a new array."""
        units = self.scheme.sampling.of_rows[rows]
        if len(units) == self.scheme.sampling.count and (np.diff(units) == 1).all():
            return self.unit_weights.copy()
        weights, weighted = self.unit_weights.take(units, axis=1), self.scheme.weighted_rows
        return weights if weighted is None else weights * weighted[rows]

    def under(self, resampling: SharedResampling) -> "Block":
        """The same streams, for a statistic that draws its own units from them."""
        if resampling is self.resampling:
            return self
        return cast(Block, self.results.setdefault(resampling, Block(resampling, self.streams)))

    def once(self, compute: Callable[["Block"], Computed]) -> Computed:
        if compute not in self.results:
            self.results[compute] = compute(self)
        return cast(Computed, self.results[compute])


def _unit_weights(block: Block) -> Floats:
    scheme = block.scheme
    weights = np.empty((len(block.streams), scheme.sampling.count))
    for number, tile in enumerate(scheme.tiles(block.streams.copy())):
        weights[:, number * TILE : (number + 1) * TILE] = tile
    if not scheme.is_whole:
        sizes = np.ones(len(weights.T)) if scheme.sampling.bounds is None else np.diff(scheme.sampling.bounds)
        weights *= scheme.scales(weights @ sizes / sizes.sum())[:, None]
    return weights


def block_for(cells: int) -> int:
    """How many replicates that each hold so many numbers may be computed together: a power of 2."""
    return 1 << max(_BLOCK_CELLS // cells, 1).bit_length() - 1


@dataclass(frozen=True)
class Influence:
    """How a number moves, to first order, as each unit is left out."""

    vectors: Vectors = field(default_factory=dict)
    """Through the residuals of some regressions."""
    rest: Floats | float = 0.0
    """And in any other way."""

    @classmethod
    def of_sum(cls, slopes: Floats, influences: Sequence["Influence"]) -> "Influence":
        vectors: dict[Geometry, Floats] = {}
        for slope, influence in zip(slopes, influences, strict=True):
            for geometry, vector in influence.vectors.items():
                vectors[geometry] = vectors.get(geometry, 0.0) + slope * vector
        rest = sum(slope * influence.rest for slope, influence in zip(slopes, influences, strict=True))
        return cls({geometry: vector for geometry, vector in vectors.items() if vector.any()}, rest)

    def changes(self) -> Floats:
        return np.asarray(changes_of(self.vectors) + self.rest)


class Statistic(ABC):
    """One or more numbers. A subclass need only give their estimates and their replicates."""

    resampling: SharedResampling
    estimates: Sequence[float]

    smooth = True
    """A quantile is not. The jackknife then shows the shape of its noise, but not the size."""
    has_closed_form = False
    """Whether `left_out` is known. If not, the statistic is computed again without each group of units."""
    of_model = False
    """Whether a model's classical covariance applies to it."""
    linked = False
    """Whether it is linear in a model's linear predictor, and not in the rows' means."""
    is_tied = False
    """Whether ties in a response make it move in steps."""
    is_opaque = False
    """Whether nothing is known of it but its values, not even whether it is smooth."""
    has_noisy_jackknife = False
    """Whether random numbers, or the strata's means, add to its changes as units are left out."""
    infinite_when = ""
    """When it is infinite, if such replicates count. In the data it then has no value."""
    cases = 0.0
    """For a share of some cases, such as an AUC, how many independent ones there are."""
    largest_block = 2**30
    """The most replicates that it can compute together."""
    kin: Sequence["Statistic"] = ()
    """Those that share its costly steps, and so have their jackknife found along with its own."""

    @property
    def cost(self) -> float:
        """About the nanoseconds that a replicate takes, beyond those of the statistics that it reads."""
        return 0.0

    @abstractmethod
    def replicates(self, block: Block) -> Floats:
        """Replicates by its numbers, with NaN where a resample does not give one."""

    def influence(self, index: int) -> Influence:
        return Influence()

    def left_out(self, index: int) -> Floats:
        """The change as each unit is left out."""
        return self.influence(index).changes()

    def rests_on_one(self, index: int) -> bool:
        """Whether one unit gives it, in some way that its influence does not show."""
        return False

    def extra(self, index: int) -> Extra:
        """What a model's likelihood says of it, if it is a parameter other than a coefficient."""
        return Extra()

    def placebo(self, index: int) -> Variance | None:
        """If very few units give it: the variance that the same contrast has among the other units."""
        return None

    @property
    def counts_groups_twice(self) -> bool:
        """Whether it is of a model with small groups, which `left_out` splits."""
        return self.of_model and self.resampling.in_groups is not None

    def without_groups(self, index: int) -> Floats:
        """The change as each of the jackknife's groups of units is left out."""
        if self.has_closed_form and not (self.resampling.supplied or self.counts_groups_twice):
            return self.resampling.deletions.grouped(self.left_out(index))
        return np.asarray(self._without_groups[:, index] - self.estimates[index])

    @cached
    def _without_groups(self) -> Floats:
        jackknife, numbers = self.resampling.jackknife, self.resampling.groups.numbers
        together = list(dict.fromkeys([self, *self.kin]))
        size = SUPPLIED_BLOCK if self.resampling.supplied else 4 * block_for(len(jackknife.fit.residuals))
        size = min(size, *(statistic.largest_block for statistic in together))
        blocks = (Block(jackknife, numbers[first : first + size]) for first in range(0, len(numbers), size))
        found = [[block.once(statistic.replicates) for statistic in together] for block in blocks]
        for statistic, pieces in zip(together, zip(*found, strict=True), strict=True):
            statistic._without_groups = np.vstack(pieces)
        return self._without_groups


@dataclass(frozen=True)
class Input:
    """One of a statistic's numbers, which a name in an expression stands for."""

    statistic: Statistic
    index: int = 0
    kind: str = ""
    """What it measures. Two of a kind are equal if their groups or treatments make no difference."""
    range: Range = UNBOUNDED

    @property
    def estimate(self) -> float:
        return self.statistic.estimates[self.index]

    def replicates(self, block: Block) -> Floats:
        return block.once(self.statistic.replicates)[:, self.index]

    def influence(self) -> Influence:
        return self.statistic.influence(self.index)

    def left_out(self) -> Floats:
        return self.statistic.left_out(self.index)

    def moved(self, changes: Floats) -> Floats:
        """Its estimate plus `changes`. What is left when all of it is taken away is 0."""
        values = self.estimate + changes
        return np.where(np.abs(values) < _ROUNDING * abs(self.estimate), 0.0, values)


class Function(Statistic):
    """One number that is computed from other statistics' numbers."""

    def __init__(self, compute: Callable[..., Floats], *inputs: Input) -> None:
        self.compute, self.inputs = compute, inputs
        self.resampling = inputs[0].statistic.resampling
        self.estimates = [float(compute(*(np.array([value.estimate]) for value in inputs))[0])]
        self.has_closed_form = all(value.statistic.has_closed_form for value in inputs)
        self.smooth = all(value.statistic.smooth for value in inputs)

    def replicates(self, block: Block) -> Floats:
        return self.compute(*(value.replicates(block) for value in self.inputs))[:, None]

    def influence(self, index: int) -> Influence:
        return Influence(rest=self.left_out(index)) if self.has_closed_form else Influence()

    def left_out(self, index: int) -> Floats:
        return self.compute(*(value.moved(value.left_out()) for value in self.inputs)) - self.estimates[0]

    def rests_on_one(self, index: int) -> bool:
        return any(value.statistic.rests_on_one(value.index) for value in self.inputs)
