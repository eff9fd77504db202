"""R's `lm`."""

from bootfit.contract.results import Vocabulary
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.models.mixed import MIXED
from bootfit.stats.models.two_stage.estimator import TWO_STAGE

ESTIMATOR = Estimator(
    fit=lambda sample, _design, _spec: fit_linear(sample),
    link=IDENTITY,
    offers=frozenset(
        {
            Capability.ADDITIVE_ERRORS,
            Capability.LINEAR_PREDICTIONS,
            Capability.SMOOTH,
            Capability.GEOMETRY,
            Capability.PIVOTS,
            Capability.ABSORPTION,
        }
    ),
    vocabulary=Vocabulary(),
    variants={"instruments": TWO_STAGE, "random": MIXED},
)
