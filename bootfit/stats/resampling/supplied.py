"""The replicate weights that a survey publishes. They are the job's replicates, and its jackknife too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import ReplicateWeights, Spec
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.resampling.variance import UNKNOWN, Variance

_DEPENDENT = 1e-10
"""A set of weights is a combination of the others if less than this share of its sum of squares is left."""


@dataclass(frozen=True)
class Supplied(Weights):
    """It draws nothing. In place of a stream, each replicate is given its number."""

    multipliers: Floats
    """Replicates by rows: each whole weight over the sample's."""
    options: ReplicateWeights

    fields = ("replicate_weights",)
    offers = Weights.offers | {Capability.SUPPLIED_WEIGHTS}

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return "the survey's own replicate weights"

    @property
    def is_whole(self) -> bool:
        return False

    @property
    def is_by_row(self) -> bool:
        return False

    @property
    def numbers(self) -> Words:
        return np.arange(len(self.multipliers), dtype=np.uint64)[:, None]

    def streams(self, first: int, seeded: Words) -> Words:
        """The last block is padded with the first replicates."""
        return self.numbers.take(range(first, first + len(seeded)), axis=0, mode="wrap")

    def tiles(self, streams: Words) -> Iterator[Floats]:
        numbers = streams[:, 0].astype(np.int64)
        for start in range(0, self.sampling.count, TILE):
            tile = aligned(len(streams), min(TILE, self.sampling.count - start))
            tile[:] = self.multipliers[numbers, start : start + TILE]
            yield tile

    @cached
    def not_negative(self) -> "Supplied":
        return (
            replace(self, multipliers=np.maximum(self.multipliers, 0)) if self.multipliers.min() < 0 else self
        )

    @property
    def scale(self) -> float:
        """What the sum of squared deviations from the estimate is multiplied by, to give a variance."""
        count, options = len(self.multipliers), self.options
        by_type = {
            "bootstrap": 1 / (count - 1),
            "jk1": (count - 1) / count,
            "brr": 1 / count,
            "fay": 1 / count / (1 - (options.rho or 0)) ** 2,
            "sdr": 4 / count,
        }
        return options.scale or by_type[options.type or ""]

    @property
    def is_a_jackknife(self) -> bool:
        """Whether each replicate alone stands for a part of the sample, so that none can be spared."""
        return self.options.type == "jk1" or self.scale >= 0.5

    @cached
    def df(self) -> float:
        if self.options.df:
            return self.options.df
        products = self.multipliers @ self.multipliers.T
        rank = (np.linalg.eigvalsh(products) > _DEPENDENT * products.diagonal().mean()).sum()
        return float(max(rank - 1, 1))

    def variance(self, changes: Floats) -> Variance:
        """The replicates that give no value are taken to be like the others."""
        known = np.isfinite(changes)
        if known.mean() < (1 if self.is_a_jackknife else 0.5):
            return UNKNOWN
        factor = np.sqrt(self.scale / known.mean())
        found = Variance.of(
            lambda values: np.where(np.isfinite(values), values, 0) * factor, changes, self.df
        )
        return replace(found, observed_df=self.df, skewness=0.0)


SCHEME = Supplied
