"""A term's coefficients by the level that each is for: to plot them, and to test those of earlier periods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootfit.formula.design import Design
from bootfit.formula.indicators import Indicators

SIDES = ("before", "after")


@dataclass(frozen=True)
class TermLevels:
    title: str
    factor: str
    columns: dict[str, int | None]
    """By level, in order. None for a reference."""
    of_indicators: bool


def term_levels(design: Design) -> Iterator[TermLevels]:
    """Those of i() first, and then the factors'."""
    places = {name: place for place, name in enumerate(design.names)}
    for label, learnt in design.indicators.items():
        for group in learnt.groups or [""]:
            own = {
                column.level: places[column.name]
                for column in learnt.columns
                if column.group == group and column.name in places
            }
            columns = {
                level: own.get(level) for level in learnt.levels if level in own or level in learnt.references
            }
            title = f"{learnt.times}: {group}" if group else learnt.times or label
            yield TermLevels(title, learnt.factor, columns, True)
    for term in design.terms:
        if len(term.variables) == 1 and (variable := design.variables[term.label]).coded:
            first = [None] * term.contrasts[0]
            columns = dict(zip(variable.levels, [*first, *term.columns], strict=True))
            yield TermLevels(term.label, term.label, columns, False)


def side_label(side: str, factor: str, times: Sequence[str] = ()) -> str:
    return f"{side}({', '.join([factor, *times])})"


def sides(design: Design) -> dict[str, list[int]]:
    """The columns of before(period, treated) and its like. before(period) is that of the only such term."""
    found: dict[str, list[int]] = {}
    short: dict[str, list[list[int]]] = {}
    for term in design.terms:
        for label in (label for label in term.variables if label in design.indicators):
            learnt = design.indicators[label]
            times = [each for each in (learnt.times, *term.variables) if each and each != label]
            names = {column: design.names[column] for column in term.columns}
            for side, columns in zip(SIDES, _parted(learnt, names), strict=True):
                short.setdefault(side_label(side, learnt.factor), []).append(columns)
                if times:
                    found[side_label(side, learnt.factor, times)] = columns
    for label, each in short.items():
        if len(filled := [columns for columns in each if columns]) <= 1:
            found[label] = filled[0] if filled else []
    return found


def _parted(learnt: Indicators, names: dict[int, str]) -> tuple[list[int], list[int]]:
    """At the first reference with coefficients on both sides, which a code for the never treated has not."""
    order = {level: place for place, level in enumerate(learnt.levels)}
    places = {
        column: order[each.level]
        for each in sorted(learnt.columns, key=lambda each: len(each.name))
        for column, name in names.items()
        if f":{each.name}:" in f":{name}:"
    }
    references = [order[level] for level in learnt.references]
    if not (places and references):
        return [], []
    parting = next(
        (at for at in references if min(places.values()) < at < max(places.values())), references[0]
    )
    return sorted(j for j in places if places[j] < parting), sorted(j for j in places if places[j] > parting)
