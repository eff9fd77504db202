"""A least-squares fit under a linear hypothesis, and a test's statistic on data drawn from that fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.perturbation import Perturbation
from bootfit.stats.resampling.wild import wild_base

_SINGULAR = 1e-12


@dataclass(frozen=True)
class Null:
    """A hypothesis in orthonormal `directions` of Q's coordinates, where the estimate lies `gaps` from it."""

    fit: Fit
    directions: Floats
    gaps: Floats

    @classmethod
    def of(cls, fit: Fit, loadings: Floats, differences: Floats) -> Self:
        basis, triangle = np.linalg.qr(loadings.T)
        signs = np.sign(np.diag(triangle))
        return cls(fit, (basis * signs).T, np.linalg.solve(triangle.T, differences) * signs)

    @cached
    def along(self) -> Floats:
        return self.fit.q @ self.directions.T

    @cached
    def residuals(self) -> Floats:
        """These are from the fit that obeys the null."""
        return self.fit.residuals + self.along @ self.gaps

    def wild(self, residuals: Floats) -> Perturbation:
        leverage = self.fit.leverage - np.square(self.along).sum(axis=1)
        return Perturbation(self.fit, wild_base(self.fit, residuals, leverage), self.directions)

    def observed(self, covariance: Floats) -> float:
        return float(
            wald_statistics(self.gaps[None], (self.directions @ covariance @ self.directions.T)[None])[0]
        )

    def drawn(self, perturbation: Perturbation, multipliers: Floats) -> Floats:
        shifts = perturbation.shifts(multipliers)
        return wald_statistics(shifts @ self.directions.T, perturbation.covariances(multipliers, shifts))


def wald_statistics(gaps: Floats, covariances: Floats) -> Floats:
    """Give t for one direction and Wald's statistic for several, by row, or NaN where that is singular."""
    if gaps.shape[1] == 1:
        return np.asarray(gaps[:, 0] / np.sqrt(covariances[:, 0, 0]))
    values, vectors = np.linalg.eigh(np.nan_to_num(covariances))
    values[values <= _SINGULAR * values[:, -1:]] = np.nan
    return np.asarray((np.einsum("bk,bkj->bj", gaps, vectors) ** 2 / values).sum(axis=1))
