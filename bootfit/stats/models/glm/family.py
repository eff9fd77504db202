"""What tells one generalized linear model from another."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula import Design
from bootfit.stats.kernels.elementary import LARGEST_POWER
from bootfit.stats.kernels.rows import TileFunction, row_table
from bootfit.stats.models.links import Link
from bootfit.stats.models.sample import Sample

_CERTAIN = 1.5e-8
_LEAST_INFORMATION = 1e-100


class Landmarks(NamedTuple):
    """These are points on the scale of a row's linear predictor."""

    guess: Floats
    """This is that of its response, drawn in from the ends of the range."""
    lower: Floats
    upper: Floats
    """Past these a response at an end of the range is all but certain. Infinite for other responses."""


@dataclass(frozen=True)
class Family:
    """Its functions take a shape, which is 0 unless the family estimates one."""

    link: Link
    derivatives: TileFunction
    """It gives the gradient and curvature of a row's log-likelihood in η, at a dispersion of 1."""
    deviance: Callable[[Floats, Floats, float], Floats]
    """It gives a row's deviance from its linear predictor, its response and the shape."""
    log_likelihood: Callable[[Sample, float, float], float]
    """It takes the sample, the deviance and the shape, and gives NaN where there is none."""
    check: Callable[[Sample, Design], None]
    """It refuses a response that the family cannot have."""
    largest: float = np.inf
    """The mean lies between 0 and this."""
    estimates_dispersion: bool = False
    shape: TileFunction | None = None
    """It gives a row's score for the shape, and roughly its information. A result's `theta` is 1 / shape."""

    def landmarks(self, y: Floats) -> Landmarks:
        link = self.link.predictor
        scale = min(1.0, y[y > 0].mean()) if y.any() else 1.0  # responses may all be small fractions
        lower, upper = link(np.array([_CERTAIN * scale, self.largest - _CERTAIN]))
        guess = link(np.clip(y, scale / 4, self.largest - scale / 4))
        return Landmarks(guess, np.where(y == 0, lower, -np.inf), np.where(y == self.largest, upper, np.inf))

    def rows(self, predictors: Floats, y: Floats | float, shapes: Floats | float) -> tuple[Floats, Floats]:
        """Give unweighted gradients and curvatures, for one row of `predictors` or one for every shape."""
        gradients = np.array(predictors, order="C", ndmin=2)
        (count, length), curvatures = gradients.shape, np.empty(gradients.shape)
        shapes = np.full(count, shapes, float)
        table, zeros = row_table(np.zeros(length), y, 1.0), np.zeros((2, count), np.int64)
        self.derivatives(gradients, curvatures, table, 0, np.ones((1, length)), zeros[0], shapes, zeros[1])
        return gradients.reshape(predictors.shape), curvatures.reshape(predictors.shape)

    def information(self, predictors: Floats, shapes: Floats | float) -> Floats:
        """A curvature is linear in the response, so its expectation is its value at the mean."""
        at_zero, at_one = (self.rows(predictors, y, shapes)[1] for y in (0.0, 1.0))
        means = self.link.mean(np.clip(predictors, -LARGEST_POWER, LARGEST_POWER))
        return np.maximum(at_zero + means * (at_one - at_zero), _LEAST_INFORMATION)
