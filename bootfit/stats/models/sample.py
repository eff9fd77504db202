"""The arrays that a model is fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Floats, Ints


@dataclass(frozen=True)
class Drawn:
    """A resample: `rows` of the sample, with `weights` that multiply the sample's."""

    rows: Ints
    weights: Floats
    response: Floats


@dataclass(frozen=True)
class TrueRows:
    """What the sums and products of some rows do not tell of them."""

    log_weights: float
    """The sum of the logs of their weights."""
    distinct: Floats | None
    """Their distinct rows of X, if those are no more than its rank."""


@dataclass(frozen=True)
class Sample:
    x: Floats
    y: Floats
    offset: Floats | None = None
    weights: Floats | None = None
    cluster: Ints | None = None
    strata: Ints | None = None
    absorbed: tuple[Ints, ...] = ()
    """These are the codes of the factors whose effects are fitted but not reported, the largest first."""
    stratum_sizes: Ints | None = None
    """These count the units that were sampled from every stratum, whether or not they are used."""
    trials: Floats | None = None
    """With grouped events `y` is their share, and `weights` include the trials."""
    ways: tuple[Ints, ...] = ()
    """With two-way clusters these are the codes of both ways, and `cluster` is their cells."""
    instruments: Floats | None = None
    instrumented: int = 0
    """The instruments stand in for this many of the last columns of `x`."""
    iterated: bool = False
    """If so, the absorbed factors after the first are solved for by iteration, and not as dummies."""
    copies: Floats | None = None
    """A row stands for this many equal ones, which `weights` include."""
    true_rows: TrueRows | None = None
    """If those rows are not equal after all, and it has only their sums and products."""
    more: tuple[NDArray[Any], ...] = ()
    """These hold what else a kind of model needs of every row."""

    @property
    def exogenous(self) -> int:
        """Count the columns of `x` that come before the instrumented ones."""
        return len(self.x.T) - self.instrumented

    @property
    def observations(self) -> int:
        return len(self.y) if self.copies is None else round(self.copies.sum())

    @property
    def row_weights(self) -> Floats:
        return np.broadcast_to(1.0, len(self.y)) if self.weights is None else self.weights

    @property
    def row_copies(self) -> Floats:
        return np.broadcast_to(1.0, len(self.y)) if self.copies is None else self.copies

    @property
    def root_weights(self) -> Floats:
        return np.broadcast_to(1.0, len(self.y)) if self.weights is None else np.sqrt(self.weights)

    def take(self, rows: Ints) -> Self:
        by_row = ("x", "y", "offset", "weights", "cluster", "strata", "trials", "instruments", "copies")
        taken = {name: values[rows] for name in by_row if (values := getattr(self, name)) is not None}
        absorbed, ways = (tuple(codes[rows] for codes in factors) for factors in (self.absorbed, self.ways))
        more = tuple(values[rows] for values in self.more)
        return replace(self, **taken, more=more, absorbed=absorbed, ways=ways, stratum_sizes=None)

    def redrawn(self, drawn: Drawn) -> Self:
        taken = self.take(drawn.rows)
        weights = drawn.weights if taken.weights is None else drawn.weights * taken.weights
        return replace(taken, y=drawn.response, weights=weights)
