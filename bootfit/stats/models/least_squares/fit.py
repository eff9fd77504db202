"""A least-squares fit, and the figures that R's `summary.lm` and `anova` give for it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bootfit.arrays import Bools, Floats
from bootfit.contract.results import FitStatistics
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.fixed_x import FixedX, SerialFixedX
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.scheme import Errors, Scheme, Weights

_LEAST_LEFT = 1e-4


@dataclass(frozen=True)
class LinearFit(Fit):
    @property
    def takes_negative_weights(self) -> bool:
        return True

    def deviances(self, predictors: Floats, y: Floats) -> Floats:
        return np.square(y - predictors)

    def statistics(self, intercept: bool) -> FitStatistics:
        return linear_statistics(self, intercept or bool(self.levels), self.parameters, 0.0)

    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        statistic = np.square(smaller.residuals - self.residuals).sum() / df / self.sigma**2
        return statistic, special.fdtrc(df, self.df_residual, statistic)

    def refit(self, sample: Sample) -> Self:
        return type(self)(sample, *solve(sample))

    def predict(self, train: Bools, test: Bools) -> Floats:
        """The rows left out are taken from the normal equations, unless a direction rests on them."""
        left_out = self.columns[:, ~train]
        products = left_out[:-1] @ left_out.T
        matrix = np.eye(self.rank) - products[:, :-1]
        if self.levels or self.first_stage or np.linalg.eigvalsh(matrix)[0] < _LEAST_LEFT:
            return super().predict(train, test)
        moves = np.linalg.solve(matrix, -products[:, -1]) @ self.columns[:-1, test] - self.residuals[test]
        return np.asarray(self.sample.y[test] + moves / self.root_weights[test])

    def refitter(self, scheme: Scheme) -> Refitter:
        if isinstance(scheme, Weights):
            return Reweighted(self, scheme)
        assert isinstance(scheme, Errors)
        return SerialFixedX(self, scheme) if scheme.is_for_series() else FixedX(self, scheme)


def fit_linear(sample: Sample) -> LinearFit:
    return LinearFit(sample, *solve(sample))


def linear_statistics(fit: Fit, intercept: bool, rank: int, lost: float) -> FitStatistics:
    """Describe a model within `fit` that has this rank, and `lost` more in its residual sum of squares.

    Without an intercept R² is uncentred, and AIC and BIC count σ as a parameter, as in R.
    """
    rows, slopes, unexplained = (
        fit.sample.observations,
        rank - intercept,
        fit.residuals @ fit.residuals + lost,
    )
    explained, df = _explained(fit, intercept) - lost if slopes else np.float64(0), rows - rank
    r_squared = explained / (explained + unexplained)
    statistic = explained / slopes / (unexplained / df)
    log_lik = (_log_weights(fit.sample) - rows * (np.log(2 * np.pi * unexplained / rows) + 1)) / 2
    return FitStatistics(
        r_squared=r_squared,
        adj_r_squared=1 - (1 - r_squared) * (rows - intercept) / df,
        sigma=np.sqrt(unexplained / df),
        statistic=statistic,
        p_value=special.fdtrc(slopes, df, statistic),
        log_lik=log_lik,
        aic=2 * (rank + 1) - 2 * log_lik,
        bic=np.log(rows) * (rank + 1) - 2 * log_lik,
        df_residual=df,
    )


def _log_weights(sample: Sample) -> float:
    if sample.true_rows:
        return sample.true_rows.log_weights
    if sample.weights is None:
        return 0.0
    return float((sample.row_copies * np.log(sample.weights / sample.row_copies)).sum())


def _explained(fit: Fit, intercept: bool) -> np.float64:
    sample = fit.sample
    y = sample.y if sample.offset is None else sample.y - sample.offset
    if intercept and y.min() == y.max():  # Its weighted mean may be rounded to another number.
        return np.float64(0)
    centred = y - np.average(y, weights=sample.weights) if intercept else y
    if sample.absorbed:
        return np.float64(np.square(centred * sample.root_weights - fit.residuals).sum())
    return np.float64(np.square((centred * sample.root_weights) @ fit.q).sum())
