"""A fit's HC3 covariance, or with clusters its CR1, in Q's coordinates."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.corrections import cr1_factor, over_leverage
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.perturbation import gram
from bootfit.stats.resampling.strata import Strata


def nesting_factor(fit: Fit) -> float:
    """Takes the effects nested in the clusters out of CR1's factor, as fixest and reghdfe do.

    It is for what is reported. It would cancel between a statistic and its draws, which go without it.
    """
    return fit.df_residual / (len(fit.residuals) - fit.unnested_parameters)


def robust_covariance(fit: Fit, strata: Strata | None = None) -> Floats:
    if fit.views:
        first, second, cells = map(robust_covariance, fit.views)
        return first + second - cells
    if fit.sampling.bounds is not None:
        count, sparse = fit.sampling.count, fit.sparse
        if sparse:
            scores = sparse.sums(fit.residuals, fit.sampling.of_rows, count)
        else:
            scores = fit.sampling.total(fit.q * fit.residuals[:, None])
        if strata:  # each stratum's own n / (n − 1) takes the place of CR1's
            scores = strata.centred(scores.T).T * np.sqrt(1 - 1 / count)
        covariance = scores.T @ scores * cr1_factor(count, len(fit.residuals), fit.parameters)
        return np.asarray(sparse.rotation @ covariance @ sparse.rotation.T if sparse else covariance)
    inflated = over_leverage(fit.residuals, fit.leverage)
    if strata:
        return gram(strata.centred(fit.q.T * inflated))
    return fit.gram(inflated**2)
