"""A derived quantity that is not linear in what it is made from."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.formula import Expression


@dataclass(frozen=True)
class Function:
    """A function of the coefficients numbered `columns`."""

    expression: Expression
    columns: Ints
    steps: Floats

    def __call__(self, coefficients: Floats) -> Floats:
        return self.expression(coefficients[:, self.columns])

    def gradients(self, coefficients: Floats) -> Floats:
        """By central differences, in its own columns, at each row of `coefficients`."""
        at, nudges = coefficients[None, :, self.columns], np.diag(self.steps)[:, None, :]
        points = np.concatenate([at + nudges, at - nudges]).reshape(-1, len(self.columns))
        above, below = self.expression(points).reshape(2, len(self.columns), -1)
        return np.asarray((above - below).T / (2 * self.steps))

    def tangent(self, coefficients: Floats) -> tuple[Floats, float]:
        """The weights of its columns, and the constant, of the plane that touches it there."""
        slopes = self.gradients(coefficients[None])[0]
        return slopes, float(self(coefficients[None])[0] - slopes @ coefficients[self.columns])
