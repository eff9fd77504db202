"""R's `glm` with the binomial family and the probit link."""

import math

from scipy.special import log_ndtr

from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.compile import inlined
from bootfit.stats.kernels.elementary import exp, mills_ratio
from bootfit.stats.kernels.rows import over_tiles
from bootfit.stats.models.glm.binomial import binomial
from bootfit.stats.models.glm.estimator import estimator
from bootfit.stats.models.links import PROBIT


@inlined
def _row(predictor: float, y: float, _shape: float) -> tuple[float, float]:
    """An outcome's gradient is the density over its chance."""
    size = abs(predictor)
    density = exp(-size * size / 2) * (1 / math.sqrt(2 * math.pi))
    ratio = mills_ratio(size)
    likely, unlikely = density / (1 - density * ratio), 1 / ratio
    up = likely if predictor > 0 else unlikely
    down = unlikely if predictor > 0 else likely
    return y * up - (1 - y) * down, y * up * (up + predictor) + (1 - y) * down * (down - predictor)


ESTIMATOR = estimator(
    binomial(PROBIT, log_ndtr, over_tiles(_row)),
    {Capability.BINARY, Capability.LIKELIHOOD},
    model="probit",
    mean="probability",
    linear_predictor="the probit",
    residual_advice="Residuals of 0 and 1 lie on two curves, and are not normal.",
)
