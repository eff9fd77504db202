"""What `summary(lm(...))` and `confint` give."""

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.results import Classical, FitStatistics
from bootfit.stats.fit import Fit


def classical_row(fit: Fit, estimate: float, loadings: Floats, level: float) -> Classical:
    error = fit.sigma * np.hypot.reduce(loadings, initial=0.0)
    statistic, margin = estimate / error, -special.stdtrit(fit.df_residual, (1 - level) / 2) * error
    return Classical(
        std_error=error,
        statistic=statistic,
        p_value=2 * special.stdtr(fit.df_residual, -abs(statistic)),
        lower=estimate - margin,
        upper=estimate + margin,
    )


def fit_statistics(fit: Fit, intercept: bool) -> FitStatistics:
    """Without an intercept R² is uncentred, and AIC and BIC count σ as a parameter, as in R."""
    sample, rows, df = fit.sample, len(fit.residuals), fit.df_residual
    slopes, unexplained = fit.rank - intercept, fit.residuals @ fit.residuals
    explained = _explained(fit, intercept) if slopes else np.float64(0)
    r_squared = explained / (explained + unexplained)
    statistic = explained / slopes / (unexplained / df)
    log_lik = np.log(sample.root_weights).sum() - rows / 2 * (np.log(2 * np.pi * unexplained / rows) + 1)
    return FitStatistics(
        r_squared=r_squared,
        adj_r_squared=1 - (1 - r_squared) * (rows - intercept) / df,
        sigma=fit.sigma,
        statistic=statistic,
        p_value=special.fdtrc(slopes, df, statistic),
        log_lik=log_lik,
        aic=2 * (fit.rank + 1) - 2 * log_lik,
        bic=np.log(rows) * (fit.rank + 1) - 2 * log_lik,
        df_residual=df,
    )


def _explained(fit: Fit, intercept: bool) -> np.float64:
    sample = fit.sample
    y = sample.y if sample.offset is None else sample.y - sample.offset
    centred = y - np.average(y, weights=sample.weights) if intercept else y
    return np.float64(np.square((centred * sample.root_weights) @ fit.q).sum())
