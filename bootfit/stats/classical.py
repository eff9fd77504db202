"""What R's `summary` gives for `lm` and `glm`."""

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.results import Classical, FitStatistics
from bootfit.stats.fit import Fit
from bootfit.stats.logistic import LogisticFit


def classical_row(fit: Fit, estimate: float, loadings: Floats, level: float) -> Classical:
    df = np.inf if isinstance(fit, LogisticFit) else fit.df_residual
    error = fit.sigma * np.hypot.reduce(loadings, initial=0.0)
    statistic, margin = estimate / error, -special.stdtrit(df, (1 - level) / 2) * error
    return Classical(
        std_error=error,
        statistic=statistic,
        p_value=2 * special.stdtr(df, -abs(statistic)),
        lower=estimate - margin,
        upper=estimate + margin,
    )


def fit_statistics(fit: Fit, intercept: bool) -> FitStatistics:
    if isinstance(fit, LogisticFit):
        return _logistic_statistics(fit, intercept)
    return linear_statistics(fit, intercept or bool(fit.sample.absorbed), fit.parameters, 0.0)


def linear_statistics(fit: Fit, intercept: bool, rank: int, lost: float) -> FitStatistics:
    """Of a model within `fit` that has this rank, and `lost` more in its residual sum of squares.

    Without an intercept R² is uncentred, and AIC and BIC count σ as a parameter, as in R.
    """
    rows, slopes, unexplained = len(fit.residuals), rank - intercept, fit.residuals @ fit.residuals + lost
    explained, df = _explained(fit, intercept) - lost if slopes else np.float64(0), rows - rank
    r_squared = explained / (explained + unexplained)
    statistic = explained / slopes / (unexplained / df)
    log_lik = np.log(fit.root_weights).sum() - rows / 2 * (np.log(2 * np.pi * unexplained / rows) + 1)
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


def _explained(fit: Fit, intercept: bool) -> np.float64:
    sample = fit.sample
    y = sample.y if sample.offset is None else sample.y - sample.offset
    centred = y - np.average(y, weights=sample.weights) if intercept else y
    if sample.absorbed:
        return np.float64(np.square(centred * sample.root_weights - fit.residuals).sum())
    return np.float64(np.square((centred * sample.root_weights) @ fit.q).sum())


def _logistic_statistics(fit: LogisticFit, intercept: bool) -> FitStatistics:
    """The statistic is the likelihood ratio against the intercept alone."""
    likelihood, slopes, offset = fit.likelihood, fit.rank - intercept, fit.sample.offset
    start = np.zeros(len(fit.q)) if offset is None else offset[fit.units.order]
    constant = np.ones((int(intercept), len(start))) / np.sqrt(likelihood.weights.sum())
    null_deviance = likelihood.least_deviance(constant, start)
    ratio = max(null_deviance - fit.deviance, 0) if slopes else np.nan
    return FitStatistics(
        statistic=ratio,
        p_value=special.chdtrc(slopes, ratio),
        log_lik=-fit.deviance / 2,
        aic=fit.deviance + 2 * fit.rank,
        bic=fit.deviance + np.log(len(start)) * fit.rank,
        df_residual=fit.df_residual,
        deviance=fit.deviance,
        null_deviance=null_deviance,
    )
