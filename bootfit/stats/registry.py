"""Find a model, scheme or interval from its name in the spec, which is also the name of its file."""

from importlib import import_module
from typing import TYPE_CHECKING, cast, get_args

from bootfit.spec import IntervalName, ModelName, SchemeName

if TYPE_CHECKING:
    from bootfit.stats.intervals.method import IntervalMethod
    from bootfit.stats.models.estimator import Estimator
    from bootfit.stats.resampling.scheme import Scheme

MODELS: tuple[ModelName, ...] = get_args(ModelName)
SCHEMES: tuple[SchemeName, ...] = get_args(SchemeName)
INTERVALS: tuple[IntervalName, ...] = get_args(IntervalName)


def estimator_named(name: ModelName) -> "Estimator":
    return cast("Estimator", import_module(f"bootfit.stats.models.{name}").ESTIMATOR)


def scheme_named(name: SchemeName) -> "type[Scheme]":
    return cast("type[Scheme]", import_module(f"bootfit.stats.resampling.{name}").SCHEME)


def interval_named(name: IntervalName) -> "IntervalMethod":
    return cast("IntervalMethod", import_module(f"bootfit.stats.intervals.{name}").METHOD)
