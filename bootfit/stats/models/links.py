"""How a model's mean follows from its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logit, ndtr, ndtri

from bootfit.arrays import Floats
from bootfit.stats.kernels.elementary import LARGEST_POWER, exponentiate


@dataclass(frozen=True)
class Link:
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """The mean's derivative in the linear predictor."""
    predictor: Callable[[Floats], Floats]
    """The inverse of `mean`."""
    curvature: Callable[[Floats], Floats]
    """The mean's second derivative over its first."""
    ratio: Literal["odds_ratio", "rate_ratio", "hazard_ratio"] | None = None
    """The field of a term that holds the exponential of its coefficient, where that has a meaning."""


@np.errstate(over="ignore")
def _logistic(log_odds: Floats) -> Floats:
    """SciPy's `expit` does not vectorise, and on most CPUs nor does NumPy's `exp`."""
    odds = np.negative(log_odds, order="C", dtype=float)
    if np.ndim(odds) != 2 or not np.isfinite(odds.sum()):
        return np.asarray(1 / (1 + np.exp(odds)))
    exponentiate(odds, np.zeros(odds.shape[1]), LARGEST_POWER)
    odds += 1
    return np.asarray(np.reciprocal(odds, out=odds))


def _logistic_density(log_odds: Floats) -> Floats:
    chance = _logistic(log_odds)
    return np.asarray(chance * (1 - chance))


def _normal_density(score: Floats) -> Floats:
    return np.asarray(np.exp(-np.square(score) / 2) / np.sqrt(2 * np.pi))


IDENTITY = Link(np.asarray, np.ones_like, np.asarray, np.zeros_like)
LOGIT = Link(_logistic, _logistic_density, logit, lambda log_odds: 1 - 2 * _logistic(log_odds), "odds_ratio")
PROBIT = Link(ndtr, _normal_density, ndtri, np.negative)
LOG = Link(np.exp, np.exp, np.log, np.ones_like, "rate_ratio")
