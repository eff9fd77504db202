"""How to compute one batch of a stage's draws, and its estimated cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays
from bootfit.stats.kernels.streams import Words, open_streams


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

    def run(self, draws: range) -> Arrays:
        done = [
            (self.compute(first, streams), part)
            for first, streams, part in blocks(self.key, draws, self.block)
        ]
        return {name: np.concatenate([arrays[name][part] for arrays, part in done]) for name in done[0][0]}


def blocks(key: Words, draws: range, size: int) -> Iterator[tuple[int, Words, slice]]:
    """Whole blocks that cover `draws`: each one's first number, its streams, and the part that is wanted.

    A product's last bits depend on its shape, so blocks are aligned on the replicate's number and padded.
    """
    for start in range(draws.start - draws.start % size, draws.stop, size):
        wanted = slice(max(draws.start - start, 0), draws.stop - start)
        yield start, open_streams(key, start, start + size), wanted


def one_a_replicate(replicates: int) -> int:
    return replicates
