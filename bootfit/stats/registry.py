"""Find a model, scheme or interval from its name in the spec, which is also the name of its file."""

from importlib import import_module
from typing import TYPE_CHECKING, cast, get_args

from bootfit.formula.parse import has_instruments
from bootfit.spec import IntervalName, ModelName, SchemeName, Spec
from bootfit.stats.capabilities import Capabilities, Capability

if TYPE_CHECKING:
    from bootfit.stats.intervals.method import IntervalMethod
    from bootfit.stats.models.estimator import Estimator
    from bootfit.stats.resampling.scheme import Scheme

MODELS: tuple[ModelName, ...] = get_args(ModelName)
SCHEMES: tuple[SchemeName, ...] = get_args(SchemeName)
INTERVALS: tuple[IntervalName, ...] = get_args(IntervalName)


def estimator_named(name: ModelName) -> "Estimator":
    return cast("Estimator", import_module(f"bootfit.stats.models.{name}").ESTIMATOR)


def estimator_for(spec: Spec) -> "Estimator":
    """Of a spec with one formula, which may ask for the model's instrumented form."""
    estimator = estimator_named(spec.model)
    return (
        estimator.instrumented
        if estimator.instrumented and has_instruments(spec.formula or "")
        else estimator
    )


def with_sampling(spec: Spec, offered: Capabilities) -> Capabilities:
    """What a model or a scheme still offers under the spec's clusters, and what those add."""
    if spec.is_two_way:
        return offered - {Capability.PIVOTS, Capability.WHOLE_COPIES}
    return offered | {Capability.ONE_WAY} | (set() if spec.cluster else {Capability.UNCLUSTERED})


def scheme_named(name: SchemeName) -> "type[Scheme]":
    return cast("type[Scheme]", import_module(f"bootfit.stats.resampling.{name}").SCHEME)


def interval_named(name: IntervalName) -> "IntervalMethod":
    return cast("IntervalMethod", import_module(f"bootfit.stats.intervals.{name}").METHOD)
