"""One of a job's models: its design, its coefficients and the job's scheme."""

from dataclasses import dataclass

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec, qualified
from bootfit.formula import Design, NewRows
from bootfit.formula.staggered import Timing
from bootfit.settings import Limits
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability, with_sampling
from bootfit.stats.kernels.streams import Words, stream_key
from bootfit.stats.models.autoregressive import Autoregressive
from bootfit.stats.models.estimator import Estimator, estimator_for
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Scheme, Weights
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.variance.geometry import Geometry
from bootfit.stats.variance.reduced_form import ReducedForm
from bootfit.stats.variance.sandwich import robust_covariance


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    """Empty for a lone formula."""
    spec: Spec
    limits: Limits
    design: Design
    coefficients: Coefficients
    small_groups: SmallGroups | None
    timing: Timing
    excerpt: "Study | None" = None
    """If its own rows only stand in for buckets: some true rows, with their residuals from its estimates."""

    @property
    def with_rows(self) -> "Study":
        """For a plot or a note that looks at single rows."""
        return self.excerpt or self

    @property
    def fit(self) -> Fit:
        return self.coefficients.fit

    @property
    def geometry(self) -> Geometry:
        return self.coefficients.geometry

    @property
    def estimator(self) -> Estimator:
        return estimator_for(self.spec)

    @property
    def sampling(self) -> SamplingDesign:
        return self.fit.sampling

    @property
    def scheme(self) -> Scheme:
        return self.coefficients.resampling.scheme

    @property
    def refitter(self) -> Refitter:
        return self.coefficients.refitter()

    def qualified(self, name: str) -> str:
        """What the job calls this model's term, stage or array of that name."""
        return qualified(self.name, name)

    @cached
    def new_rows(self) -> NewRows | None:
        return self.design.encode(self.spec.predict) if self.spec.predict else None

    @cached
    def scheme_covariance(self) -> Floats:
        """The fit's covariance, estimated as a studentized replicate estimates its own."""
        serial = self.refitter.serial_covariance
        return robust_covariance(self.refitter.fit) if serial is None else serial

    @cached
    def scheme_errors(self) -> Floats:
        return self.coefficients.errors(self.scheme_covariance)

    def offers(self, *wanted: Capability) -> bool:
        return with_sampling(self.spec, self.estimator.offers | self.scheme.offers).issuperset(wanted)

    @property
    def is_a_series(self) -> bool:
        return self.scheme.is_for_series()

    @property
    def has_plain_trials(self) -> bool:
        """Whether each row is one independent trial, so that the model's own variance is right."""
        plain_rows = self.design.weights is None and not (self.sampling.clustered or self.sampling.strata)
        plain_rows &= not self.spec.population
        return plain_rows and self.offers(
            Capability.BINARY, Capability.LIKELIHOOD, Capability.INDEPENDENT_UNITS
        )

    @property
    def splits_groups(self) -> bool:
        """Whether resamples break up small groups that have their own effects, which distorts the SD."""
        draws_groups = self.coefficients.resampling.draws_groups
        return bool(self.small_groups) and isinstance(self.scheme, Weights) and not draws_groups

    @cached
    def autoregressive(self) -> Autoregressive | None:
        rows_or_errors = self.offers(Capability.ADDITIVE_ERRORS, Capability.INDEPENDENT_UNITS)
        one_series = rows_or_errors and self.design.series is None
        return Autoregressive.of(self.design, self.fit) if one_series else None

    @cached
    def reduced_form(self) -> ReducedForm | None:
        return ReducedForm.of(self.geometry)

    def key(self, stream: str) -> Words:
        return stream_key(self.spec.seed or 0, stream)
