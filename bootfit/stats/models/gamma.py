"""R's `glm` with the gamma family and the log link."""

import numpy as np
from scipy.special import gammaln

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.compile import inlined
from bootfit.stats.kernels.elementary import exp
from bootfit.stats.kernels.rows import over_tiles
from bootfit.stats.models.glm.estimator import estimator
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.responses import check_positive
from bootfit.stats.models.links import LOG
from bootfit.stats.models.sample import Sample


@inlined
def _row(predictor: float, y: float, _shape: float) -> tuple[float, float]:
    ratio = y * exp(-predictor)
    return ratio - 1, ratio


def _deviance(predictor: Floats, y: Floats, _shape: float) -> Floats:
    excess = np.log(y) - predictor
    return np.asarray(2 * (np.expm1(excess) - excess))


def _log_likelihood(sample: Sample, deviance: float, _shape: float) -> float:
    """As R's, at a dispersion of the mean deviance."""
    total = sample.row_weights.sum()
    precision = total / deviance
    constant = precision * (np.log(precision) - 1) - gammaln(precision) - 1 / 2
    return float(total * constant - sample.row_weights @ np.log(sample.y))


ESTIMATOR = estimator(
    Family(LOG, over_tiles(_row), _deviance, _log_likelihood, check_positive, estimates_dispersion=True),
    {Capability.ABSORPTION},
    model="log-link gamma",
    ratio="ratio of means",
    mean="mean",
    linear_predictor="the log of the mean",
    residual_advice="Residuals are skewed to the right. A fan suggests a spread out of step with the mean.",
)
