"""R's `glm` with the binomial family."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.compile import inlined
from bootfit.stats.kernels.elementary import exp
from bootfit.stats.kernels.rows import over_tiles
from bootfit.stats.models.conditional_logit import CONDITIONAL_LOGIT
from bootfit.stats.models.glm.binomial import binomial
from bootfit.stats.models.glm.estimator import estimator
from bootfit.stats.models.links import LOGIT


@inlined
def _row(predictor: float, y: float, _shape: float) -> tuple[float, float]:
    odds = exp(predictor)
    miss = 1 / (1 + odds)
    chance = odds * miss
    return y * miss - (1 - y) * chance, chance * miss


def _log_chance(log_odds: Floats) -> Floats:
    """SciPy's `log_expit` does not vectorise."""
    return np.asarray(np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds))))


_PLAIN = estimator(
    binomial(LOGIT, _log_chance, over_tiles(_row)),
    {Capability.BINARY, Capability.LIKELIHOOD},
    model="logistic",
    mean="probability",
    linear_predictor="the log odds",
    residual_advice="Residuals of 0 and 1 lie on two curves, and are not normal.",
)
ESTIMATOR = replace(_PLAIN, variants={"absorbed": CONDITIONAL_LOGIT})
