"""Whether every resample's Q′WQ will be near the identity. A refit can then take short cuts.

Each short cut keeps a replicate within 1e-6 of a standard deviation of the exact refit, in any direction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Reals
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.models.fit import Fit, row_slices
from bootfit.stats.resampling.scheme import Weights

_FEWEST_ROWS = 30
"""That hold each direction. A resample then loses one about once in e³⁰."""
_ROUNDS, _LEAST_FLOOR = 4, 1e-3
_MOST_UNEVEN = 1e4
_MOST_MAGNIFIED = 0.3
"""Single precision then leaves errors of at most about 4e-7 standard deviations."""


@dataclass(frozen=True)
class Conditioning:
    floor: float
    """The least share of any direction that lies outside the rows of high leverage."""
    departures: Floats
    """The root mean square length of each row of Q′WQ − I."""
    least_sd: float
    most_sd: float
    """Of the estimate, over the directions in Q's coordinates."""

    @classmethod
    def of(cls, fit: Fit, scheme: Weights) -> Self | None:
        """None unless there are many rows, each with a weight of its own, and no direction rests on few."""
        if fit.levels or not scheme.is_by_row or len(fit.residuals) < TILE:
            return None
        if not (floor := _floor(fit)):
            return None
        covariance = fit.gram(fit.residuals**2)
        least = np.sqrt(max(np.linalg.eigvalsh(covariance - _between_strata(fit))[0], 0))
        most = np.sqrt(np.linalg.eigvalsh(covariance)[-1])
        if not most < _MOST_UNEVEN * least:
            return None
        return cls(floor, np.sqrt(np.einsum("ij,ij,i->j", fit.q, fit.q, fit.leverage)), least, most)

    @property
    def allows_singles(self) -> bool:
        """Q′WQ − I is small, so it needs few digits. Its rounding multiplies the shift, which is one SD."""
        return bool(self.departures.max() * self.most_sd / self.least_sd / self.floor < _MOST_MAGNIFIED)

    @property
    def rate(self) -> float:
        """About what a step of conjugate gradients multiplies the error by."""
        return float(np.sqrt(np.square(self.departures).mean()))


def in_singles(columns: Floats) -> Reals:
    """Without the rounding errors in place of zeros, whose products would be subnormal, and slow."""
    singles = columns.astype(np.float32, order="C")
    singles[np.abs(singles) < 1e-15] = 0
    return singles


def _floor(fit: Fit) -> float:
    """Set aside rows of high leverage until the others spread every direction. 0 if they never do."""
    q, leverage, light, floor = fit.q, fit.leverage, np.ones(len(fit.q), bool), 1.0
    for _ in range(_ROUNDS):
        if leverage[light].max() <= 1 / _FEWEST_ROWS:
            return floor
        light &= leverage <= 0.5 / _FEWEST_ROWS
        heavy = q[~light]
        shares, directions = np.linalg.eigh(np.eye(fit.rank) - heavy.T @ heavy)
        if (floor := shares[0]) < _LEAST_FLOOR:
            break
        pieces = (q[rows] @ (directions / np.sqrt(shares)) for rows in row_slices(*q.shape))
        leverage = np.concatenate([np.vecdot(each, each) for each in pieces])
    return 0.0


def _between_strata(fit: Fit) -> Floats | float:
    """The part of the scores' covariance that a resample within strata does not vary."""
    if not (strata := fit.sampling.strata):
        return 0.0
    totals = np.array([np.bincount(strata.codes, column * fit.residuals) for column in fit.q.T])
    return np.asarray(totals / np.maximum(strata.used, 1) @ totals.T)
