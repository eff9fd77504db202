"""What a paper's table says was fitted."""

import re
from collections.abc import Iterator

from bootfit.contract.results import ModelSummary, Result
from bootfit.contract.spec import Spec
from bootfit.presentation import display

_MOST_RESPONSES = 3


def caption(spec: Spec) -> str:
    responses = list(dict.fromkeys(map(_response, spec.by_model().values())))
    if not 0 < len(responses) <= _MOST_RESPONSES:
        return display.title(spec)
    return f"{display.title(spec)} of {', '.join(responses)}"


def facts(result: Result, spec: Spec) -> Iterator[tuple[str, str, str]]:
    """Each fact's name, its model and its text."""
    specs = spec.by_model() or {"": spec}
    # A likelihood takes weights for precisions or counts, which sampling weights are not.
    with_aic = not any(own.is_weighted for own in specs.values())
    columns = {}
    for name, own in specs.items():
        model = (result.models or {}).get(name, result)
        columns[name] = _design(model, own) | _figures(model, with_aic)
    for fact in next(iter(columns.values())):
        yield from ((fact, name, text) for name, column in columns.items() if (text := column[fact]))


def _response(spec: Spec) -> str:
    left = re.match(r"(`[^`]*`|[^~])*", spec.formula or "")
    return left[0].strip() if left else ""


def _design(model: Result | ModelSummary, spec: Spec) -> dict[str, str | None]:
    factors = dict.fromkeys(("Absorbed", "Strata", "Sets"), "")
    factors[display.absorbed_as(model)] = display.absorbed(model)
    return {
        "Response": _response(spec),
        "Model": spec.formula and model.vocabulary.model,
        "Quantile": f"{spec.quantile}" if spec.quantile else None,
        "Fitted by": None if spec.quantile else spec.formula and model.vocabulary.fitted_by,
        "Subset": spec.subset,
        "Weights": spec.weights,
        "Propensity": spec.propensity.formula if spec.propensity else None,
        "Raked to": ", ".join(spec.calibrate or ()),
        "Absorbed effects": factors.pop("Absorbed"),
        **factors,
        "Clustered by": " and ".join(spec.clusters),
    }


def _figures(model: Result | ModelSummary, with_aic: bool) -> dict[str, str | None]:
    figures: dict[str, str | None] = {"Observations": f"{model.rows.used:,}"}
    if fit := model.fit:
        figures |= {
            "Events": display.number(fit.events) if fit.events else None,
            "Groups": display.number(fit.groups) if fit.groups else None,
            "First-stage F": ", ".join(display.number(row.statistic, 3) for row in model.first_stage or ()),
            "R²": f"{fit.r_squared:.3f}" if fit.r_squared is not None else None,
            "AIC": f"{fit.aic:,.1f}" if with_aic and fit.aic is not None else None,
        }
    return figures
