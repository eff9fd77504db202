"""The binomial distribution, for any link whose chance of no event at η is its chance of one at −η."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaln, entr

from bootfit.arrays import Floats
from bootfit.stats.kernels.rows import TileFunction
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.responses import check_events
from bootfit.stats.models.links import Link
from bootfit.stats.models.sample import Sample

_ROUNDING = 1e-12


def binomial(link: Link, log_chance: Callable[[Floats], Floats], derivatives: TileFunction) -> Family:
    def deviance(predictor: Floats, y: Floats, _shape: float) -> Floats:
        if ((y == 0) | (y == 1)).all():
            return -2 * log_chance((2 * y - 1) * predictor)
        return -2 * (y * log_chance(predictor) + (1 - y) * log_chance(-predictor) + _entropy(y))

    return Family(link, derivatives, deviance, _log_likelihood, check_events, largest=1.0)


def _log_likelihood(sample: Sample, deviance: float, _shape: float) -> float:
    if sample.trials is None:
        return -deviance / 2
    events = sample.y * sample.trials
    counts = np.array([events, sample.trials])
    if not np.allclose(counts, np.round(counts), rtol=_ROUNDING, atol=0):
        return np.nan
    orders = -np.log1p(sample.trials) - betaln(events + 1, sample.trials - events + 1)
    return float(sample.row_weights @ (orders / sample.trials - _entropy(sample.y)) - deviance / 2)


def _entropy(y: Floats) -> Floats:
    return np.asarray(entr(y) + entr(1 - y))
