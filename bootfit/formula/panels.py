"""Formulas with lags or absorbed effects that could be fitted, but would give a plausible wrong number."""

from collections.abc import Iterable, Iterator

import numpy as np

from bootfit.arrays import Ints, lies_within
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, SpecError
from bootfit.formula.design import Design
from bootfit.formula.frame import Frame
from bootfit.formula.indicators import Indicators
from bootfit.formula.instruments import check_instruments
from bootfit.formula.model import Model
from bootfit.formula.timeline import refuse_ties
from bootfit.formula.tree import Call, Number, calls

_MOST_FRACTIONAL_LEVELS = 12
_BIASED = (
    "With an effect for each series ({}), the coefficient of a lagged response is biased (Nickell's bias)"
)
_CORRECTED = {
    "moments": "The method of moments corrects it, if a series' errors are uncorrelated and of one variance.",
    "half_panel": "The half-panel jackknife removes only part of that. "
    "In short or persistent series, what is left makes the intervals miss.",
}


def check_names(spec: Spec, model: Model) -> None:
    """What the names alone show."""
    if not model.formula.has_times:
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
    if (effect := unit_effect(design)) and spec.bias_correction in _CORRECTED:
        message = f"{_BIASED.format(effect)}. {_CORRECTED[spec.bias_correction]}"
        message += " The classical rows, the fit's figures and the residuals are uncorrected."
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


def effects(design: Design) -> dict[str, Ints]:
    """The codes of each factor, or interaction of factors alone, that has an effect for every level."""
    crossed = {
        term.label: cells(design, term.variables)
        for term in design.terms
        if len(term.variables) > 1 and all(design.variables[label].coded for label in term.variables)
    }
    return design.factors | crossed


def cells(design: Design, labels: Iterable[str]) -> Ints:
    """Codes for the combinations of some of the terms' variables. A matrix must be that of i()."""
    codes = np.zeros(len(design.rows), np.int64)
    for variable in (design.variables[label] for label in labels):
        data = variable.data
        levels = data if variable.coded else (data != 0) @ np.arange(1, data.shape[1] + 1)
        codes = np.unique(codes * (levels.max() + 1) + levels, return_inverse=True)[1]
    return codes


def unit_effect(design: Design) -> str | None:
    """The finest factor that gives each series its own level, beside a lagged response."""
    if design.series is None or not design.model.response_lags or not np.ptp(design.series):
        return None
    levels = {
        label: codes.max() for label, codes in effects(design).items() if lies_within(codes, design.series)
    }
    return max(levels, key=levels.__getitem__, default=None)


def unit_slopes(design: Design) -> str | None:
    """A term or factor that gives each series more than `unit_effect` does, such as a trend of its own."""
    assert design.series is not None
    every = effects(design)
    groups = every[unit_effect(design) or ""]
    for label, codes in every.items():
        if lies_within(codes, design.series) and not lies_within(groups, codes):
            return label
    for term in design.terms:
        factors = [label for label in term.variables if is_factor(design, label)]
        if term.label not in every and factors and lies_within(cells(design, factors), design.series):
            return term.label
    return None


def is_factor(design: Design, label: str) -> bool:
    tree = design.model.formula.variables[label]
    return design.variables[label].coded or isinstance(design.encoder.learnt.get(tree), Indicators)


def plain_lags(design: Design) -> dict[int, int] | None:
    """How many periods back each lag's column goes. None unless each is the response itself, at that time."""
    assert design.periods is not None
    model, periods, lags = design.model, design.periods, {}
    order = np.argsort(periods)
    for label in model.response_lags:
        terms = [term for term in design.terms if label in term.variables]
        if [term.variables for term in terms] != [(label,)] or design.variables[label].kind != "number":
            return None
        steps = sum(_steps_back(call) for call in calls(model.formula.variables[label], "lag"))
        earlier = order[np.searchsorted(periods[order], periods - steps)]
        found = periods[earlier] == periods - steps
        if not steps or not np.allclose(design.variables[label].data[found], design.response[earlier[found]]):
            return None
        lags[terms[0].columns.start] = steps
    return lags


def _steps_back(lag: Call) -> int:
    """0 if they are not written as a number."""
    if len(lag.children) == 1:
        return 1
    return next((int(child.value) for child in lag.children if isinstance(child, Number)), 0)


def _needs_panel(spec: Spec, label: str, likely: str | None) -> SpecError:
    cause = f"With effects for {label}, it is not clear which rows make a series for lag()."
    hint = f"Set panel to the column that names each series{f', such as {likely}' if likely else ''}."
    if spec.order_by and not spec.cluster:
        hint += f" If the table is one series, write + factor({label})."
    return SpecError(cause, hint=hint)
