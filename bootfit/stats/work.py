"""A stage as the statistics see it: how to compute a block of its draws, and what a draw costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays
from bootfit.stats.kernels.streams import Words
from bootfit.stats.schemes.scheme import blocks
from bootfit.stats.stages import Stage

_CHUNK_NANOSECONDS = 1e8
_CHUNK_CELLS = 2**19


@dataclass(frozen=True)
class Work:
    name: str
    key: Words
    compute: Callable[[int, Words], Arrays]
    """From a block's first number and its streams, to arrays with a row for each stream."""
    count: Callable[[int], int]
    """Its draws, in a job of that many replicates."""
    block: int
    cost: float
    """About the nanoseconds that a draw takes, by a rule on the design alone."""
    width: int
    """The numbers that a draw keeps."""

    def stage(self, done: int, replicates: int) -> Stage:
        """The draws that take a job from `done` replicates to `replicates`."""
        whole = int(min(_CHUNK_NANOSECONDS / self.cost, _CHUNK_CELLS / self.width) // self.block)
        return Stage(
            self.name, self.count(done) if done else 0, self.count(replicates), max(1, whole) * self.block
        )

    def run(self, draws: range) -> Arrays:
        done = [
            (self.compute(first, streams), part)
            for first, streams, part in blocks(self.key, draws, self.block)
        ]
        return {name: np.concatenate([arrays[name][part] for arrays, part in done]) for name in done[0][0]}
