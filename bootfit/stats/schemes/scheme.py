"""What every scheme offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.fit import Fit, Targets
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.streams import Words, open_streams
from bootfit.stats.sample import Drawn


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

    @abstractmethod
    def refit(self, streams: Words, targets: Targets) -> Floats:
        """The targets' values, a row for each stream, with NaN where the resample does not identify one."""

    @abstractmethod
    def draw(self, stream: Words) -> Drawn:
        """The resample that one stream gives."""

    def blocks(self, key: Words, draws: range) -> Iterator[tuple[Words, slice]]:
        """Whole blocks of streams that cover `draws`, each with the part of it that is wanted.

        A product's last bits depend on its shape, so blocks are aligned on the replicate's number and padded.
        """
        block = self.block
        for start in range(draws.start - draws.start % block, draws.stop, block):
            wanted = slice(max(draws.start - start, 0), draws.stop - start)
            yield open_streams(key, start, start + block), wanted

    def replicates(self, key: Words, draws: range, targets: Targets) -> Floats:
        return np.vstack(
            [self.refit(streams, targets)[wanted] for streams, wanted in self.blocks(key, draws)]
        )
