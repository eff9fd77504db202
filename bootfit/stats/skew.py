"""A bootstrap-t for skewed or very uneven errors.

A term that rests on few rows has probably missed its errors' long tail, so resampling those rows cannot show
it. The other rows have seen it. So errors are drawn from all the residuals: once as they are, and once scaled
to the spread at each row, since few rows cannot settle which is right.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.fit import Fit
from bootfit.stats.kernels.streams import Words
from bootfit.stats.robust import Perturbation
from bootfit.stats.schemes.errors import picks, residual_pool
from bootfit.stats.spread import Spread

_SPREAD_EVIDENCE = 1.0
_SIGNIFICANT = 2.3
_MATERIAL = 0.1
_CONCENTRATION, _FEW_DECIDING = 2.0, 10


@dataclass(frozen=True)
class Skew:
    fit: Fit
    scales: tuple[Floats, Floats]
    pools: tuple[Floats, Floats]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        even, fitted = np.ones(len(fit.residuals)), Spread.of(fit, _SPREAD_EVIDENCE).at(fit.sample.x)
        return cls(fit, (even, fitted), (residual_pool(fit, even), residual_pool(fit, fitted)))

    def distorts(self, loadings: Floats) -> bool:
        """Whether the residuals are clearly skewed, and enough so to skew this estimate."""
        skewness = abs(_skewness(self.pools[1])) * np.sqrt(len(self.pools[1]))
        if not skewness > _SIGNIFICANT * np.sqrt(6 / len(self.pools[1])):
            return False
        along = self.fit.q @ loadings
        return any(skewness * abs(_skewness(along * scale)) > _MATERIAL for scale in self.scales)

    def concentrates(self, loadings: Floats) -> bool:
        """Whether the fitted spread leaves this estimate's variance to far fewer rows than the design
        shows.
        """
        even, uneven = (_deciding_rows(self.fit.q @ loadings * scale) for scale in self.scales)
        return uneven < min(even / _CONCENTRATION, _FEW_DECIDING)

    def perturbations(self, loadings: Floats) -> list[Perturbation]:
        return [Perturbation(self.fit, scale, loadings) for scale in self.scales]

    def pivots(self, streams: Words, perturbation: Perturbation, pool: Floats) -> Floats:
        errors = picks(streams.copy(), pool, self.fit.units.count)
        shifts = perturbation.shifts(errors)
        variances = perturbation.variances(errors, shifts)
        return np.asarray(shifts @ perturbation.directions.T / np.sqrt(variances))


def _skewness(values: Floats) -> float:
    """That of a sum of independent errors with these weights, for errors of skewness 1."""
    squares = values * values
    return float(squares @ values / squares.sum() ** 1.5)


def _deciding_rows(weights: Floats) -> float:
    squares = weights * weights
    return float(squares.sum() ** 2 / (squares @ squares))
