"""One of a job's models, with its own quantities and the job's scheme."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula import Design
from bootfit.settings import Limits
from bootfit.spec import Spec, qualified
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.quantities import Quantities
from bootfit.stats.kernels.streams import Words, stream_key
from bootfit.stats.models.autoregressive import Autoregressive
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.registry import estimator_for, with_sampling
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Scheme, Weights
from bootfit.stats.variance.heteroskedasticity import Spread
from bootfit.stats.variance.parts import ModelPart
from bootfit.stats.variance.reduced_form import ReducedForm
from bootfit.stats.variance.sandwich import robust_covariance
from bootfit.stats.variance.variances import Variances

_CLEARLY_UNEVEN = 9.0


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    """Empty for a lone formula."""
    spec: Spec
    limits: Limits
    design: Design
    part: ModelPart
    quantities: Quantities
    small_groups: SmallGroups | None

    @property
    def fit(self) -> Fit:
        return self.part.fit

    @property
    def estimator(self) -> Estimator:
        return estimator_for(self.spec)

    @property
    def sampling(self) -> SamplingDesign:
        return self.fit.sampling

    @property
    def scheme(self) -> Scheme:
        return self.part.resampling.scheme

    @property
    def refitter(self) -> Refitter:
        return self.part.refitter

    @cached
    def variances(self) -> Variances:
        return Variances(self.part, self.quantities.estimates, self.quantities.loadings)

    @cached
    def estimands(self) -> list[ModelQuantity]:
        quantities, indices = self.quantities, range(len(self.quantities.names))
        return [
            ModelQuantity(
                quantities,
                self.variances,
                j,
                self.name,
                quantities.against.get(j, 0.0),
                self.offers(Capability.SMOOTH),
            )
            for j in indices
        ]

    def own(self, name: str) -> str:
        """The name of its own stage or array of that kind."""
        return qualified(self.name, name)

    @cached
    def scheme_covariance(self) -> Floats:
        """The fit's covariance, estimated as a studentized replicate estimates its own."""
        serial = self.refitter.serial_covariance
        return robust_covariance(self.refitter.fit) if serial is None else serial

    @cached
    def scheme_errors(self) -> Floats:
        return self.variances.errors(self.scheme_covariance)

    def offers(self, *wanted: Capability) -> bool:
        return with_sampling(self.spec, self.estimator.offers | self.scheme.offers).issuperset(wanted)

    @property
    def is_a_series(self) -> bool:
        return self.scheme.is_for_series()

    @property
    def is_a_mean(self) -> bool:
        return self.design.intercept and self.fit.rank == 1 and self.offers(Capability.ADDITIVE_ERRORS)

    @property
    def pools_residuals(self) -> bool:
        """Whether one row's or cluster's residual can stand in for another's. A single trial's cannot."""
        single_trials = self.offers(Capability.BINARY) and self.design.trials is None
        return self.offers(Capability.ONE_WAY, Capability.SMOOTH) and not (self.is_a_series or single_trials)

    def skewness(self, quantity: ModelQuantity) -> float:
        return quantity.skewness if self.pools_residuals else 0.0

    @property
    def splits_groups(self) -> bool:
        """Whether resamples break up small groups that have their own effects, which distorts the SD."""
        return (
            bool(self.small_groups)
            and isinstance(self.scheme, Weights)
            and not self.part.resampling.draws_groups
        )

    @cached
    def autoregressive(self) -> Autoregressive | None:
        rows_or_errors = self.offers(Capability.ADDITIVE_ERRORS, Capability.INDEPENDENT_UNITS)
        one_series = rows_or_errors and self.design.series is None
        return Autoregressive.of(self.design, self.fit) if one_series else None

    @cached
    def reduced_form(self) -> ReducedForm | None:
        return ReducedForm.of(self.part)

    @cached
    def clear_spread(self) -> Spread:
        """Even, unless the residuals clearly say otherwise."""
        return Spread.of(self.fit, _CLEARLY_UNEVEN if self.offers(Capability.ADDITIVE_ERRORS) else np.inf)

    def key(self, stream: str) -> Words:
        return stream_key(self.spec.seed or 0, stream)
