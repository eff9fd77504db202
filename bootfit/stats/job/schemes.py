"""A job's scheme: the default, and what each one refuses."""

from bootfit.contract.spec import SchemeName, Spec
from bootfit.errors import SpecError
from bootfit.formula.submission import Reading
from bootfit.stats.capabilities import Capability
from bootfit.stats.job.offers import has_additive_errors, model_name
from bootfit.stats.job.repeats import obstacle
from bootfit.stats.job.tiled.rules import goes_by_tiles, obstacle_to_tiles
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.resampling.scheme import SCHEMES, Errors, scheme_named

SCHEME_FIELDS = ("cluster", "strata", "block_type", "block_length", "population", "replicate_weights")
_OBSTACLES = {"multinomial": obstacle, "buckets": obstacle_to_tiles}


def scheme_for(spec: Spec, groups: SmallGroups | None, needs_rows: bool, needs_copies: bool) -> SchemeName:
    """The scheme, which `with_defaults` leaves open where it depends on a factor or a function."""
    if spec.scheme or needs_copies:
        return spec.scheme or "pairs"
    if spec.strata or not groups:
        return "rescaled" if spec.strata else "pairs"
    if all(map(has_additive_errors, spec.by_model().values())) and not (
        spec.cluster or spec.compare or needs_rows
    ):
        return "wild"
    return "rescaled" if groups.drawn_whole else "pairs"


def default_scheme(spec: Spec, reading: Reading) -> SchemeName:
    if spec.replicate_weights or spec.population:
        return "supplied" if spec.replicate_weights else "rescaled"
    if goes_by_tiles(spec, reading):
        return "buckets"
    models = reading.models.values()
    if spec.order_by and not (
        spec.cluster or spec.panel or (models and all(model.response_lags for model in models))
    ):
        alone = spec.formula is not None and not (reading.resamples_rows or spec.effects)
        return "sieve" if alone and has_additive_errors(spec) else "block"
    return "rescaled" if spec.strata and "calibrated" not in (spec.intervals or ()) else "pairs"


def may_leave_pairs(spec: Spec) -> bool:
    absorbs = any(
        Capability.ABSORPTION in estimator_for(model_spec).offers for model_spec in spec.by_model().values()
    )
    plain = absorbs and spec.kind == "bootstrap"
    return plain and not spec.strata and "calibrated" not in (spec.intervals or ())


def check_scheme(spec: Spec, reading: Reading, name: SchemeName) -> None:
    scheme = scheme_named(name)
    if scheme.is_for_series() and spec.panel and not spec.subset:
        cause = f"The {name} scheme is for one series, but panel names several."
        raise SpecError(cause, hint="Leave scheme out to resample whole series, or pick one with subset.")
    if scheme.is_for_series() and spec.counts and spec.scheme:
        cause = f"counts cannot be used with the {name} scheme: the copies of a row have no order."
        raise SpecError(cause, hint="For a series of averages, use weights.")
    if name in _OBSTACLES and (what := _OBSTACLES[name](spec, reading)):
        raise SpecError(f"The {name} scheme does not go with {what}.", hint="Use scheme: pairs.")
    valid, instead = list(SCHEMES), f"Use scheme: {'block' if scheme.is_for_series() else 'pairs'}."
    for model_spec in spec.by_model().values():
        valid = [
            candidate
            for candidate in valid
            if scheme_named(candidate).needs <= estimator_for(model_spec).offers
        ]
        if name not in valid:
            cause = (
                f"The {name} scheme adds errors to fitted values, as the {model_name(model_spec)} "
                "model cannot."
            )
            raise SpecError(cause, hint=instead)
    if issubclass(scheme, Errors) and reading.resamples_rows:
        cause = f"The {name} scheme keeps the rows fixed, so a statistic of them would not vary as it should."
        raise SpecError(cause, hint=instead)
    if spec.models and Capability.SHARED_DRAWS not in scheme.offers:
        raise SpecError(
            f"The {name} scheme draws each model's own errors, so models cannot share it.", hint=instead
        )
    for field in SCHEME_FIELDS:
        if getattr(spec, field) is not None and field not in scheme.fields:
            general = (other for other in valid if other not in _OBSTACLES)
            others = [other for other in general if field in scheme_named(other).fields]
            hint = f"Use scheme: {' or '.join(others)}, or drop {field}."
            raise SpecError(f"{field} has no meaning with the {name} scheme.", hint=hint)
    if (
        scheme.is_for_series()
        and issubclass(scheme, Errors)
        and any(model.response_lags for model in reading.models.values())
    ):
        cause = f"The {name} scheme holds the predictors fixed, so it cannot have a lag of the response."
        raise SpecError(cause, hint="Use scheme: pairs, or block if the residuals are still correlated.")
