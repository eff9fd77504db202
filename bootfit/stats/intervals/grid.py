"""The values that a bootstrap-t drawn at that very value does not reject (Hansen, 1999)."""

from dataclasses import dataclass

import numpy as np

from bootfit.stats.autoregressive import GRID
from bootfit.stats.draws import Draws
from bootfit.stats.intervals.method import Method, Pair, tail_shares

_STEPS = np.linspace(-30, 30, 121)
"""In standard errors. They include the grid's, between which a quantile is taken to be linear."""


@dataclass(frozen=True)
class Grid(Method):
    estimate: float
    error: float
    """Negative for a quantity that falls as the lag's coefficient rises."""
    pivots: list[Draws]
    """The t statistics at each point of the grid."""

    @property
    def draws(self) -> int:
        return self.pivots[0].usable

    def bounds(self, level: float) -> Pair:
        low, high = tail_shares(level)
        lower, upper = sorted([self._end(high), self._end(low)])
        return lower, upper

    def errors(self, level: float) -> Pair:
        low, high = (
            abs(self._end(share + noise) - self._end(share - noise)) / 2
            for share in reversed(tail_shares(level))
            for noise in [self.pivots[0].share_error(share)]
        )
        return (low, high) if self.error > 0 else (high, low)

    def tails(self, value: float) -> Pair:
        step = (value - self.estimate) / self.error
        weights = [np.interp(step, GRID, each) for each in np.eye(len(GRID))]
        blend = np.array(weights) @ np.array([each.ordered for each in self.pivots])
        less, greater = Draws(0, blend).shares(-step)
        return (greater, less) if self.error > 0 else (less, greater)

    def _end(self, share: float) -> float:
        """Where the observed t, which falls as the value rises, meets that quantile of the drawn ones."""
        excess = _STEPS + np.interp(_STEPS, GRID, [each.quantile(share) for each in self.pivots])
        rising = np.maximum.accumulate(excess) if share > 0.5 else np.minimum.accumulate(excess[::-1])[::-1]
        return float(self.estimate + self.error * np.interp(0, rising, _STEPS, -np.inf, np.inf))
