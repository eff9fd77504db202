"""The values that pass between a job's steps and whatever runs them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from bootfit.arrays import Arrays
from bootfit.results import Covariance, Result
from bootfit.sketch import Sketch
from bootfit.spec import Spec

REPLICATES = "replicates"
"""The stage that users download. Its array `COEFFICIENTS` has a row a replicate and a column a term."""
COEFFICIENTS = "coefficients"


@dataclass(frozen=True)
class Stage:
    """Draws `start` to `stop` of the stream `name`, to be computed `chunk` at a time."""

    name: str
    start: int
    stop: int
    chunk: int

    def chunks(self) -> list[range]:
        return [range(at, min(at + self.chunk, self.stop)) for at in range(self.start, self.stop, self.chunk)]


@dataclass(frozen=True)
class Plan:
    """The stages to run next, and the spec with the defaults that the data chose."""

    spec: Spec
    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Summary:
    result: Result
    covariance: Covariance
    sketch: Sketch


Outputs = Callable[[str], Iterable[Arrays]]
"""Gives the arrays of a stage's finished chunks, in order."""
