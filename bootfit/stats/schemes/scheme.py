"""What every scheme offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.fit import Fit, Targets
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words, open_streams
from bootfit.stats.robust import robust_covariance
from bootfit.stats.sample import Drawn


@dataclass(frozen=True)
class Refits:
    values: Floats
    """Replicates by targets, with NaN where a resample does not identify one."""
    covariances: Floats | None = None
    """Each replicate's own estimate of its covariance, in Q's coordinates."""


class Scheme(ABC):
    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    @property
    def block(self) -> int:
        """How many replicates are computed together. Few units take more, to spread a call's cost."""
        return 64 if self.fit.rank > 16 else 64 * min(8, max(1, TILE // self.fit.units.count))

    @property
    @abstractmethod
    def cost(self) -> float:
        """About the nanoseconds that a replicate takes, by a rule on the design alone."""

    @property
    def studentizing_cost(self) -> float:
        return self.fit.rank**3 / 2 + self.fit.units.count * (
            3 + self.fit.rank**2 / 20 if self.fit.units.bounds is None else 10 + self.fit.rank**2 / 4
        )

    @cached
    def covariance(self) -> Floats:
        """The fit's covariance, estimated as a studentized replicate estimates its own."""
        return robust_covariance(self.fit)

    @abstractmethod
    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        """A replicate for each stream."""

    @abstractmethod
    def draw(self, stream: Words) -> Drawn:
        """The resample that one stream gives."""

    @abstractmethod
    def cross_products(self, streams: Words) -> Floats:
        """Each resample's weighted cross products of Q's columns, the errors about the fit, and the
        constant.
        """

    def replicates(self, key: Words, draws: range, targets: Targets) -> Floats:
        pieces = blocks(key, draws, self.block)
        return np.vstack([self.refit(streams, targets).values[wanted] for _, streams, wanted in pieces])


def blocks(key: Words, draws: range, size: int) -> Iterator[tuple[int, Words, slice]]:
    """Whole blocks that cover `draws`: each one's first number, its streams, and the part that is wanted.

    A product's last bits depend on its shape, so blocks are aligned on the replicate's number and padded.
    """
    for start in range(draws.start - draws.start % size, draws.stop, size):
        wanted = slice(max(draws.start - start, 0), draws.stop - start)
        yield start, open_streams(key, start, start + size), wanted
