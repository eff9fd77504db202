"""A paper's table as plain text, with a column for each model. Markdown and LaTeX only dress it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from bootfit.contract.results import ModelSummary, Result, RowSection, Term
from bootfit.contract.spec import Spec
from bootfit.presentation.display import (
    MISSING,
    RATIOS,
    TARGETS,
    absorbed,
    absorbed_as,
    adds_mean_residuals,
    model_of,
    number,
    predicted,
    predicted_scale,
    ratio_name,
    replication,
    share,
    stated_p,
    with_level,
)

Fitted = Result | ModelSummary
_TITLES: dict[RowSection, str] = {
    "adoption": "Staggered adoption",
    "standardized": "Standardized coefficients",
    "terms": "Coefficients",
    "components": "Variance components",
    "effects": "Average effects",
    "derived": "Derived quantities",
    "predictions": "Predictions",
}
_METHODS = {"anderson_rubin": "Anderson-Rubin", "bca": "BCa", "conditional": "conditional likelihood ratio"}
_DESIGN = {
    "strata": "within strata of",
    "weights": "weighted by",
    "counts": "counted by",
    "population": "with the finite population correction from",
    "order_by": "in order of",
    "subset": "on the rows with",
}
_FIGURES: dict[str, Callable[[Fitted], str | None]] = {
    "Observations": lambda model: f"{model.rows.used:,}",
    "Events": lambda model: number(model.fit.events) if model.fit and model.fit.events else "",
    "Groups": lambda model: number(model.fit.groups) if model.fit and model.fit.groups else "",
    "Absorbed effects": lambda model: absorbed(model) * (absorbed_as(model) == "Absorbed"),
    "Strata": lambda model: absorbed(model) * (absorbed_as(model) == "Strata"),
    "Sets": lambda model: absorbed(model) * (absorbed_as(model) == "Sets"),
    "First-stage F": lambda model: ", ".join(number(each.statistic, 3) for each in model.first_stage or ()),
    "R²": lambda model: f"{model.fit.r_squared:.3f}" if model.fit and model.fit.r_squared is not None else "",
    "AIC": lambda model: f"{model.fit.aic:,.1f}" if model.fit and model.fit.aic is not None else "",
}


@dataclass(frozen=True)
class Entry:
    estimate: str
    interval: str


@dataclass(frozen=True)
class Panel:
    title: str
    rows: Sequence[tuple[str, Sequence[Entry | None]]]


@dataclass(frozen=True)
class PaperTable:
    headings: Sequence[str]
    panels: Sequence[Panel]
    figures: Sequence[tuple[str, Sequence[str]]]
    note: str

    @classmethod
    def of(cls, result: Result, spec: Spec) -> Self:
        models: Mapping[str, Fitted] = result.models or {"": result}
        panels = [
            _panel(result, spec, section, list(models)) for section in _TITLES if result.section(section)
        ]
        panels += _ratios(result, spec, list(models))
        # A likelihood takes weights for precisions or counts, which sampling weights are not.
        weighted = any(each.weights or each.propensity or each.calibrate for each in spec.by_model().values())
        shown = {name: figure for name, figure in _FIGURES.items() if not (name == "AIC" and weighted)}
        figures = [(name, [figure(each) or "" for each in models.values()]) for name, figure in shown.items()]
        if len(kinds := [each.vocabulary.model for each in models.values()]) > 1 and len(set(kinds)) > 1:
            figures.insert(0, ("Model", kinds))
        if spec.cluster and result.units:
            figures.insert(
                1, ("Clusters" + " (the fewer)" * spec.is_two_way, [f"{result.units:,}"] * (len(models) == 1))
            )
        response = (spec.formula or "").partition("~")[0].strip() or "Estimate"
        headings = [name or response for name in models]
        return cls(
            headings, panels, [each for each in figures if any(each[1])], " ".join(_note(result, spec))
        )


def _panel(result: Result, spec: Spec, section: RowSection, models: list[str]) -> Panel:
    """A quantity of no one model stands in the first column."""
    rows: dict[tuple[str, int], list[Entry | None]] = {}
    new_rows = {row.term: with_level(values, row) for row, values in predicted(result, spec)}
    for row in result.section(section):
        model = model_of(row, result) if section != "derived" else None
        name = row.term.removeprefix(f"{model}$") if model else row.term
        if section == "predictions":
            name = new_rows[row.term]
        owners = (each.model for each in spec.effects or () if section == "effects" and each.name == row.term)
        column = models.index(model or next(filter(None, owners), models[0]))
        # Two coefficients of a model can have one name.
        repeats = sum(key[0] == name and entries[column] is not None for key, entries in rows.items())
        rows.setdefault((name, repeats), [None] * len(models))[column] = _entry(row)
    return Panel(_TITLES[section], [(name, entries) for (name, _), entries in rows.items()])


def _entry(row: Term) -> Entry:
    """All three numbers have the decimals that show the interval's width to three digits."""
    interval = row.intervals[row.recommended]
    if row.estimate is None:
        return Entry(MISSING, "")
    bounded = interval.lower is not None and interval.upper is not None
    size = ((interval.upper or 0) - (interval.lower or 0) if bounded else 0) or abs(row.estimate) or 1
    decimals = max(2 - math.floor(math.log10(size)), 0)

    def shown(value: float | None) -> str:
        if value is None:
            return MISSING
        return f"{value:.3g}" if decimals > 8 or abs(value) >= 1e12 else f"{value:,.{decimals}f}"

    ends = shown(interval.lower), shown(interval.upper)
    return Entry(shown(row.estimate), f"[{('; ' if ',' in ''.join(ends) else ', ').join(ends)}]")


def _ratios(result: Result, spec: Spec, models: list[str]) -> Iterator[Panel]:
    for field in RATIOS:
        rows = [
            row.model_copy(update={"estimate": ratio.estimate, "intervals": {row.recommended: ratio}})
            for row in result.terms
            if (ratio := getattr(row, field)) and not row.term.endswith("(Intercept)")
        ]
        if rows:
            title = ratio_name(field, result).replace("ratio", "ratios").capitalize()
            yield replace(
                _panel(result.model_copy(update={"terms": rows}), spec, "terms", models), title=title
            )


def _note(result: Result, spec: Spec) -> Iterator[str]:
    rows = result.quantities()
    methods = dict.fromkeys(
        _METHODS.get(row.recommended, row.recommended) for row in rows if row.estimate is not None
    )
    yield f"In brackets, {share(spec.level)} intervals ({', '.join(methods)})."
    design = [f"{words} {getattr(spec, field)}" for field, words in _DESIGN.items() if getattr(spec, field)]
    clustered = [f"clustered by {' and '.join(spec.clusters)}"] * bool(spec.cluster)
    supplied = spec.replicate_weights
    kind = (
        f"replicate weights ({replication(supplied)})" if supplied else f"{spec.scheme} bootstrap replicates"
    )
    yield f"{', '.join([f'{result.replicates:,} {kind}', *clustered, *design])}."
    yield from _learnt_weights(result, spec)
    yield from _adoption(result)
    if scale := None if result.models else result.vocabulary.linear_predictor:
        yield f"The model is {result.vocabulary.model}, and its coefficients are on {scale}."
    scales = dict.fromkeys(predicted_scale(row, result) for row in result.predictions or ())
    if scales.keys() - {"mean"}:
        yield f"A prediction is the row's {' or '.join(scales)}."
    if scales.keys() & RATIOS.values():
        yield "Such a ratio is to a row with each term at its mean, or at 0 if it is 0 or 1."
    if result.derived and len(result.models or ()) > 1:
        yield "The derived quantities stand in the first column, whichever models they use."
    yield from (note.message for note in result.notes if note.code == "rows_skipped")
    if any(note.code == "weak_instruments" for note in result.notes):
        yield "The instruments are weak."
    if any(
        None in (row.intervals[row.recommended].lower, row.intervals[row.recommended].upper) for row in rows
    ):
        yield f"A {MISSING} is a number that the data cannot give."


def _learnt_weights(result: Result, spec: Spec) -> Iterator[str]:
    if spec.calibrate:
        yield f"Weights are raked to the totals of {', '.join(spec.calibrate)} in each replicate."
    if spec.propensity:
        yield (
            f"Propensity weights for {TARGETS[spec.propensity.target]}, from {spec.propensity.formula}, "
            "are refitted in each replicate."
        )
    if adds_mean_residuals(result):
        yield "The treatment's effects add each arm's weighted mean residual."
    own = [name for name, each in (spec.models or {}).items() if each.weights]
    if own and (spec.calibrate or spec.propensity):
        yield f"These models have their own weights instead: {', '.join(own)}."


def _adoption(result: Result) -> Iterator[str]:
    if result.staggering:
        yield "Staggered adoption is by imputation (Borusyak, Jaravel and Spiess 2024; Gardner 2022)."
    for prefix, each in (result.staggering or {}).items():
        if (test := each.earlier_periods) and test.p_value is not None:
            where = f" in {prefix.partition('$')[0]}" if "$" in prefix else ""
            yield f"The joint test of the earlier periods{where} has {stated_p(test)}."
