"""What every scheme offers. It draws either new weights for the units, or new errors for the fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, Protocol, Self, cast, get_args

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.spec import SchemeName, Spec
from bootfit.stats.capabilities import Capabilities, Capability
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.variance import Variance

Tiles = Callable[[], Iterator[Floats]]
"""Gives a block's weights for one more pass over the units."""
_HELD_WEIGHTS = 2**22


class Fitted(Protocol):
    """What a scheme may know of a fit."""

    @property
    def sampling(self) -> SamplingDesign: ...
    @property
    def q(self) -> Floats: ...
    @property
    def residuals(self) -> Floats: ...
    @property
    def leverage(self) -> Floats: ...
    @property
    def df_residual(self) -> int: ...
    @property
    def informative_units(self) -> int: ...


@dataclass(frozen=True)
class Scheme(ABC):
    fit: Fitted

    fields: ClassVar[tuple[str, ...]] = ()
    """The spec's fields that it takes, of those that not every scheme does."""
    needs: ClassVar[Capabilities] = frozenset()
    excludes: ClassVar[Capabilities] = frozenset()
    offers: ClassVar[Capabilities] = frozenset({Capability.INDEPENDENT_UNITS, Capability.SHARED_DRAWS})

    @classmethod
    def of(cls, fit: Fitted, spec: Spec) -> Self:
        """With the options that the spec gives, or that the fit suggests."""
        return cls(fit)

    @classmethod
    @abstractmethod
    def describe(cls, spec: Spec) -> str:
        """Completes "We drew the replicates by"."""

    @classmethod
    def is_for_series(cls) -> bool:
        return Capability.INDEPENDENT_UNITS not in cls.offers

    @property
    def chosen(self) -> dict[str, object]:
        """Its options, as fields of the spec."""
        return {}

    @property
    def sampling(self) -> SamplingDesign:
        return self.fit.sampling

    @property
    def members(self) -> Floats | None:
        """If its units are buckets: how many of the sample's rows or clusters each holds."""
        return None

    @property
    def pools_rows(self) -> bool:
        """Whether the fit's clusters are only buckets of independent rows."""
        return False

    def streams(self, first: int, seeded: Words) -> Words:
        """What it is given for the replicates from `first` on, in place of their `seeded` streams."""
        return seeded


class Weights(Scheme):
    """A replicate is the same rows under new weights."""

    @abstractmethod
    def tiles(self, streams: Words) -> Iterator[Floats]:
        """The weights, streams by units, for each tile of units in turn. Advances the streams."""

    def passes(self, streams: Words, several: bool) -> Tiles:
        """Weights that are wanted for `several` are held if they are few, and otherwise drawn anew."""
        if several and len(streams) * self.sampling.count <= _HELD_WEIGHTS:
            return list(self.tiles(streams.copy())).__iter__
        return lambda: self.tiles(streams.copy())

    @property
    def is_whole(self) -> bool:
        """Whether the weights count copies."""
        return True

    @property
    def is_by_row(self) -> bool:
        """Whether each row's weight is drawn apart from its neighbours'."""
        return not (self.is_for_series() or self.sampling.clustered)

    @property
    def weighted_rows(self) -> Bools | None:
        """The rows that take their unit's weight, if not all do."""
        return None

    @property
    def weight_variance(self) -> float:
        """That of one unit's weight, without strata."""
        return 1.0

    def shrinkage(self, variance: Variance) -> float:
        """What the replicates' deviations must be multiplied by to have that variance, if they lack it."""
        return 1.0

    def scales(self, means: Floats) -> Floats:
        """What each replicate's weights are multiplied by, given their mean over the rows."""
        return np.ones(len(means))

    def row_weights(self, streams: Words) -> Floats:
        weights = self.sampling.spread(np.hstack(list(self.tiles(streams.copy()))))
        return weights if self.weighted_rows is None else weights * self.weighted_rows

    def copies(self, streams: Words) -> Iterator[Ints]:
        """Each stream's units, as often as they are drawn. It is for weights that are whole."""
        units = np.arange(self.sampling.count)
        for counts in np.hstack(list(self.tiles(streams.copy()))):
            yield np.repeat(units, counts.astype(np.int64))

    def resample(self, stream: Words) -> tuple[Ints, Floats]:
        """The rows that one stream draws, and their weights."""
        weights = self.row_weights(stream)[0]
        rows = np.flatnonzero(weights)
        return rows, weights[rows] * self.scales(weights.mean(keepdims=True))


class Errors(Scheme):
    """A replicate keeps X, and adds new errors to the fitted values."""

    needs = frozenset({Capability.ADDITIVE_ERRORS})

    @abstractmethod
    def multipliers(self, streams: Words) -> Floats:
        """Streams by units: what each unit's `base` is multiplied by. Advances the streams."""

    @property
    def base(self) -> Floats:
        return np.ones(len(self.fit.residuals))

    def errors(self, streams: Words) -> Floats:
        """Streams by rows. Advances the streams."""
        return self.sampling.spread(self.multipliers(streams)) * self.base


class IndependentErrors(Errors):
    """Each unit's multiplier is a draw of its own, so they can be used a tile at a time, while in cache."""

    offers = frozenset({Capability.INDEPENDENT_UNITS, Capability.WHOLE_COPIES})

    @abstractmethod
    def next_multipliers(self, streams: Words, count: int) -> Floats: ...

    def multipliers(self, streams: Words) -> Floats:
        return self.next_multipliers(streams, self.fit.sampling.count)


def tiles_of(weights: Floats) -> Iterator[Floats]:
    """Copies of weights that are known whole."""
    for start in range(0, weights.shape[1], TILE):
        tile = aligned(len(weights), min(TILE, weights.shape[1] - start))
        tile[:] = weights[:, start : start + TILE]
        yield tile


def describe_units(spec: Spec) -> str:
    if spec.is_two_way:
        return f"whole clusters of {' and, independently, of '.join(spec.clusters)} (Owen 2007)"
    return f"whole clusters of {spec.cluster}" if spec.cluster else "rows"


def describe_strata(spec: Spec) -> str:
    return f" within strata of {spec.strata}" if spec.strata else ""


def describe_order(spec: Spec) -> str:
    return f"in order of {spec.order_by}" if spec.order_by else "in the file's order"


SCHEMES: tuple[SchemeName, ...] = get_args(SchemeName)


def scheme_named(name: SchemeName) -> type[Scheme]:
    """A scheme's name in the spec is also the name of its file."""
    return cast(type[Scheme], import_module(f"bootfit.stats.resampling.{name}").SCHEME)
