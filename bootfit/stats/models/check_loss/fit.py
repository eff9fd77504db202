"""A quantile's fit, and the figures that R's quantreg gives for it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from bootfit.arrays import Floats, Ints
from bootfit.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.models.check_loss.estimation import check_loss, estimate
from bootfit.stats.models.check_loss.refitter import QuantileRefitter
from bootfit.stats.models.check_loss.ties import dither, typical_size, without_rounding
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.scheme import Scheme, Weights

_CHANCE_TIES = 1
"""Rows that may lie on the fit beyond its basis, without the response counting as tied."""


@dataclass(frozen=True)
class QuantileFit(Fit):
    """Q is that of least squares, and shows what the design identifies. No sandwich on it is valid."""

    tau: float
    basis: Ints

    @classmethod
    def of(cls, sample: Sample, tau: float) -> Self:
        start = solve(sample)
        coefficients, residuals, basis = estimate(sample, start, tau)
        start.columns[-1] = sample.root_weights * residuals
        fit = cls(sample, *start._replace(coefficients=coefficients), tau, basis)
        return replace(fit, coefficients=fit.cleaned(coefficients, fit.transform))

    @property
    def quantile(self) -> float:
        return self.tau

    @property
    def is_tied(self) -> bool:
        return self.rank + _CHANCE_TIES < self._rows_on_fit < len(self.residuals)

    def dithered(self) -> Fit:
        return self.refit(replace(self.sample, y=dither(self.sample.y)))

    def cleaned(self, values: Floats, loadings: Floats) -> Floats:
        """Values of the targets with those loadings, which are exactly equal where ties make them so."""
        if not self.is_tied:
            return values
        return without_rounding(values, self._spread * np.linalg.norm(loadings, axis=1))

    @property
    def root_weights(self) -> Floats:
        return self.sample.root_weights

    @property
    def linear_predictor(self) -> Floats:
        return self.fitted

    @property
    def fitted(self) -> Floats:
        return self.sample.y - self.residuals / self.root_weights

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.residuals @ self.residuals / self.df_residual))

    @property
    def classical_df(self) -> float:
        return self.df_residual

    def classical_error(self, loadings: Floats) -> float:
        return float(np.sqrt(loadings @ self._kernel_covariance @ loadings))

    @property
    def loss(self) -> float:
        return float(self.root_weights @ check_loss(self.residuals, self.tau))

    def deviances(self, predictors: Floats, y: Floats) -> Floats:
        return check_loss(y - predictors, self.tau)

    def statistics(self, intercept: bool) -> FitStatistics:
        """The likelihood is the asymmetric Laplace's, and the pseudo-R² is Koenker and Machado's (1999)."""
        count, loss = len(self.residuals), np.float64(self.loss)
        log_lik = count * (np.log(self.tau * (1 - self.tau)) - 1 - np.log(loss / count))
        log_lik += 2 * np.log(self.root_weights).sum()
        null = self.of(replace(self.sample, x=np.full((count, 1), float(intercept))), self.tau)
        return FitStatistics(
            statistic=None,
            p_value=None,
            log_lik=log_lik,
            aic=2 * self.rank - 2 * log_lik,
            bic=np.log(count) * self.rank - 2 * log_lik,
            df_residual=self.df_residual,
            quantile=self.tau,
            check_loss=loss,
            pseudo_r_squared=1 - loss / null.loss,
        )

    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        """It has no classical test."""
        return np.nan, np.nan

    def refit(self, sample: Sample) -> Fit:
        return self.of(sample, self.tau)

    def refitter(self, scheme: Scheme) -> Refitter:
        assert isinstance(scheme, Weights)
        return QuantileRefitter(self, scheme)

    @cached
    def _rows_on_fit(self) -> int:
        return int(np.count_nonzero(self.residuals == 0))

    @cached
    def _spread(self) -> float:
        """The length of a shift that moves every row by about a typical residual."""
        return typical_size(self.residuals / self.root_weights) * float(np.linalg.norm(self.root_weights))

    @cached
    def _kernel_covariance(self) -> Floats:
        """Powell's sandwich at Hall and Sheather's bandwidth, as `summary.rq(se = "ker")` has it."""
        tau, score = self.tau, ndtri(self.tau)
        curvature = 1.5 * _normal_density(score) ** 2 / (2 * score**2 + 1)
        share = np.cbrt(ndtri(0.975) ** 2 * curvature / len(self.residuals))
        while share > min(tau, 1 - tau):
            share /= 2
        residuals, rows = self.root_weights * self.residuals, self.columns[:-1] * self.root_weights
        spread = min(residuals.std(ddof=1), np.ptp(np.quantile(residuals, [0.25, 0.75])) / 1.34)
        width = (ndtri(tau + share) - ndtri(tau - share)) * spread
        if not 0 < width < np.inf:
            return np.full((self.rank, self.rank), np.nan)
        bread = np.linalg.pinv((rows * _normal_density(residuals / width) / width) @ rows.T)
        return np.asarray(tau * (1 - tau) * bread @ (rows @ rows.T) @ bread)


def _normal_density(scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.square(scores) / 2) / np.sqrt(2 * np.pi))
