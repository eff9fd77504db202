"""A stage as the statistics see it: how to compute a block of its draws, and what a draw costs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays
from bootfit.stats.kernels.streams import Words
from bootfit.stats.schemes.scheme import blocks
from bootfit.stats.stages import Stage

_SHORTEST_CHUNK, _LONGEST_CHUNK = 1.2e7, 1e8
"""In nanoseconds. A short stage is cut into quarters, so that it too can use several cores."""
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
        start, stop = self.count(done) if done else 0, self.count(replicates)
        nanoseconds = min(max((stop - start) * self.cost / 4, _SHORTEST_CHUNK), _LONGEST_CHUNK)
        whole = math.ceil(min(nanoseconds / self.cost, _CHUNK_CELLS / self.width) / self.block)
        return Stage(self.name, start, stop, whole * self.block)

    def run(self, draws: range) -> Arrays:
        done = [
            (self.compute(first, streams), part)
            for first, streams, part in blocks(self.key, draws, self.block)
        ]
        return {name: np.concatenate([arrays[name][part] for arrays, part in done]) for name in done[0][0]}
