"""Exact multinomial counts, a tile of units at a time.

A binomial decides how many of a stratum's remaining draws fall in the tile; those are then placed uniformly.
"""

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import inlined, kernel, multiply_high, subroutine
from bootfit.stats.kernels.streams import State, Words, load, next_binomial, next_word, save, u64

Tally = NDArray[np.uint8]
"""A unit is drawn about once, and never 256 times."""

TILE = 1024
_PER_WORD = 6  # TILE ** 6 fits in a 64-bit word


def draw_counts(states: Words, owed: Ints, bounds: Ints, sampled: Ints, start: int, counts: Floats) -> None:
    """Fill `counts` (replicates by units) for the units from `start` on. Tiles must come in order.

    `bounds` are the strata's limits, and `owed` carries the draws that an unfinished stratum has left. A
    stratum draws as many as it holds. Or, given the units `sampled` from each, it draws one fewer than those,
    and keeps the draws that fall on its own; a lone unit is then drawn by a coin.
    """
    first, tally = int(bounds.searchsorted(start, side="right")) - 1, np.zeros(counts.shape[1], np.uint8)
    needs_binomials = bounds[-1] > TILE or len(sampled)
    _draw(states, owed if needs_binomials else None, bounds, sampled, first, start, tally, counts)


@kernel
def _draw(
    states: Words,
    owed: Ints | None,
    bounds: Ints,
    sampled: Ints,
    first: int,
    start: int,
    tally: Tally,
    counts: Floats,
) -> None:
    """numba leaves out a branch that None rules out, so a small first job compiles no binomial."""
    stop = start + len(tally)
    for replicate in range(len(counts)):
        state = load(states, replicate)
        at, stratum = start, first
        while at < stop:
            size = draws = min(bounds[stratum + 1], stop) - at
            if owed is not None:
                draws, state = _share(state, owed[replicate:], bounds, sampled, stratum, at, size)
            if owed is not None and size == TILE:  # a constant size turns the products into shifts
                state = _place(state, draws, u64(TILE), u64(0), tally)
            else:
                state = _place(state, draws, u64(size), u64(at - start), tally)
            at, stratum = at + size, stratum + 1
        save(states, replicate, state)
        row = counts[replicate]
        for i in range(len(row)):
            row[i], tally[i] = tally[i], 0


@kernel
def draw_repeated(states: Words, copies: Ints, rows: int, counts: Floats, owed: Ints) -> None:
    """Draw how many of `rows` draws fall on rows with so many `copies`. The others are left in `owed`."""
    for replicate in range(len(counts)):
        state, draws, left = load(states, replicate), rows, rows
        for unit in range(len(copies)):
            count = draws
            if copies[unit] < left:
                count, state = next_binomial(state, draws, copies[unit] / left)
            counts[replicate, unit], draws, left = count, draws - count, left - copies[unit]
        owed[replicate] = draws
        save(states, replicate, state)


@subroutine
def _share(
    state: State, owed: Ints, bounds: Ints, sampled: Ints, stratum: int, at: int, size: int
) -> tuple[int, State]:
    """How many of a stratum's draws fall on its `size` units from `at`. They are taken from `owed[0]`."""
    left = bounds[stratum + 1] - at
    if at == bounds[stratum]:
        owed[0] = left
        if len(sampled):
            slots = max(sampled[stratum], 2)
            owed[0] = slots - 1
            if slots > left:
                owed[0], state = next_binomial(state, slots - 1, left / slots)
    draws = owed[0]
    if size < left:
        draws, state = next_binomial(state, draws, size / left)
    owed[0] -= draws
    return draws, state


@inlined
def _place(state: State, draws: int, size: np.uint64, offset: np.uint64, tally: Tally) -> State:
    """Six exactly uniform indices from each word (Brackett-Rozinsky and Lemire's batched method)."""
    outcomes = (size * size * size) * (size * size * size)
    unfair = (u64(0) - outcomes) % outcomes
    while draws > 0:
        word, state = next_word(state)
        if word * outcomes < unfair:
            continue
        if draws >= _PER_WORD:  # a constant count lets the compiler unroll the loop
            for _ in range(_PER_WORD):
                tally[offset + multiply_high(word, size)] += 1
                word *= size
        else:
            for _ in range(draws):
                tally[offset + multiply_high(word, size)] += 1
                word *= size
        draws -= _PER_WORD
    return state
