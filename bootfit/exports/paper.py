"""A paper's table as plain text, with a column for each model. Markdown, LaTeX and Excel only dress it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import Literal, Self, get_args

from bootfit.contract.results import Bounds, Result, RowSection, TestResult, Validation
from bootfit.contract.spec import Spec
from bootfit.errors import SpecError
from bootfit.exports import fitted, footnotes
from bootfit.presentation import answer, digits, display
from bootfit.presentation.digits import MISSING, Digits

Uncertainty = Literal["interval", "sd"]
_TITLES: dict[RowSection, str] = {
    "adoption": "Staggered adoption",
    "standardized": "Standardized coefficients",
    "terms": "Coefficients",
    "components": "Variance components",
    "effects": "Average effects",
    "derived": "Derived quantities",
    "predictions": "Predictions",
}
_SCORES = {
    "rmse": "RMSE",
    "r_squared": "R²",
    "auc": "AUC",
    "brier": "Brier score",
    "deviance": "Mean deviance",
    "calibration_slope": "Calibration slope",
}


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[Sequence[str]]
    """The lines of each column: an estimate, and what stands under it."""

    def lines(self) -> Iterator[tuple[str, ...]]:
        return zip_longest([self.name], *self.cells, fillvalue="")


@dataclass(frozen=True)
class Panel:
    title: str
    rows: Sequence[Row]
    has_numbers: bool = True
    """Otherwise its cells may hold the user's text."""


@dataclass(frozen=True)
class PaperTable:
    caption: str
    headings: Sequence[str]
    panels: Sequence[Panel]
    notes: Sequence[str]

    @classmethod
    def of(cls, result: Result, spec: Spec, uncertainty: Uncertainty = "interval") -> Self:
        if uncertainty not in get_args(Uncertainty):
            raise SpecError(f"uncertainty cannot be {uncertainty!r:.40}.", hint="It may be interval or sd.")
        rows = answer.asked(result, spec) + ([] if result.shown else answer.others(result, spec))
        groups = [
            *_quantities(rows, result, spec, uncertainty),
            *_ratios(rows),
            ("Tests", list(_tests(result, spec))),
        ]
        if result.validation:
            groups.insert(0, ("Validation", list(_scores(result.validation, spec))))
        groups = [(title, entries) for title, entries in groups if entries]

        models: list[str | None] = [*(result.models or [""])]
        headings = [model or "Estimate" for model in models]
        if len(models) > 1 and any(entry.model is None for _, entries in groups for entry in entries):
            models.append(None)
            headings.append("Derived")
        panels = [_panel(title, entries, models) for title, entries in groups]
        if len(panels) == 1 and groups[0][0] == _TITLES["terms"]:
            panels = [replace(panels[0], title="")]
        facts = [_Entry(name, model, [_unquoted(text)]) for name, model, text in fitted.facts(result, spec)]
        panels.append(replace(_panel("", facts, models), has_numbers=False))
        notes = footnotes.sentences(rows, result, spec, with_sds=uncertainty == "sd")
        return cls(_unquoted(fitted.caption(spec)), headings, panels, [_unquoted(note) for note in notes])


@dataclass(frozen=True)
class _Entry:
    name: str
    model: str | None
    lines: Sequence[str]


def _panel(title: str, entries: Iterable[_Entry], models: list[str | None]) -> Panel:
    """Entries of one name share a row, unless they are of one model too."""
    rows: list[tuple[str, dict[int, Sequence[str]]]] = []
    by_name: dict[str, list[dict[int, Sequence[str]]]] = defaultdict(list)
    for entry in entries:
        column = models.index(entry.model) if len(models) > 1 else 0
        cells = next((cells for cells in by_name[entry.name] if column not in cells), None)
        if cells is None:
            cells = {}
            by_name[entry.name].append(cells)
            rows.append((_unquoted(entry.name), cells))
        cells[column] = entry.lines
    columns = range(len(models))
    return Panel(title, [Row(name, [cells.get(column, ()) for column in columns]) for name, cells in rows])


def _quantities(
    rows: Sequence[answer.Row], result: Result, spec: Spec, uncertainty: Uncertainty
) -> Iterator[tuple[str, list[_Entry]]]:
    names = {row.term: display.with_level(values, row) for row, values in display.predicted(result, spec)}
    labelled = {(pick.section, pick.term) for pick in result.shown or () if pick.label}
    for section, members in groupby(rows, lambda row: row.section):
        entries = []
        for row in members:
            name = row.label if (section, row.term.term) in labelled else _name(row, names)
            model = _model(row.term.term, result, spec) if section != "derived" else None
            entries.append(_Entry(name, model, _lines(row, spec, uncertainty)))
        yield _TITLES[section], entries


def _name(row: answer.Row, predictions: dict[str, str]) -> str:
    if row.section == "predictions":
        return predictions[row.term.term]
    if row.section == "adoption":
        _, since, time = row.label.partition("$since::")
        return f"Time {time} from the start" if since else "Average on the treated"
    return row.label


def _model(name: str, result: Result, spec: Spec) -> str | None:
    """An effect that the user named does not start with its model's name."""
    prefix, dollar, _ = name.partition("$")
    if dollar and prefix in (result.models or ()):
        return prefix
    return next((effect.model for effect in spec.effects or () if effect.name == name), None)


def _lines(row: answer.Row, spec: Spec, uncertainty: Uncertainty) -> list[str]:
    term, shown = row.term, digits.of(row.term)
    if term.estimate is None:
        return [MISSING]
    lines = [shown.number(term.estimate)]
    if uncertainty == "sd":
        lines.append(f"({shown.number(term.sd)})")
    else:
        lines.append(f"[{_ends(term.intervals[term.recommended], shown)}]")
    if spec.simultaneous and term.simultaneous:
        together = digits.supported(term.estimate, term.simultaneous, term.sd, term.against or 0.0)
        lines.append(f"{{{_ends(term.simultaneous, together)}}}" + (f" #{row.family}" if row.family else ""))
    return lines


def _ends(bounds: digits.Ends, shown: Digits) -> str:
    ends = shown.number(bounds.lower), shown.number(bounds.upper)
    return ("; " if "," in "".join(ends) else ", ").join(ends)


def _ratios(rows: Sequence[answer.Row]) -> Iterator[tuple[str, list[_Entry]]]:
    groups = defaultdict(list)
    for row in rows:
        if row.ratio and row.ratio_name and not row.term.term.endswith("(Intercept)"):
            shown = digits.of_ratio(row.ratio)
            lines = [shown.number(row.ratio.estimate), f"[{_ends(row.ratio, shown)}]"]
            title = row.ratio_name.replace("ratio", "ratios").capitalize()
            groups[title].append(_Entry(row.label, row.model, lines))
    yield from groups.items()


def _tests(result: Result, spec: Spec) -> Iterator[_Entry]:
    for test in result.tests or ():
        name = ", ".join(test.hypotheses)
        if test.alternative != "two-sided":
            name += f" (one-sided: {test.alternative})"
        yield _Entry(name, _tested_model(test, result), [_stated(test.p_value, test.p_value_is_bound)])
    if comparison := result.comparison:
        stated = _stated(comparison.resampled_p_value, comparison.p_value_is_bound)
        yield _Entry(f"Against {spec.compare}", None, [stated])


def _tested_model(test: TestResult, result: Result) -> str | None:
    named = set(re.findall(r"([\w.]+)\$", " ".join(test.hypotheses))) & set(result.models or ())
    return named.pop() if len(named) == 1 else None


def _stated(p_value: float | None, is_bound: bool) -> str:
    shown = display.p_value(p_value, is_bound)
    return f"p {shown}" if shown.startswith(("<", "≤")) else f"p = {shown}"


def _scores(validation: Validation, spec: Spec) -> Iterator[_Entry]:
    for score, _ in validation.apparent:
        bounds = (validation.intervals or {}).get(score, Bounds(lower=None, upper=None))
        shown = digits.supported(getattr(validation.optimism_corrected, score), bounds)
        for kind, scores in validation.scores().items():
            if (value := getattr(scores, score)) is None:
                continue
            lines = [shown.number(value)]
            if kind == "optimism_corrected" and validation.intervals:
                lines.append(f"[{_ends(bounds, shown)}]")
            where = f"held out ({spec.holdout})" if kind == "holdout" else kind.replace("_", "-")
            yield _Entry(f"{_SCORES[score]}, {where}", None, lines)


def _unquoted(text: str) -> str:
    """Backticks are a formula's quotes, and no part of a name."""
    return display.plain(re.sub(r"`([^`]*)`(?=\w)", r"\1 ", text)).replace("`", "")
