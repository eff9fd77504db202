"""MASS's `glm.nb`. The shape is 1 / θ, so that counts with no overdispersion have the Poisson's, 0."""

import numpy as np
from scipy.special import betaln, xlog1py

from bootfit.arrays import Floats
from bootfit.stats.kernels.compile import inlined, polynomial
from bootfit.stats.kernels.elementary import exp, log
from bootfit.stats.kernels.rows import over_tiles
from bootfit.stats.models.glm.estimator import estimator
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.responses import check_counts
from bootfit.stats.models.links import LOG
from bootfit.stats.models.poisson import FAMILY as POISSON
from bootfit.stats.models.sample import Sample

_LARGE_THETA = 8
# For a large x, log x − ψ(x) is 1 / 2x and this series in 1 / x², over x² (Abramowitz and Stegun, 6.3.18).
_digamma_series = polynomial([1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12])
_log_series = polynomial([(-1) ** k / (k + 2) for k in range(9)])


@inlined
def _row(predictor: float, y: float, shape: float) -> tuple[float, float]:
    mean = exp(predictor)
    shrink = 1 / (1 + shape * mean)
    return (y - mean) * shrink, mean * shrink * (1 + shape * y) * shrink


@inlined
def _shape_row(predictor: float, y: float, shape: float) -> tuple[float, float]:
    """θ² (u − log(1 + u)) with u = (y − μ) / (θ + μ), and the digammas' part. Neither cancels as θ grows."""
    mean = exp(predictor)
    shrink = 1 / (1 + shape * mean)
    gradient = (y - mean) * shrink
    u = shape * gradient
    curve = _log_series(u) if abs(u) < 0.03 else (u - log((1 + shape * y) * shrink)) / (u * u)
    return gradient * gradient * curve + _digammas(y, shape), (mean * shrink) ** 2 / 2


@inlined
def _digammas(y: float, shape: float) -> float:
    """θ² times the change in log x − ψ(x) from θ to θ + y."""
    if shape * _LARGE_THETA > 1:
        return (_log_less_digamma(1 / shape + y) - _log_less_digamma(1 / shape)) / (shape * shape)
    share = 1 / (1 + shape * y)
    series = share * share * _digamma_series((shape * share) ** 2) - _digamma_series(shape * shape)
    return float(series - y * share / 2)


@inlined
def _log_less_digamma(x: float) -> float:
    """By ψ(x + 1) = ψ(x) + 1 / x, up to where the series holds. The reciprocals are summed as a fraction."""
    above, below = 0.0, 1.0
    for k in range(_LARGE_THETA):
        above, below = above * (x + k) + below, below * (x + k)
    inverse = 1 / (x + _LARGE_THETA)
    series = inverse / 2 + inverse * inverse * _digamma_series(inverse * inverse)
    return float(series + above / below + log(x * inverse))


def _deviance(predictor: Floats, y: Floats, shape: float) -> Floats:
    if not shape:
        return POISSON.deviance(predictor, y, shape)
    mean = np.exp(predictor)
    of_count = xlog1py(y, (y - mean) / (mean * (1 + shape * y)))
    return np.asarray(2 * (of_count - (np.log1p(shape * y) - np.log1p(shape * mean)) / shape))


def _log_likelihood(sample: Sample, deviance: float, shape: float) -> float:
    if not shape:
        return POISSON.log_likelihood(sample, deviance, shape)
    y, theta = sample.y, 1 / shape
    chances = theta * np.log1p(y / theta) + xlog1py(y, theta / np.where(y > 0, y, 1))
    return float(-sample.row_weights @ (betaln(theta, y + 1) + np.log(theta + y) + chances) - deviance / 2)


ESTIMATOR = estimator(
    Family(LOG, over_tiles(_row), _deviance, _log_likelihood, check_counts, shape=over_tiles(_shape_row)),
    set(),
    model="negative binomial",
    mean="mean",
    linear_predictor="the log of the mean",
    residual_advice="Small counts lie on curves, and their residuals are skewed to the right.",
)
