"""What refits a model on a scheme's resamples, a block of replicates at a time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Fit, Targets
from bootfit.stats.models.moments import Products, cross_products
from bootfit.stats.models.sample import Drawn
from bootfit.stats.resampling.scheme import Scheme, Weights
from bootfit.stats.resampling.work import blocks


@dataclass(frozen=True)
class Refits:
    values: Floats
    """Replicates by targets, with NaN where a resample does not identify one."""
    shifts: Floats
    """Of Q's coordinates. They are finite, and fit the resample's own rows, even where a target is lost."""
    covariances: Floats | None = None
    """Each replicate's own estimate of its covariance, in Q's coordinates."""


@dataclass(frozen=True)
class Refitter(ABC):
    fit: Fit
    scheme: Scheme

    @property
    def block(self) -> int:
        """How many replicates are computed together. Few units take more, to spread a call's cost."""
        return 64 if self.fit.rank > 16 else 64 * min(8, max(1, TILE // self.fit.sampling.count))

    @property
    @abstractmethod
    def cost(self) -> float:
        """About the nanoseconds that a replicate takes, by a rule on the design alone."""

    @property
    def studentizing_cost(self) -> float:
        rank, sampling = self.fit.rank, self.fit.sampling
        return rank**3 / 2 + sampling.count * (10 + rank**2 / 4 if sampling.clustered else 3 + rank**2 / 20)

    @property
    def serial_covariance(self) -> Floats | None:
        """The fit's covariance as a studentized replicate estimates its own, unless that is the sandwich."""
        return None

    @abstractmethod
    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        """A replicate for each stream."""

    @abstractmethod
    def draw(self, stream: Words) -> Drawn:
        """The resample that one stream gives."""

    @abstractmethod
    def cross_products(self, streams: Words) -> Floats:
        """Each resample's weighted cross products of Q's columns, the errors about the fit, and 1."""

    def replicates(self, key: Words, draws: range, targets: Targets) -> Floats:
        pieces = blocks(key, draws, self.block)
        return np.vstack([self.refit(streams, targets).values[wanted] for _, streams, wanted in pieces])


@dataclass(frozen=True)
class WeightedRefitter(Refitter):
    """For a scheme that draws weights. No resample is ever gathered."""

    scheme: Weights

    def draw(self, stream: Words) -> Drawn:
        rows, weights = self.scheme.resample(stream)
        return Drawn(rows, weights, self.fit.sample.y[rows])

    def cross_products(self, streams: Words) -> Floats:
        return cross_products(self._all_products, self.scheme.tiles(streams.copy()), len(streams))

    @cached
    def _all_products(self) -> Products:
        columns = self.fit.sampling.in_order(np.vstack([self.fit.columns, self.fit.root_weights]))
        pairs = np.column_stack(np.tril_indices(len(columns)))
        return Products(columns, pairs, self.fit.sampling)
