"""R's `quantreg::rq` (Koenker and Bassett, 1978)."""

from bootfit.contract.results import Vocabulary
from bootfit.contract.spec import Spec
from bootfit.formula import Design
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.check_loss.fit import QuantileFit
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.models.sample import Sample


def _fit(sample: Sample, _design: Design, spec: Spec) -> Fit:
    assert isinstance(spec.quantile, float)
    return QuantileFit.of(sample, spec.quantile)


ESTIMATOR = Estimator(
    fit=_fit,
    link=IDENTITY,
    offers=frozenset({Capability.LINEAR_PREDICTIONS, Capability.CHECK_LOSS}),
    vocabulary=Vocabulary(
        model="quantile",
        fitted_by="minimising the check loss",
        mean="quantile",
        residual_advice="The share of residuals below 0 should be the quantile's, from left to right.",
    ),
)
