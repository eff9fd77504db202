"""Formulas with lags or absorbed effects that could be fitted, but would give a plausible wrong number."""

from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Ints, lies_within
from bootfit.errors import FitError, SpecError
from bootfit.formula.design import Design
from bootfit.formula.frame import Frame
from bootfit.formula.instruments import check_instruments
from bootfit.formula.model import Model
from bootfit.formula.timeline import refuse_ties
from bootfit.results import Note
from bootfit.spec import Spec

_MOST_FRACTIONAL_LEVELS = 12
_BIASED = (
    "With an effect for each series ({}), the coefficient of a lagged response is biased (Nickell's bias)"
)


def check_names(spec: Spec, model: Model) -> None:
    """What the names alone show."""
    _refuse_ivreg(model)
    if model.formula.instrumented:
        check_instruments(model)
    if model.lags and model.formula.absorbed and not model.series:
        raise _needs_panel(spec, model.formula.absorbed[0], None)


def check_rows(spec: Spec, design: Design) -> None:
    """What takes the table's values to see."""
    check_names(spec, design.model)
    refuse_continuous(design)
    if spec.panel and design.time is not None and design.series is not None:
        need = f"Each series of {spec.panel} needs one row a time"
        refuse_ties(design.rows, [design.time, design.series], need, "It may be a pair, as in firm^plant.")
    if design.model.lags and design.series is not None and not spec.panel:
        _refuse_unknown_series(spec, design, design.series)


def check_series(spec: Spec, design: Frame) -> None:
    if design.series is not None and np.ptp(design.series):
        cause = f"The {spec.scheme} scheme is for one series, but panel names several."
        raise FitError(cause, hint="Leave scheme out to resample whole series, or pick one with subset.")
    if design.time is not None:
        others = (
            f"If rows of one time only belong together, set cluster: {spec.order_by}; if not, scheme: pairs."
        )
        refuse_ties(design.rows, [design.time], "A series needs one row a time", others)


def notes(spec: Spec, design: Design) -> Iterator[Note]:
    if design.model.lags and design.series is None and design.time is None:
        for label in (
            label
            for label, codes in design.factors.items()
            if np.count_nonzero(np.diff(codes)) == codes.max()
        ):
            message = (
                f"The rows come in runs of {label}, and lag() reaches from each run into the one before. "
                "If those are separate series, the estimates are wrong: set panel. If not, set order_by."
            )
            yield Note(code="lag_across_levels", message=message)
    if (effect := unit_effect(design)) and spec.bias_correction == "half_panel":
        message = (
            f"{_BIASED.format(effect)}. "
            "The half-panel jackknife has corrected the estimates, but for the classical rows."
        )
        yield Note(code="bias_corrected", message=message)
    elif effect and design.series is not None:
        periods = len(design.rows) / (design.series.max() + 1)
        message = (
            f"{_BIASED.format(effect)}, by about −(1 + its value)/{periods:.0f} here, "
            "and no interval allows for that. Terms that correlate with the lag are biased too."
        )
        yield Note(code="nickell_bias", message=message)


def _refuse_ivreg(model: Model) -> None:
    """ivreg lists the exogenous terms on both sides of its |. A factor that also interacts is fine."""
    formula = model.formula
    crossed = {label for term in formula.terms if len(term) > 1 for label in term}
    if not (
        both := [label for label in formula.absorbed if (label,) in formula.terms and label not in crossed]
    ):
        return
    terms = [":".join(term) for term in formula.terms]
    own = " + ".join(term for term in terms if term not in both)
    instruments = " + ".join(label for label in formula.absorbed if label not in both)
    hint = f"To absorb it, write {formula.response} ~ {own or '…'} | {' + '.join(formula.absorbed)}."
    if own and instruments:
        meant = f"{formula.response} ~ {' + '.join(both)} | {own} ~ {instruments}"
        hint = f"That is ivreg's spelling; here, write {meant}. {hint}"
    raise formula.variables[both[0]].error(f"{both[0]} is on both sides of the |.", hint)


def refuse_continuous(design: Design) -> None:
    for label, factor in design.absorbed.items():
        if factor.fractional and factor.levels > _MOST_FRACTIONAL_LEVELS:
            cause = (
                f"{label} is a continuous number, and after the | each of its "
                f"{factor.levels:,} values would get an effect of its own."
            )
            hint = (
                f"To control for it, move it before the |. If it is an instrument, write | d ~ {label}; "
                f"if its values are labels, | factor({label})."
            )
            raise FitError(cause, hint=hint)


def _refuse_unknown_series(spec: Spec, design: Design, clusters: Ints) -> None:
    """The clusters stand in for the panel, unless the model's effects suggest other units."""
    within = [label for label, codes in design.factors.items() if lies_within(codes, clusters)]
    for label in within:
        if not lies_within(clusters, design.factors[label]):
            raise _needs_panel(spec, label, ", ".join(design.model.inputs(label)))
    if design.absorbed and not design.absorbed.keys() & within:
        raise _needs_panel(spec, next(iter(design.absorbed)), spec.clusters[0])


def unit_effect(design: Design) -> str | None:
    """A factor that gives each series its own level, beside a lagged response."""
    if design.series is None or not design.model.response_lags or not np.ptp(design.series):
        return None
    return next((label for label, codes in design.factors.items() if lies_within(codes, design.series)), None)


def _needs_panel(spec: Spec, label: str, likely: str | None) -> SpecError:
    cause = f"With effects for {label}, it is not clear which rows make a series for lag()."
    hint = f"Set panel to the column that names each series{f', such as {likely}' if likely else ''}."
    if spec.order_by and not spec.cluster:
        hint += f" If the table is one series, write + factor({label})."
    return SpecError(cause, hint=hint)
