"""When each of the form's controls and options can apply, for the page's script to hide the rest.

A rule lists alternatives. Each gives, for some controls, the values of which one must be chosen.
"""

from collections.abc import Callable
from functools import cache
from typing import get_args

from bootfit.contract.spec import Spec, TestMethod
from bootfit.stats.capabilities import Capabilities, Capability
from bootfit.stats.intervals.method import INTERVALS, interval_named, needs_one_model
from bootfit.stats.job.combinations import KIND_FIELDS, suits_model
from bootfit.stats.job.offers import schemes_for
from bootfit.stats.job.schemes import SCHEME_FIELDS
from bootfit.stats.models.estimator import MODELS, estimator_named
from bootfit.stats.resampling.scheme import SCHEMES, Weights, scheme_named
from bootfit.stats.testing.methods import procedure_named

Rule = list[dict[str, list[str]]]

_ANY_VALUE, _AUTOMATIC = "*", ""
_FROM_THE_ROWS = frozenset({Capability.ONE_WAY, Capability.UNCLUSTERED, Capability.LAGGED_RESPONSE})


@cache
def rules() -> dict[str, Rule]:
    """By a control's name, without its row's number, or by `name=option`."""
    return _control_rules() | _option_rules()


def _control_rules() -> dict[str, Rule]:
    quantile = _models_where(lambda spec: spec.takes_quantile)
    found: dict[str, Rule] = {field: [{"kind": [kind]}] for field, kind in KIND_FIELDS.items()}
    found |= {field: _of_scheme(field) for field in SCHEME_FIELDS}
    two_way = [_AUTOMATIC, *(name for name in SCHEMES if issubclass(scheme_named(name), Weights))]
    return found | {
        "quantile": quantile,
        "models-quantile": quantile,
        "effects-model": [{"models-formula": [_ANY_VALUE]}, {"quantile": [_ANY_VALUE]}],
        "effects-time": [{"model": ["cox"]}],
        "effects-level": [{"model": ["ordinal"]}],
        "compare": _models_suiting(compare="y ~ 1"),
        "wild_weights": _models_suiting(wild_weights="webb", scheme="wild"),
        "derived-arguments": [{"derived-function": [_ANY_VALUE]}],
        "gaps": [{"order_by": [_ANY_VALUE]}],
        "target": [{"propensity": [_ANY_VALUE]}],
        **{f"replicate_{field}": [{"replicate_columns": [_ANY_VALUE]}] for field in ("type", "scale", "df")},
        "replicate_rho": [{"replicate_type": ["fay"]}],
        "within": [{"cluster": [_ANY_VALUE]}],
        "second_cluster": [{"cluster": [_ANY_VALUE], "scheme": two_way}],
    }


def _option_rules() -> dict[str, Rule]:
    found = {f"kind={kind}": _models_suiting(kind=kind) for kind in Spec.choices("kind")}
    found["effects-scale=rmst"] = [{"model": ["cox"]}]
    for scheme in SCHEMES:
        found[f"scheme={scheme}"] = [{"model": [model for model in MODELS if scheme in schemes_for(model)]}]
    for interval in INTERVALS:
        found[f"intervals-name={interval}"] = _offering(interval_named(interval).needs)
    for method in get_args(TestMethod):
        procedure = procedure_named(method)
        # A statistic of the data is smooth, whatever the job's model.
        spared = set() if procedure.refuses is needs_one_model else {Capability.SMOOTH}
        found[f"tests-method={method}"] = _offering(procedure.needs - spared)
    return found


def _of_scheme(field: str) -> Rule:
    """Left to bootfit, the scheme is one for a series only if the rows have an order."""
    schemes = [name for name in SCHEMES if field in scheme_named(name).fields]
    automatic = {"scheme": [_AUTOMATIC]}
    if all(scheme_named(name).is_for_series() for name in schemes):
        automatic["order_by"] = [_ANY_VALUE]
    return [{"scheme": list(schemes)}, automatic]


def _models_where(holds: Callable[[Spec], bool]) -> Rule:
    return [{"model": [name for name in MODELS if holds(Spec.parse({"formula": "y ~ x", "model": name}))]}]


def _models_suiting(**fields: str) -> Rule:
    return _models_where(lambda spec: suits_model(spec.model_copy(update=fields)))


def _offering(needs: Capabilities) -> Rule:
    rule: Rule = []
    for model in MODELS:
        estimator = estimator_named(model)
        offered = _FROM_THE_ROWS.union(*(each.offers for each in (estimator, *estimator.variants.values())))
        schemes = [name for name in schemes_for(model) if needs <= offered | scheme_named(name).offers]
        if schemes:
            rule.append({"model": [model], "scheme": [_AUTOMATIC, *schemes]})
    return rule
