"""Statistics of the data, such as quantile(ms[arm == "B"], 0.95): how they are written, and their rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.evaluate import (
    evaluate,
    evaluate_condition,
    evaluate_entries,
    match_arguments,
    refuse_unknown_functions,
)
from bootfit.formula.model import refuse_doubtful_columns, without_rows
from bootfit.formula.scope import Scope
from bootfit.formula.tree import PICK, Call, Name, Node, calls
from bootfit.formula.values import numbers
from bootfit.settings import Limits

SIGNATURES = {
    **dict.fromkeys(("mean", "sum", "length", "sd", "var", "median"), "x * na.rm?"),
    **dict.fromkeys(("cov", "cor"), "x y * use?"),
    "quantile": "x probs * na.rm?",
}
_SKIPPING = ('"complete', '"pairwise', '"na.or.complete')
"""How the values of R's `use` begin that leave out the rows with a missing value."""
_LEARNING = (*SIGNATURES, "scale", "poly", "ns", "bs", "cut", "cbind")
"""What these learn from the data would stay the same in every resample."""


@dataclass(frozen=True)
class Statistic:
    function: str
    arguments: tuple[Node, ...]
    """Without their picks."""
    conditions: tuple[Node, ...]
    probability: float
    """Of a quantile."""

    @classmethod
    def read(cls, call: Call, columns: Columns, limits: Limits) -> Self:
        given = match_arguments(call, SIGNATURES[call.function].split())[0]
        if "na.rm" in given and deparse(given["na.rm"]) not in ("TRUE", "T"):
            raise given["na.rm"].error("A statistic always skips missing values.", "Leave na.rm out.")
        if "use" in given and not deparse(given["use"]).startswith(_SKIPPING):
            raise given["use"].error("A statistic always skips missing values.", "Leave use out.")
        picked = [given[name] for name in ("x", "y") if name in given]
        arguments = tuple(map(_without_picks, picked))
        conditions = {deparse(condition): condition for tree in picked for condition in _conditions(tree)}
        scope = without_rows(columns, limits)
        for tree in (*arguments, *conditions.values()):
            _check_elementwise(tree, columns)
        for tree in conditions.values():
            evaluate_condition(tree, scope)
        for tree in arguments:
            value = evaluate(tree, scope)
            if call.function != "length":
                numbers(value, tree, f"{call.spelling}()")
        if len({each for tree in picked for each in _picks_by_column(tree, columns, frozenset())}) > 1:
            raise call.error(
                f"The columns in {call.spelling}() are on different rows.", "Pick the same rows of each."
            )
        probability = _probability(given["probs"], scope) if "probs" in given else 0.5
        return cls(call.function, arguments, tuple(conditions.values()), probability)

    @property
    def trees(self) -> tuple[Node, ...]:
        return *self.arguments, *self.conditions

    @property
    def kind(self) -> str:
        """What it measures, whichever rows it picks. A part's total is never like the whole's."""
        is_part = self.is_total and self.conditions
        return f"{self.function}({', '.join(map(deparse, self.arguments))}){' of a part' if is_part else ''}"

    @property
    def is_total(self) -> bool:
        return self.function in ("sum", "length")

    def evaluate(self, scope: Scope) -> tuple["Picked", Bools]:
        """Also gives the rows that lack a value which it needs."""
        picked, unknown = np.ones(len(scope.rows), bool), np.zeros(len(scope.rows), bool)
        for condition in (evaluate_condition(tree, scope) for tree in self.conditions):
            picked &= condition.data != 0
            unknown |= condition.gaps()
        values = [evaluate(tree, scope) for tree in self.arguments]
        for value in values:
            unknown |= value.missing()
        return Picked(picked & ~unknown, tuple(value.data for value in values)), picked & unknown


@dataclass(frozen=True)
class Picked:
    """A statistic's arguments on every row, and the rows that count."""

    rows: Bools
    columns: tuple[Floats, ...]

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.rows[rows], tuple(column[rows] for column in self.columns))


def _without_picks(node: Node) -> Node:
    if isinstance(node, Call) and node.function == PICK:
        return _without_picks(node.children[0])
    return replace(node, children=tuple(map(_without_picks, node.children)))


def _conditions(tree: Node) -> list[Node]:
    return [_without_picks(call.children[1]) for call in calls(tree, PICK)]


def _picks_by_column(node: Node, columns: Columns, picks: frozenset[str]) -> Iterator[frozenset[str]]:
    if isinstance(node, Call) and node.function == PICK:
        yield from _picks_by_column(node.children[0], columns, picks | {deparse(node.children[1])})
        return
    if isinstance(node, Call) and node.function == "lag" and calls(node, PICK):
        raise node.error("lag() takes a whole column.", "Pick the rows afterwards, as in lag(x)[g == 1].")
    if isinstance(node, Name) and columns.named(node):
        yield picks
    for child in node.children:
        yield from _picks_by_column(child, columns, picks)


def _check_elementwise(tree: Node, columns: Columns) -> None:
    for node in tree.walk():
        if isinstance(node, Call) and node.function in _LEARNING:
            cause = f"{node.spelling}() cannot be inside a statistic, where no resample would redo it."
            raise node.error(cause, "Combine statistics outside, as in mean(x) / sd(x), or write the number.")
    refuse_unknown_functions(tree)
    refuse_doubtful_columns(tree, columns)


def _probability(tree: Node, scope: Scope) -> float:
    refuse_unknown_functions(tree)
    value = evaluate_entries(tree, scope)
    if not (value.constant and value.kind == "number" and value.data.size == 1 and 0 < value.data[0] < 1):
        raise tree.error(
            "quantile() takes one probability, above 0 and below 1.", "For the 95th percentile write 0.95."
        )
    return float(value.data[0])
