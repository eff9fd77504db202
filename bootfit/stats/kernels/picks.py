"""Draws other than multinomial counts. They fill a row a replicate, and advance its stream."""

import math

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel, multiply_high, subroutine
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.elementary import log
from bootfit.stats.kernels.streams import State, Words, load, next_uniform, next_word, save, u64


@subroutine
def _next_fair(state: State, outcomes: np.uint64) -> tuple[np.uint64, State]:
    """Draw a word that maps onto `outcomes` values with no bias (Lemire, 2019)."""
    while True:
        word, state = next_word(state)
        if word * outcomes >= outcomes or word * outcomes >= (u64(0) - outcomes) % outcomes:
            return word, state


@subroutine
def _next_below(state: State, bound: int) -> tuple[int, State]:
    word, state = _next_fair(state, u64(bound))
    return int(np.int64(multiply_high(word, u64(bound)))), state


@kernel
def draw_from(states: Words, pool: Floats, out: Floats) -> None:
    """Draw uniformly from `pool`, with replacement, taking as many picks from a word as it holds.

    A tile starts on a new word, so drawing a tile at a time gives the same picks.
    """
    size, outcomes, per_word = u64(len(pool)), u64(len(pool)), 1
    while per_word < 20 and outcomes <= u64(2**58) // size:
        outcomes, per_word = outcomes * size, per_word + 1
    words = np.empty(TILE, u64)
    for replicate in range(len(out)):
        state, row = load(states, replicate), out[replicate]
        for start in range(0, len(row), TILE):
            state = _fill(state, pool, outcomes, per_word, words, row[start : start + TILE])
        save(states, replicate, state)


@subroutine
def _fill(
    state: State, pool: Floats, outcomes: np.uint64, per_word: int, words: Words, tile: Floats
) -> State:
    """A word gives `per_word` neighbours. Taking one from every word in turn keeps the loops long."""
    size, unfair, count = u64(len(pool)), (u64(0) - outcomes) % outcomes, 0
    while count * per_word < len(tile):
        words[u64(count)], state = next_word(state)
        count += words[u64(count)] * outcomes >= unfair
    for turn in range(per_word):
        for k in range((len(tile) - turn + per_word - 1) // per_word):
            word = words[k]
            tile[u64(k * per_word + turn)], words[k] = pool[multiply_high(word, size)], word * size
    return state


@kernel
def draw_signs(states: Words, out: Floats) -> None:
    for replicate in range(len(out)):
        state = load(states, replicate)
        for start in range(0, out.shape[1], 64):
            word, state = next_word(state)
            signs = out[replicate, start : start + 64]
            for bit in range(len(signs)):
                signs[bit] = 1.0 if (word >> u64(bit)) & u64(1) else -1.0
        save(states, replicate, state)


@kernel
def draw_uniforms(states: Words, out: Floats) -> None:
    for replicate in range(len(out)):
        state, row = load(states, replicate), out[replicate]
        for i in range(len(row)):
            row[i], state = next_uniform(state)
        save(states, replicate, state)


@kernel
def draw_exponentials(states: Words, out: Floats) -> None:
    draw_uniforms(states, out)
    for replicate in range(len(out)):
        row = out[replicate]
        for i in range(len(row)):
            row[i] = -log(row[i])


@kernel
def draw_blocks(
    states: Words, starts: int, length: float, geometric: bool, steps: NDArray[np.int8], order: Ints
) -> None:
    """Draw blocks that begin at one of the first `starts` rows, and wrap round the end.

    A block adds to `steps` where it begins and ends, so a row's count is their running sum.
    Unless `order` is empty, it gets the rows as they are drawn.
    """
    rows, rate = steps.shape[1], math.log1p(-1 / length)
    for replicate in range(len(steps)):
        state, row, left = load(states, replicate), steps[replicate], rows
        while left > 0:
            start, state = _next_below(state, starts)
            size = length
            if geometric:
                uniform, state = next_uniform(state)
                size = 1 + math.log(uniform) / rate
            taken = int(min(size, left))
            wraps = start + taken >= rows
            row[start] += 1
            row[0] += wraps
            row[start + taken - rows * wraps] -= 1
            if len(order):
                for i in range(taken):
                    order[replicate, rows - left + i] = (start + i) % rows
            left -= taken
        save(states, replicate, state)


@kernel
def running_sums(steps: NDArray[np.int8], start: int, carried: Ints, out: Floats) -> None:
    for replicate in range(len(out)):
        total, increments, row = carried[replicate], steps[replicate, start:], out[replicate]
        for i in range(len(row)):
            total += increments[i]
            row[i] = total
        carried[replicate] = total


@kernel
def shuffle(states: Words, ranks: Ints, bounds: Ints, out: Floats) -> None:
    """Permute a row between consecutive `bounds`: at random or, given `ranks`, as the one of that rank."""
    for replicate in range(len(out)):
        state, row = load(states, replicate), out[replicate]
        rank = ranks[replicate] if len(ranks) else 0
        for stratum in range(len(bounds) - 1):
            part = row[bounds[stratum] : bounds[stratum + 1]]
            for i in range(len(part) - 1, 0, -1):
                if len(ranks):
                    rank, j = divmod(rank, i + 1)
                else:
                    j, state = _next_below(state, i + 1)
                part[i], part[j] = part[j], part[i]
        save(states, replicate, state)
