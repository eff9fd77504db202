"""Random streams. Each replicate has its own, so its draws depend on the seed and its number alone.

Any change to what these functions draw needs a new `DRAWS_VERSION`.
"""

import hashlib
import math

import numpy as np
from numpy.typing import NDArray

from bootfit.stats.kernels.compile import kernel, subroutine

DRAWS_VERSION = 1

Words = NDArray[np.uint64]
State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]
u64 = np.uint64


def stream_key(seed: int, name: str) -> Words:
    digest = hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=24).digest()
    return np.frombuffer(digest, "<u8").astype(u64)


def open_streams(key: Words, start: int, stop: int) -> Words:
    """The first states of replicates `start` to `stop`, a row each."""
    states = np.empty((stop - start, 4), u64)
    _seed(key, start, states)
    return states


@kernel
def _seed(key: Words, start: int, states: Words) -> None:
    for row in range(len(states)):
        shift = u64(start + row) * u64(0x9E3779B97F4A7C15)
        state = (_mix(key[0] + shift), _mix(key[1] + shift), _mix(key[2] + shift), u64(1))
        for _ in range(12):
            state = next_word(state)[1]
        save(states, row, state)


@kernel
def mix_in(keys: Words, words: Words) -> None:
    """Hash one more word into each key. Different words give different keys."""
    for row in range(len(keys)):
        keys[row] = _mix((keys[row] + words[row] + u64(1)) * u64(0x9E3779B97F4A7C15))


@subroutine
def _mix(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    word = (word ^ (word >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> u64(27))) * u64(0x94D049BB133111EB)
    return word ^ (word >> u64(31))


@subroutine
def load(states: Words, row: int) -> State:
    """A state travels as a tuple, which stays in registers."""
    return states[row, 0], states[row, 1], states[row, 2], states[row, 3]


@subroutine
def save(states: Words, row: int, state: State) -> None:
    states[row, 0], states[row, 1], states[row, 2], states[row, 3] = state


@subroutine
def next_word(state: State) -> tuple[np.uint64, State]:
    """Doty-Humphrey's SFC64: the same raw stream as NumPy's generator of that name."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << u64(24)) | (c >> u64(40))
    return word, (b ^ (b >> u64(11)), c + (c << u64(3)), rotated + word, counter + u64(1))


@subroutine
def next_uniform(state: State) -> tuple[float, State]:
    """Strictly between 0 and 1."""
    word, state = next_word(state)
    return (float(np.int64(word >> u64(12))) + 0.5) * 2.0**-52, state


@subroutine
def next_binomial(state: State, trials: int, chance: float) -> tuple[int, State]:
    rarer = min(chance, 1 - chance)
    if trials * rarer < 10:
        count, state = _binomial_by_inversion(state, trials, rarer)
    else:
        count, state = _binomial_by_rejection(state, trials, rarer)
    return (count if chance <= 0.5 else trials - count), state


@subroutine
def _binomial_by_inversion(state: State, trials: int, chance: float) -> tuple[int, State]:
    left, state = next_uniform(state)
    count, mass = 0, math.exp(trials * math.log1p(-chance))
    while left > mass > 0 and count < trials:
        left -= mass
        mass *= (trials - count) / (count + 1) * chance / (1 - chance)
        count += 1
    return count, state


@subroutine
def _binomial_by_rejection(state: State, trials: int, chance: float) -> tuple[int, State]:
    """Hörmann's transformed rejection with a squeeze (BTRS, 1993), exact for a mean of 10 or more."""
    spread = math.sqrt(trials * chance * (1 - chance))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * chance
    mode = math.floor((trials + 1) * chance)
    while True:
        u, state = next_uniform(state)
        v, state = next_uniform(state)
        margin = 0.5 - abs(u - 0.5)
        count = math.floor((2 * a / margin + b) * (u - 0.5) + trials * chance + 0.5)
        if count < 0 or count > trials:
            continue
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            return count, state
        height = v * (2.83 + 5.1 / b) * spread / (a / margin**2 + b)
        odds = (count - mode) * math.log(chance / (1 - chance))
        if math.log(height) <= odds + _log_orders(trials, mode) - _log_orders(trials, count):
            return count, state


@subroutine
def _log_orders(trials: int, count: int) -> float:
    return math.lgamma(count + 1.0) + math.lgamma(trials - count + 1.0)
