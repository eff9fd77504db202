"""The arrays that a model is fitted to."""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from bootfit.arrays import Floats, Ints

Values = TypeVar("Values", Floats, Ints)


@dataclass(frozen=True)
class Drawn:
    """A resample: `rows` of the sample, with `weights` that multiply the sample's own."""

    rows: Ints
    weights: Floats
    response: Floats


@dataclass(frozen=True)
class Sample:
    x: Floats
    y: Floats
    offset: Floats | None = None
    weights: Floats | None = None
    cluster: Ints | None = None
    strata: Ints | None = None
    absorbed: tuple[Ints, ...] = ()
    """The codes of each factor whose effects are fitted but not reported, the largest first."""
    stratum_sizes: Ints | None = None
    """By a stratum's code, the units that were sampled from it, whether or not they are used."""
    trials: Floats | None = None
    """For grouped events. `y` is then their share, and `weights` include the trials."""
    ways: tuple[Ints, ...] = ()
    """The codes of each of two-way clusters. `cluster` is then their cells."""
    instruments: Floats | None = None
    instrumented: int = 0
    """How many of the last columns of `x` they stand in for."""
    iterated: bool = False
    """Whether the absorbed factors after the first are solved for by iteration, and not as dummies."""

    @property
    def exogenous(self) -> int:
        """How many columns of `x` come before the instrumented ones."""
        return len(self.x.T) - self.instrumented

    @property
    def row_weights(self) -> Floats:
        return np.broadcast_to(1.0, len(self.y)) if self.weights is None else self.weights

    @property
    def root_weights(self) -> Floats:
        return np.broadcast_to(1.0, len(self.y)) if self.weights is None else np.sqrt(self.weights)

    def take(self, rows: Ints) -> Self:
        def taken(values: Values | None) -> Values | None:
            return None if values is None else values[rows]

        columns = (taken(self.offset), taken(self.weights), taken(self.cluster), taken(self.strata))
        absorbed = tuple(codes[rows] for codes in self.absorbed)
        return type(self)(
            self.x[rows],
            self.y[rows],
            *columns,
            absorbed,
            trials=taken(self.trials),
            ways=tuple(codes[rows] for codes in self.ways),
            instruments=taken(self.instruments),
            instrumented=self.instrumented,
            iterated=self.iterated,
        )

    def redrawn(self, drawn: Drawn) -> Self:
        taken = self.take(drawn.rows)
        weights = drawn.weights if taken.weights is None else drawn.weights * taken.weights
        return replace(taken, y=drawn.response, weights=weights)
