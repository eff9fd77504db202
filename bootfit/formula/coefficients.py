"""The names that a job's models give to its expressions: their coefficients, terms and figures of fit."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from bootfit.contract.spec import qualified
from bootfit.formula.deparse import deparse
from bootfit.formula.design import Design
from bootfit.formula.evaluate import evaluate
from bootfit.formula.indicators import factor_of
from bootfit.formula.levels import SIDES, side_label, sides
from bootfit.formula.model import Model, without_rows
from bootfit.formula.staggered import ADOPTION
from bootfit.formula.tree import Call, Node
from bootfit.settings import Limits

FIT_STATISTICS = ("r_squared", "adj_r_squared", "sigma")


@dataclass(frozen=True)
class CoefficientNames:
    names: Sequence[str]
    terms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The coefficients of each of the formulas' terms."""
    spelt_starts: tuple[str, ...] = ()
    """Before the data are read, how those begin whose levels are not yet known."""
    has_unknown_thresholds: bool = False

    @classmethod
    def of(cls, designs: Mapping[str, Design], others: Iterable[str] = ()) -> Self:
        """`others` are the names of what the models give besides their coefficients."""
        names = [
            qualified(model, name)
            for model, design in designs.items()
            for name in (*design.names, *design.extras)
        ]
        names += others
        terms = {
            qualified(model, term.label): [qualified(model, design.names[j]) for j in term.columns]
            for model, design in designs.items()
            for term in design.terms
        }
        for model, design in designs.items():
            for label, columns in sides(design).items():
                terms[qualified(model, label)] = [qualified(model, design.names[j]) for j in columns]
        return cls(names, terms)

    @classmethod
    def possible(cls, models: Mapping[str, Model], limits: Limits) -> Self:
        """From the table's profile alone. A term stands for its coefficients."""
        names, labels, starts, sided = [], [], [], []
        for name, model in models.items():
            formula, scope = model.formula, without_rows(model.columns, limits)
            kinds = {label: evaluate(formula.variables[label], scope).kind for label in formula.predictors}
            if formula.absorbed or sum(map(model.may_be_a_factor, formula.predictors)) > 1:
                starts += [qualified(name, f"{ADOPTION}${row}") for row in ("average", "since::")]
            if formula.random:
                starts += [qualified(name, start) for start in ("sd__", "cor__", "icc")]
            if formula.intercept:
                names.append(qualified(name, "(Intercept)"))
            for term in (term for term in formula.terms if term != (formula.response,)):
                labels.append(qualified(name, ":".join(term)))
                trees = {label: formula.variables[label] for label in term}
                sided += [qualified(name, label) for label in _possible_sides(trees)]
                if all(kinds[label] in ("number", "date") for label in term):
                    names.append(labels[-1])
                elif isinstance(tree := formula.variables[term[0]], Call) and tree.function == "i":
                    starts.append(qualified(name, f"{factor_of(tree)}::"))
                else:
                    starts.append(qualified(name, _up_to_a_level(term, kinds)))
        return cls(
            names,
            {label: [label] for label in labels + sided},
            tuple(starts),
            any(model.is_ordinal for model in models.values()),
        )

    def find(self, spelling: str, node: Node) -> str | None:
        alike = self._by_spelling.get(squeezed(spelling), [])
        matches = [name for name in alike if name == spelling] or alike
        if len(matches) > 1:
            raise node.error(f"Several coefficients are named {spelling!r:.80}.", "Rename a column.")
        return next(iter(matches), None)

    def could_be(self, spelling: str) -> bool:
        return (self.has_unknown_thresholds and "|" in spelling) or (
            squeezed(spelling).startswith(tuple(map(squeezed, self.spelt_starts)))
            and self.of_term(spelling) is None
        )

    def of_term(self, spelling: str) -> Sequence[str] | None:
        return self._by_term.get(squeezed(spelling))

    @cached_property
    def levelled(self) -> list[str]:
        """The names that end in a level or a number, and so may not parse as themselves."""
        return [
            name
            for name in self.names
            if name not in self.terms and not re.fullmatch(r"[\w.$]+|.*\(Intercept\)", name)
        ]

    @cached_property
    def _by_term(self) -> dict[str, Sequence[str]]:
        return {squeezed(label): names for label, names in self.terms.items()}

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.names:
            alike.setdefault(squeezed(name), []).append(name)
        return alike


def _up_to_a_level(term: Sequence[str], kinds: Mapping[str, str]) -> str:
    place = next(place for place, label in enumerate(term) if kinds[label] not in ("number", "date"))
    return ":".join([*term[:place], "" if term[place].startswith("i(") else term[place]])


def _possible_sides(term: Mapping[str, Node]) -> Iterator[str]:
    for label, tree in term.items():
        if isinstance(tree, Call) and tree.function == "i":
            given = zip(tree.keywords[1:], tree.children[1:], strict=True)
            own = [deparse(child) for keyword, child in given if "var".startswith(keyword or "")][:1]
            times = [*own, *(other for other in term if other != label)]
            yield from (side_label(side, factor_of(tree), each) for each in ((), times) for side in SIDES)


def squeezed(name: str) -> str:
    return re.sub(r"[\s`]", "", name).replace("'", '"')
