"""What a job's model, scheme and rows offer, and so which methods it may use."""

from typing import get_args

from bootfit.contract.spec import IntervalName, ModelName, SchemeName, Spec, TestMethod
from bootfit.stats.capabilities import Capabilities, Capability, with_sampling
from bootfit.stats.intervals.method import INTERVALS, interval_named
from bootfit.stats.models.estimator import estimator_for, estimator_named
from bootfit.stats.resampling.scheme import SCHEMES, scheme_named
from bootfit.stats.testing.methods import procedure_named

_BY_QUANTITY = ("order", "placebo")
"""These serve a few kinds of quantity, whatever the model."""


def schemes_for(model: ModelName) -> list[SchemeName]:
    """Those that a user may choose. A survey's own replicates imply theirs."""
    offered = estimator_named(model).offers
    schemes = {name: scheme_named(name) for name in SCHEMES if name != "supplied"}
    return [
        name for name, scheme in schemes.items() if scheme.needs <= offered and not scheme.excludes & offered
    ]


def intervals_for(offered: Capabilities) -> list[IntervalName]:
    return [name for name in INTERVALS if interval_named(name).needs <= offered and name not in _BY_QUANTITY]


def tests_for(offered: Capabilities) -> list[TestMethod]:
    return [
        name
        for name in get_args(TestMethod)
        if procedure_named(name).needs <= offered and name not in _BY_QUANTITY
    ]


def capabilities(spec: Spec, lags_response: bool = False) -> Capabilities:
    """What the job's model, scheme and rows offer together."""
    offered = with_sampling(spec, estimator_for(spec).offers | scheme_named(spec.scheme or "pairs").offers)
    if lags_response and not (spec.cluster or spec.panel):
        offered |= {Capability.LAGGED_RESPONSE}
    return offered


def has_additive_errors(spec: Spec) -> bool:
    return Capability.ADDITIVE_ERRORS in estimator_for(spec).offers


def model_name(spec: Spec) -> str:
    return estimator_for(spec).vocabulary.model
