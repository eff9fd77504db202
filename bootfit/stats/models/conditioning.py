"""Whether every resample's Q′WQ will be near the identity. A refit can then take short cuts.

A short cut keeps a replicate within 1e-6 of a standard deviation of the exact refit, in any direction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.models.products import row_slices
from bootfit.stats.models.regression import Regression
from bootfit.stats.resampling.scheme import Weights

_FEWEST_ROWS = 30
"""With this many behind every direction, a resample loses one about once in e³⁰."""
_ROUNDS, _LEAST_FLOOR = 4, 1e-3
_MOST_UNEVEN = 1e4
_MOST_MAGNIFIED = 0.3
"""Single precision then leaves errors of at most about 4e-7 standard deviations."""


@dataclass(frozen=True)
class Conditioning:
    floor: float
    """At least this share of any direction lies outside the rows of high leverage."""
    departures: Floats
    """These are the root mean square lengths of the rows of Q′WQ − I."""
    least_sd: float
    most_sd: float
    """The estimate's SD lies between these two, over the directions in Q's coordinates."""
    magnification: float
    """A relative error in the terms of Q′WQ − I moves a replicate by this many SDs, at worst."""

    @classmethod
    def of(cls, fit: Regression, scheme: Weights) -> Self | None:
        """Give None unless many rows are drawn one by one, and no direction rests on few."""
        if fit.levels or not scheme.is_by_row or len(fit.residuals) < TILE:
            return None
        if not (floor := _floor(fit)):
            return None
        covariance = fit.basis.gram(fit.residuals**2)
        variances, directions = np.linalg.eigh(covariance - _between_strata(fit))
        least = np.sqrt(max(variances[0], 0))
        most = np.sqrt(np.linalg.eigvalsh(covariance)[-1])
        if not most < _MOST_UNEVEN * least:
            return None
        # Each entry is rounded independently, and multiplies one coordinate of the shift.
        moves = np.einsum("ij,ij,j->i", fit.q, fit.q, np.diag(covariance))
        departures, errors = (
            np.sqrt(np.einsum("ij,ij,i->j", fit.q, fit.q, by_row)) for by_row in (fit.leverage, moves)
        )
        magnification = np.linalg.norm(errors[:, None] * directions / np.sqrt(variances), 2)
        return cls(floor, departures, least, most, float(magnification))

    @property
    def allows_singles(self) -> bool:
        """Q′WQ − I is small, so it needs few digits."""
        return self.magnification / self.floor < _MOST_MAGNIFIED

    @property
    def rate(self) -> float:
        """A step of conjugate gradients multiplies the error by about this."""
        return float(np.sqrt(np.square(self.departures).mean()))


def _floor(fit: Regression) -> float:
    """Set aside rows of high leverage until the others spread every direction. Give 0 if they never do."""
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
        leverage = np.concatenate([np.vecdot(piece, piece) for piece in pieces])
    return 0.0


def _between_strata(fit: Regression) -> Floats | float:
    """Find the part of the scores' covariance that a resample within strata does not vary."""
    if not (strata := fit.sampling.strata):
        return 0.0
    totals = np.array([np.bincount(strata.codes, column * fit.residuals) for column in fit.q.T])
    return np.asarray(totals / np.maximum(strata.used, 1) @ totals.T)
