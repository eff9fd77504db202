"""A fit's HC3 covariance, or with clusters its CR1, in Q's coordinates."""

import numpy as np

from bootfit.arrays import Floats, lies_within
from bootfit.stats.corrections import cr1_factor, over_leverage
from bootfit.stats.models.basis.cells import effects_rank
from bootfit.stats.models.least_squares.perturbation import gram
from bootfit.stats.models.regression import Regression
from bootfit.stats.resampling.strata import Strata


def nesting_factor(fit: Regression) -> float:
    """Take the effects nested in the clusters out of CR1's factor, as fixest and reghdfe do.

    It is for what is reported. It would cancel between a statistic and its draws, which go without it.
    """
    sample = fit.sample
    clusters = () if sample.cluster is None else sample.ways or (sample.cluster,)
    unnested = [codes for codes in sample.absorbed if not any(lies_within(codes, way) for way in clusters)]
    if len(unnested) == len(sample.absorbed):
        return 1.0
    parameters = min(len(fit.kept) + max(effects_rank(unnested), 1), fit.parameters)
    return fit.df_residual / (len(fit.residuals) - parameters)


def robust_covariance(fit: Regression, strata: Strata | None = None) -> Floats:
    if fit.groupings:
        first, second, cells = map(robust_covariance, fit.groupings)
        return first + second - cells
    if fit.sampling.bounds is not None:
        count, scores = fit.sampling.count, fit.basis.cluster_scores(fit.residuals, fit.sampling)
        if strata:  # a stratum's n / (n − 1) takes the place of CR1's
            scores = strata.centred(scores.T).T * np.sqrt(1 - 1 / count)
        covariance = scores.T @ scores * cr1_factor(count, fit.sample.observations, fit.parameters)
        return fit.basis.in_q(fit.basis.in_q(covariance).T)
    if (copies := fit.sample.copies) is not None:
        return fit.basis.gram(over_leverage(fit.residuals, fit.leverage / copies) ** 2 / copies)
    inflated = over_leverage(fit.residuals, fit.leverage)
    if strata:
        return gram(strata.centred(fit.q.T * inflated))
    return fit.basis.gram(inflated**2)
