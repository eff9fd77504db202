"""What a note tells its reader to do. Each piece of advice is one that this job could follow."""

from bootfit.contract.spec import Spec
from bootfit.formula.tree import calls
from bootfit.stats.capabilities import Capability
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.study import Study


def is_binary(study: Study) -> bool:
    response = study.design.response
    return bool(((response == 0) | (response == 1)).all())


def can_be_logged(study: Study) -> bool:
    formula = study.design.model.formula
    response = formula.variables[formula.response]
    logged = any(calls(response, name) for name in ("log", "log2", "log10", "log1p"))
    return study.offers(Capability.ADDITIVE_ERRORS) and not logged and study.design.response.min() > 0


def for_skew(study: Study) -> str:
    could_be_logistic = is_binary(study) and not study.design.absorbed and isinstance(study.scheme, Weights)
    if could_be_logistic and not study.offers(Capability.BINARY):
        return "For a response of 0 and 1, model: logistic allows for that."
    if can_be_logged(study):
        return "A log of the response often removes the skew, if ratios will answer your question."
    more = f"More {'clusters' if study.sampling.clustered else 'rows'} would help"
    cannot_cap = is_binary(study) or not study.offers(Capability.ADDITIVE_ERRORS)
    return f"{more}." if cannot_cap else f"{more}, and so would capping the extreme values with pmin()."


def for_few_units(sampling: SamplingDesign) -> str:
    if sampling.clustered:
        return "Only more clusters in which it varies would help."
    return "It would help to merge rare levels, or to tame a predictor's long tail."


def for_dependence(study: Study) -> str:
    spec = study.spec
    if spec.order_by and study.design.model.response_lags and not (spec.panel or spec.strata):
        return "Add a further lag, or set scheme: block."
    if study.design.absorbed or spec.strata or spec.counts or spec.panel:
        remedy = "For groups or series, set cluster"
    else:
        series = "leave scheme out" if spec.order_by else "set order_by"
        remedy = f"For a series, {series}; for groups, set cluster"
    return f"{remedy}. Rows sorted by the response are harmless."


def for_a_rough_sd(spec: Spec) -> str:
    if spec.intervals and spec.intervals[0] not in ("jackknife", "envelope", "stretched"):
        return "Leave intervals out, and rely on the recommended one."
    return "Rely on the recommended interval."
