"""What a function is asked, and what it answers."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from bootfit.arrays import Floats, Ints

Values = dict[str, float]
"""A lone number has the key ""."""


class Call(NamedTuple):
    rows: Ints
    copies: Ints | None
    """Which copy of its cluster each row is in, from 0."""
    weights: Floats | None
    seed: list[int]


@dataclass(frozen=True)
class Raised:
    kind: str
    message: str
    stack: list[tuple[str, int, str]]
    """The file, line and function of each call, from the user's own."""


class Failure(IntEnum):
    """Why a call gave no value. Stored replicates hold these numbers."""

    RAISED = 1
    CRASHED = 2
    HUNG = 3
    OTHER_KEYS = 4


WORDS = {
    Failure.RAISED: "raised an error",
    Failure.CRASHED: "crashed its process",
    Failure.HUNG: "passed its time limit",
    Failure.OTHER_KEYS: "returned other keys than on the whole table",
}
Answer = Values | Raised | Failure
