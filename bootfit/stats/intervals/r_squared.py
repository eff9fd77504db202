"""The jackknife's interval for an R², which chance alone makes positive.

On Fisher's z, R is about the length of a normal vector with an entry for each term. So the lower end inverts
a noncentral χ², and is 0 unless the terms explain something.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.variance.effective_df import Adjustment

_HALVINGS = 50
_NEARLY_NORMAL = 1e4


@dataclass(frozen=True)
class RSquared(ConfidenceCurve):
    estimate: float
    variance: float
    adjustment: Adjustment
    terms: int

    def bounds(self, level: float) -> Pair:
        inside, outside = self.estimate, 0.0
        if self.tails(0.0)[0] > (1 - level) / 2:
            inside = 0.0
        for _ in range(_HALVINGS if inside else 0):
            middle = (inside + outside) / 2
            inside, outside = (
                (middle, outside) if self.tails(middle)[0] > (1 - level) / 2 else (inside, middle)
            )
        return inside, float(
            np.tanh(_fisher(self.estimate) + self.adjustment.margin(level) * self._error) ** 2
        )

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        observed, supposed = (_fisher(each) / self._error for each in (self.estimate, np.clip(value, 0, 1)))
        # The error is itself estimated, so the gap is moved from a t's scale to a normal's.
        gap = -special.ndtri(self.adjustment.tail(observed - supposed))
        if supposed**2 > _NEARLY_NORMAL:
            greater = special.ndtr((self.terms - 1) / (2 * supposed) - gap)
        else:
            greater = 1 - special.chndtr(max(supposed + gap, 0) ** 2, self.terms, supposed**2)
        return float(greater), self.adjustment.tail(supposed - observed)

    @property
    def _error(self) -> float:
        return float(np.sqrt(self.variance / self.estimate) / (2 * (1 - self.estimate)))


def _fisher(r_squared: float) -> float:
    return float(np.arctanh(np.sqrt(r_squared)))
