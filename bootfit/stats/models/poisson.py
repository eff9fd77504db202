"""R's `glm` with the Poisson family, and fixest's `fepois`. The response need not be whole."""

import numpy as np
from scipy.special import gammaln, xlogy

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.kernels.compile import inlined
from bootfit.stats.kernels.elementary import exp
from bootfit.stats.kernels.rows import over_tiles
from bootfit.stats.models.glm.estimator import estimator
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.responses import check_counts, in_empty_groups
from bootfit.stats.models.links import LOG
from bootfit.stats.models.sample import Sample


@inlined
def _row(predictor: float, y: float, _shape: float) -> tuple[float, float]:
    mean = exp(predictor)
    return y - mean, mean


def _deviance(predictor: Floats, y: Floats, _shape: float) -> Floats:
    excess = predictor - np.log(np.where(y > 0, y, 1))
    return 2 * np.where(y > 0, y * (np.expm1(excess) - excess), np.exp(predictor))


def _log_likelihood(sample: Sample, deviance: float, _shape: float) -> float:
    y = sample.y
    if (y != np.round(y)).any():
        return np.nan
    return float(sample.row_weights @ (xlogy(y, y) - y - gammaln(y + 1)) - deviance / 2)


FAMILY = Family(LOG, over_tiles(_row), _deviance, _log_likelihood, check_counts)
ESTIMATOR = estimator(
    FAMILY,
    {Capability.LIKELIHOOD, Capability.ABSORPTION},
    empty_groups=in_empty_groups,
    model="Poisson",
    mean="mean",
    linear_predictor="the log of the mean",
    residual_advice="Small counts lie on curves. A spread well beyond ±2 is more than the Poisson's.",
)
