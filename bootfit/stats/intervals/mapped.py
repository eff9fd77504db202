"""An interval for a function's tangent, carried through the function itself.

So the interval of exp(b) is the exponential of b's, and a ratio's leans as Fieller's does.
"""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, halved
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.quantities.scales import Path, path_of


def through_function(quantity: Quantity, tangent: ConfidenceCurve) -> ConfidenceCurve:
    if not (path := path_of(quantity)):
        return tangent
    return Mapped(path, tangent, quantity.estimate, quantity.variance.error)


@dataclass(frozen=True)
class Mapped(ConfidenceCurve):
    path: Path
    tangent: ConfidenceCurve
    estimate: float
    error: float

    @property
    def draws(self) -> int:
        return self.tangent.draws

    def bounds(self, level: float) -> Pair:
        down, up = self._steps(level)
        steps = np.concatenate([np.linspace(down, 0, 65), np.linspace(0, up, 65)[1:]])
        values = self.path(steps)
        lower = np.nan if np.isnan(values[:64]).any() else np.nanmin(values)
        upper = np.nan if np.isnan(values[65:]).any() else np.nanmax(values)
        if self._touch(0, steps) < np.inf:
            return np.minimum(lower, 0), np.maximum(upper, 0)
        return lower, upper

    def errors(self, level: float) -> Pair:
        steps, noise = self._steps(level), np.divide(self.tangent.errors(level), self.error)
        low, high = np.abs(self.path(steps + noise) - self.path(steps - noise)) / 2
        return low, high

    def tails(self, value: float) -> Pair:
        if not (gap := self.path(np.zeros(1))[0] - value):
            return 0.5, 0.5
        ends = (self.estimate + side * self.error * self._crossing(value, side) for side in (-1, 1))
        shares = (self.tangent.tails(end)[side] for side, end in enumerate(ends) if np.isfinite(end))
        return halved(2 * max(shares, default=0.0), gap)

    def _steps(self, level: float) -> Floats:
        return np.asarray(np.subtract(self.tangent.bounds(level), self.estimate) / self.error)

    def _crossing(self, value: float, side: int) -> float:
        steps = np.concatenate([[0], np.geomspace(0.1, 100, 128)])
        for _ in range(5):
            gaps = self.path(side * steps) - value
            crossed = np.flatnonzero(gaps * gaps[0] <= 0)
            if not len(crossed):
                return self._touch(value, side * steps)
            steps = np.linspace(steps[max(crossed[0] - 1, 0)], steps[crossed[0]], 65)
        return float(steps[-1])

    def _touch(self, value: float, steps: Floats) -> float:
        """How far out the path turns back just at `value`, as a square does at 0. Infinite if it does not."""
        start = abs(self.path(np.zeros(1))[0] - value)
        for _ in range(8):
            gaps = np.nan_to_num(np.abs(self.path(steps) - value), nan=np.inf)
            nearest = int(gaps.argmin())
            if nearest in (0, len(steps) - 1) or gaps[nearest] == gaps[-1]:
                break
            if gaps[nearest] < 1e-7 * start:
                return float(abs(steps[nearest]))
            steps = np.linspace(steps[nearest - 1], steps[nearest + 1], 65)
        return np.inf
