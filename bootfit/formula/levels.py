"""A term's coefficients by the level that each is for: to plot them, and to test those of earlier periods."""

from collections.abc import Iterator
from dataclasses import dataclass

from bootfit.formula.design import Design

SIDES = ("before", "after")


@dataclass(frozen=True)
class TermLevels:
    title: str
    factor: str
    columns: dict[str, int | None]
    """By level, in order. None for a reference."""
    reference: str | None
    """The first that was named."""
    of_indicators: bool

    def beside_reference(self, side: str) -> list[int]:
        if self.reference is None:
            return []
        columns, place = list(self.columns.values()), list(self.columns).index(self.reference)
        return [each for each in (columns[:place], columns[place:])[SIDES.index(side)] if each is not None]


def term_levels(design: Design) -> Iterator[TermLevels]:
    """Those of i() first, and then the factors'."""
    places = {name: place for place, name in enumerate(design.names)}
    for label, learnt in design.indicators.items():
        for group in learnt.groups or [""]:
            own = {
                each.level: places[each.name]
                for each in learnt.columns
                if each.group == group and each.name in places
            }
            columns = {
                level: own.get(level) for level in learnt.levels if level in own or level in learnt.references
            }
            title = f"{learnt.times}: {group}" if group else learnt.times or label
            yield TermLevels(title, learnt.factor, columns, next(iter(learnt.references), None), True)
    for term in design.terms:
        if len(term.variables) == 1 and (variable := design.variables[term.label]).coded:
            first = [None] * term.contrasts[0]
            columns = dict(zip(variable.levels, [*first, *term.columns], strict=True))
            yield TermLevels(term.label, term.label, columns, variable.levels[0] if first else None, False)
