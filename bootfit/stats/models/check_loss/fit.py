"""A quantile's fit, the figures that R's quantreg gives for it, and its exact refits under new weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.check_loss.estimation import check_loss, estimate
from bootfit.stats.models.check_loss.problem import Problem, band_size
from bootfit.stats.models.check_loss.ties import dither, typical_size, without_rounding
from bootfit.stats.models.fit import Fit, Targets
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.refitter import Refits, Refitter, WeightedRefitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.scheme import Scheme, Weights

_BLOCK_CELLS = 2**19
_CHANCE_TIES = 1
"""This many rows may lie on the fit beyond its vertex, without the response counting as tied."""


@dataclass(frozen=True)
class QuantileFit(Fit):
    """Q is that of least squares, and shows what the design identifies. No sandwich on it is valid."""

    tau: float
    vertex: Ints
    """The fit goes through these rows."""

    @classmethod
    def of(cls, sample: Sample, tau: float) -> Self:
        start = solve(sample)
        coefficients, residuals, vertex = estimate(sample, start, tau)
        start.columns[-1] = sample.root_weights * residuals
        fit = cls(sample, *start._replace(coefficients=coefficients), tau, vertex)
        return replace(fit, coefficients=fit.cleaned(coefficients, fit.transform))

    @property
    def quantile(self) -> float:
        return self.tau

    @property
    def is_tied(self) -> bool:
        return self.rank + _CHANCE_TIES < self._rows_on_fit < len(self.residuals)

    def cleaned(self, values: Floats, loadings: Floats) -> Floats:
        """Make values of the targets with those loadings exactly equal where ties make them so."""
        if not self.is_tied:
            return values
        return without_rounding(values, self._spread * np.linalg.norm(loadings, axis=1))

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

    def refit(self, sample: Sample) -> Self:
        return self.of(sample, self.tau)

    def refitter(self, scheme: Scheme) -> Refitter:
        assert isinstance(scheme, Weights)
        return QuantileRefitter(self, scheme)

    @cached
    def _rows_on_fit(self) -> int:
        return int(np.count_nonzero(self.residuals == 0))

    @cached
    def _spread(self) -> float:
        """A shift of this length moves every row by about a typical residual."""
        return typical_size(self.residuals / self.root_weights) * float(np.linalg.norm(self.root_weights))

    @cached
    def _kernel_covariance(self) -> Floats:
        """Give Powell's sandwich at Hall and Sheather's bandwidth, as `summary.rq(se = "ker")` has it."""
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


@dataclass(frozen=True)
class QuantileRefitter(WeightedRefitter):
    fit: QuantileFit

    @property
    def block(self) -> int:
        """A replicate is solved alone, so a block only shares the cost of drawing."""
        return min(64, max(1, _BLOCK_CELLS // len(self.fit.residuals)))

    @property
    def cost(self) -> float:
        count, rank = len(self.fit.residuals), self.fit.rank
        pivot = band_size(count, rank, self.fit.tau) * (2 + rank / 30) + 2 * rank**2
        return 10_000 + count * (6 + rank / 2) + 5 * rank * pivot

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        minima = list(map(self._problem.minimum, np.hstack(list(self.scheme.tiles(streams.copy())))))
        shifts = np.array([minimum.shift for minimum in minima])
        values = self.fit.cleaned(targets.at(shifts), targets.loadings)
        for replicate, minimum in zip(values, minima, strict=True):
            if len(minimum.lost):
                replicate[targets.move_along(minimum.lost).any(axis=0)] = np.nan
        return Refits(values, shifts)

    def dithered(self) -> Refitter:
        sample = self.fit.sample
        return replace(self, fit=self.fit.refit(replace(sample, y=dither(sample.y))))

    @cached
    def _problem(self) -> Problem:
        fit = self.fit
        columns = fit.columns / fit.root_weights
        return Problem.about(
            columns[:-1], columns[-1], fit.sample.row_weights, fit.tau, fit.sampling.of_rows, fit.vertex
        )


def _normal_density(scores: Floats) -> Floats:
    return np.asarray(np.exp(-np.square(scores) / 2) / np.sqrt(2 * np.pi))
