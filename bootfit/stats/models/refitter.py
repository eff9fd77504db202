"""What refits a model on a scheme's resamples, a block of replicates at a time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.products import Products
from bootfit.stats.models.regression import Regression, Targets
from bootfit.stats.models.sample import Drawn
from bootfit.stats.resampling.scheme import Scheme, Weights
from bootfit.stats.resampling.work import blocks


@dataclass(frozen=True)
class Refits:
    values: Floats
    """These are replicates by targets, with NaN where a resample does not identify one."""
    shifts: Floats
    """These are in Q's coordinates. They are finite, and fit the resample, even where a target is lost."""
    covariances: Floats | None = None
    """A studentized replicate estimates its covariance, in Q's coordinates."""
    extras: Floats | None = None
    finite_extras: Floats | None = None
    """These go with the `shifts`."""
    unconverged: Bools | None = None
    """These replicates have no values. It is None for a fit that does not iterate."""

    def fitting(self, fit: Regression) -> tuple[Floats, Floats]:
        """Give finite coefficients that fit each resample, and a 1 for each that it does not identify."""
        values = self.values[:, : len(fit.coefficients)]
        lost = np.zeros(values.shape)
        lost[:, fit.kept] = np.isnan(values[:, fit.kept])
        return np.where(np.isfinite(values), values, fit.coefficients + self.shifts @ fit.transform.T), lost


@dataclass(frozen=True)
class Refitter(ABC):
    fit: Regression
    scheme: Scheme

    @property
    def block(self) -> int:
        """This many replicates are computed together. Few units take more, to spread a call's cost."""
        return 64 if self.fit.rank > 16 else 64 * min(8, max(1, TILE // self.fit.sampling.count))

    @property
    @abstractmethod
    def cost(self) -> float:
        """A replicate takes about this many nanoseconds, by a rule on the design alone."""

    @property
    def studentizing_cost(self) -> float:
        rank, sampling = self.fit.rank, self.fit.sampling
        return rank**3 / 2 + sampling.count * (10 + rank**2 / 4 if sampling.clustered else 3 + rank**2 / 20)

    @property
    def serial_covariance(self) -> Floats | None:
        """Estimate the fit's covariance as a studentized replicate does, unless that is by the sandwich."""
        return None

    @abstractmethod
    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        """Compute one replicate from every stream."""

    @abstractmethod
    def draw(self, stream: Words) -> Drawn:
        """Draw the resample of one stream."""

    @abstractmethod
    def cross_products(self, streams: Words) -> Floats:
        """Give the resamples' weighted cross products of Q's columns, the errors about the fit, and 1."""

    def dithered(self) -> "Refitter":
        """Give the refitter of the fit with any ties in its response spread out. That has the same Q."""
        return self

    def replicates(self, key: Words, draws: range, targets: Targets) -> Floats:
        pieces = blocks(key, draws, self.block)
        return np.vstack([self.refit(streams, targets).values[wanted] for _, streams, wanted in pieces])


@dataclass(frozen=True)
class WeightedRefitter(Refitter):
    """Its scheme draws weights, so no resample is ever gathered."""

    scheme: Weights

    def draw(self, stream: Words) -> Drawn:
        rows, weights = self.scheme.resample(stream)
        return Drawn(rows, weights, self.fit.sample.y[rows])

    def cross_products(self, streams: Words) -> Floats:
        return self._all_products.matrices(self.scheme.tiles(streams.copy()), len(streams))

    @cached
    def _all_products(self) -> Products:
        return Products.of(np.vstack([self.fit.columns, self.fit.root_weights]), self.fit.sampling)
