"""The trial that tests/reference/quantities.R simulated, R's answers on it, and plain weighted statistics."""

import json

import numpy as np
import pandas as pd
from scipy import special, stats

from bootfit.stats.job import steps
from bootfit.stats.names import REPLICATES, SECTION_ARRAYS
from tests.stats.designs import TESTS, read
from tests.stats.twins import drawn

R = json.loads((TESTS / "reference" / "quantities.json").read_text())
TRIAL = read("trial")

_MODELS = {
    "linear": (lambda eta: eta, np.ones_like, np.ones_like),
    "logistic": (special.expit, stats.logistic.pdf, lambda mean: mean * (1 - mean)),
    "probit": (special.ndtr, stats.norm.pdf, lambda mean: mean * (1 - mean)),
    "poisson": (np.exp, np.exp, lambda mean: mean),
    "gamma": (np.exp, np.exp, np.square),
}
"""Each one's mean, that mean's slope, and its variance."""


def enlarged(times):
    """More rows and firms than one tile of weights holds."""
    frame = pd.concat([TRIAL] * times, ignore_index=True)
    noise = np.random.default_rng(0).normal(size=(2, len(frame)))
    return frame.assign(y=frame.y + noise[0], z=frame.z + noise[1], firm=frame.index * 7 % 1100)


def estimates(rows):
    return [each.estimate for each in rows]


def replicates(finished, section):
    return drawn(finished, REPLICATES, SECTION_ARRAYS[section])


def resampled(frame, finished, k):
    """Replicate k's rows. `drawn` is what the scheme gave each, and `weight` that times the job's weights."""
    resample, weights = steps.replay(finished.job, k), finished.spec.weights
    rows = frame.iloc[np.array(resample.rows) - 1].assign(drawn=resample.multipliers)
    rows["weight"] = rows.drawn * (rows[weights] if weights else 1)
    return rows[rows.drawn > 0].reset_index(drop=True)


def mean(rows, values):
    return np.average(values, weights=rows.weight) if len(rows) else np.nan


def cov(rows, one, other):
    count = rows.drawn.sum()
    return mean(rows, (one - mean(rows, one)) * (other - mean(rows, other))) * count / (count - 1)


def quantile(rows, values, probability, counted):
    if not len(rows):
        return np.nan
    if counted:
        return np.quantile(np.repeat(values, rows.drawn.astype(int)), probability)
    order = np.argsort(values.to_numpy())
    shares = rows.weight.to_numpy()[order].cumsum() / rows.weight.sum()
    return values.to_numpy()[order][np.argmax(shares >= probability - 1e-12)]


def matrix(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns]).astype(float)


def fitted(model, x, y, weights, offset=0.0):
    """Plain scoring steps. Under separation they go on until the means are at their limits."""
    inverse, slope, variance = _MODELS[model]
    y, weights, offset = np.asarray(y, float), np.asarray(weights, float), np.asarray(offset)
    coefficients = np.zeros(x.shape[1])
    coefficients[0] = np.log(y.mean()) if inverse is np.exp else 0.0
    for _ in range(1 if model == "linear" else 25):
        eta = x @ coefficients + offset
        precision = np.sqrt(weights / np.maximum(variance(inverse(eta)), 1e-14))
        coefficients += np.linalg.lstsq(
            x * (precision * slope(eta))[:, None], precision * (y - inverse(eta))
        )[0]
    return coefficients


def predicted(model, eta):
    return _MODELS[model][0](eta)
