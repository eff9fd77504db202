"""What a note tells its reader to do. Each piece of advice is one that this job could follow."""

import re

from bootfit.contract.spec import Spec
from bootfit.formula.tree import Name
from bootfit.stats.capabilities import Capability
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.study import Study

_LOG = re.compile(r"(?<![a-z])(log|ln)(?![a-z])", re.IGNORECASE)
"""As in log10(price), or a column named log_price."""
_PLAIN_MEAN = re.compile(r"mean\([^()\[]+[)\[]")


def is_binary(study: Study) -> bool:
    response = study.design.response
    return bool(((response == 0) | (response == 1)).all())


def can_be_logged(study: Study) -> bool:
    logged = _LOG.search(study.design.response_name)
    return study.offers(Capability.ADDITIVE_ERRORS) and not logged and study.design.response.min() > 0


def for_skew(study: Study) -> str:
    could_be_logistic = is_binary(study) and not study.design.absorbed and isinstance(study.scheme, Weights)
    if could_be_logistic and not study.offers(Capability.BINARY):
        return "For a response of 0 and 1, model: logistic allows for that."
    if can_be_logged(study):
        return "A log of the response often removes the skew, if ratios will answer your question."
    formula = study.design.model.formula
    is_plain = isinstance(formula.variables[formula.response], Name) and not _LOG.search(formula.response)
    can_cap = is_plain and study.offers(Capability.ADDITIVE_ERRORS) and not is_binary(study)
    return _more("cluster" if study.sampling.clustered else "row", can_cap)


def for_a_skewed_statistic(quantity: Quantity) -> str:
    """A capped total is another total, a log has been tamed already, and a share has no tail to cap."""
    are_means = all(_PLAIN_MEAN.match(name) and not _LOG.search(name) for name in quantity.expression.names)
    has_share = any(source.range[0] >= 0 and source.range[1] <= 1 for source in quantity.inputs)
    return _more(quantity.resampling.unit, are_means and not has_share)


def _more(unit: str, can_cap: bool) -> str:
    if can_cap:
        return f"More {unit}s would help, and so would capping the extreme values with pmin() or pmax()."
    return f"More {unit}s would help."


def for_few_units(unit: str, of_model: bool) -> str:
    if unit == "cluster":
        return "Only more clusters in which it varies would help."
    if of_model:
        return "It would help to merge rare levels, or to tame a predictor's long tail."
    return "More rows would help."


def for_dependence(study: Study) -> str:
    spec = study.spec
    if spec.order_by and study.design.model.response_lags and not (spec.panel or spec.strata):
        return "Add a further lag, or set scheme: block."
    if study.design.absorbed or spec.strata or spec.counts or spec.panel:
        remedy = "For groups or series, set cluster"
    else:
        series = "leave scheme out" if spec.order_by else "set order_by"
        remedy = f"For a series, {series}; for groups, set cluster"
    return f"{remedy}."


def for_a_rough_sd(spec: Spec) -> str:
    if spec.intervals and spec.intervals[0] not in ("jackknife", "envelope", "stretched"):
        return "Leave intervals out, and rely on the recommended one."
    return "Rely on the recommended interval."
