"""Statistics of the data, such as quantile(ms[arm == "B"], 0.95): how they are written, and their rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.errors import FitError
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.evaluate import (
    evaluate,
    evaluate_condition,
    evaluate_entries,
    match_arguments,
    refuse_unknown_functions,
)
from bootfit.formula.events import as_event
from bootfit.formula.model import refuse_doubtful_columns, without_rows
from bootfit.formula.scope import Scope
from bootfit.formula.signatures import OF_EVENTS, STATISTICS, with_computed
from bootfit.formula.tree import PICK, Call, Chain, Name, Node, Number, calls
from bootfit.formula.values import Value, numbers
from bootfit.settings import Limits

_SKIPPING = ('"complete', '"pairwise', '"na.or.complete')
"""How the values of R's `use` begin that leave out the rows with a missing value."""
_LEARNING = ("scale", "poly", "ns", "bs", "cut", "cbind", "i")
"""What these learn from the data would stay the same in every resample."""
_COLUMNS = ("x", "y", "outcome", "score", "predicted", "time", "event", "risk")
_YES_OR_NO = {"auc": 1, "average_precision": 1, "precision": 2, "recall": 2, "f1": 2}
"""How many of the first arguments must be 0 or 1."""
_AT_A_TIME = ("survival", "rmst")
_SHARES_OF_THE_OTHER = {"precision": 1, "recall": 0}
"""Each is the mean of one argument, on the rows where the argument at that place is 1."""


@dataclass(frozen=True)
class Statistic:
    function: str
    arguments: tuple[Node, ...]
    """Without their picks."""
    conditions: tuple[Node, ...]
    at: float = 0.5
    """A quantile's probability, the share that a mean trims from each end, or a survival curve's time."""

    @classmethod
    def read(cls, call: Call, columns: Columns, limits: Limits) -> Self:
        given, rest = match_arguments(call, STATISTICS[call.function].split())
        if "na.rm" in given and deparse(given["na.rm"]) not in ("TRUE", "T"):
            raise given["na.rm"].error("A statistic always skips missing values.", "Leave na.rm out.")
        if "use" in given and not deparse(given["use"]).startswith(_SKIPPING):
            raise given["use"].error("A statistic always skips missing values.", "Leave use out.")
        if len(rest) == 1:
            raise call.error(f"{call.spelling}() needs at least two items.")
        picked = [
            with_computed(tree) for tree in (*(given[name] for name in _COLUMNS if name in given), *rest)
        ]
        arguments = tuple(map(_without_picks, picked))
        conditions = {deparse(condition): condition for tree in picked for condition in _conditions(tree)}
        scope = without_rows(columns, limits)
        for tree in (*arguments, *conditions.values()):
            check_elementwise(tree, columns)
        for tree in conditions.values():
            evaluate_condition(tree, scope)
        values = _values(call.function, arguments, scope)
        takes_labels = call.function == "kappa" and all(value.coded for value in values)
        if not (takes_labels or call.function == "length"):
            for value, tree in zip(values, arguments, strict=True):
                if value.coded and call.function in _YES_OR_NO:
                    raise tree.error(
                        f"{call.spelling}() cannot take text.", f'Write {deparse(tree)} == "yes", say.'
                    )
                numbers(value, tree, f"{call.spelling}()")
        if len({picks for tree in picked for picks in _picks_by_column(tree, columns, frozenset())}) > 1:
            raise call.error(
                f"The columns in {call.spelling}() are on different rows.", "Pick the same rows of each."
            )
        function, at = _variant(call, given, scope)
        if function in _SHARES_OF_THE_OTHER:
            among = arguments[_SHARES_OF_THE_OTHER[function]]
            one = Number(call.source, call.position, (), 1.0, integer=False)
            conditions[""] = Chain(call.source, call.position, (among, one), ("==",))
            arguments = arguments if function == "precision" else arguments[::-1]
        return cls(function, arguments, tuple(conditions.values()), at)

    @property
    def trees(self) -> tuple[Node, ...]:
        return *self.arguments, *self.conditions

    @property
    def kind(self) -> str:
        """What it measures, whichever rows it picks. A part's total is never like the whole's."""
        is_part = self.is_total and self.conditions
        arguments = ", ".join(map(deparse, self.arguments))
        return f"{self.function}({arguments}) at {self.at}{' of a part' if is_part else ''}"

    @property
    def measure(self) -> str:
        return {"median": "quantile", **dict.fromkeys(_SHARES_OF_THE_OTHER, "mean")}.get(
            self.function, self.function
        )

    @property
    def is_total(self) -> bool:
        return self.function in ("sum", "length")

    def evaluate(self, scope: Scope) -> tuple["Picked", Bools]:
        """Also gives the rows that lack a value which it needs. Its columns may be replicates by rows."""
        picked, unknown = np.ones(len(scope.rows), bool), np.zeros(len(scope.rows), bool)
        for condition in (evaluate_condition(tree, scope) for tree in self.conditions):
            picked, unknown = picked & (condition.data != 0), unknown | condition.gaps()
        values = _values(self.function, self.arguments, scope)
        for value in values:
            unknown = unknown | value.missing()
        levels = list(dict.fromkeys(level for value in values for level in value.levels))
        columns = tuple(
            value.codes_in(levels).astype(float) if value.coded else value.data for value in values
        )
        return Picked(picked & ~unknown, columns), picked & unknown

    def check(self, picked: "Picked", rows: Bools, scope: Scope) -> None:
        if self.function in OF_EVENTS:
            self._check_times(picked, rows, scope)
        for tree, column in zip(
            self.arguments[: _YES_OR_NO.get(self.function, 0)], picked.columns, strict=False
        ):
            if len(others := np.setdiff1d(column[rows & ~np.isnan(column)], (0, 1))):
                cause = f"In {self.function}(), {deparse(tree):.200} must be 0 or 1, but has {others[0]:g}."
                raise FitError(cause, hint="Write a condition in its place, such as score > 0.5 or y == 2.")

    def refuse_unfollowed(self, picked: "Picked", where: str = "") -> None:
        """A curve is unknown past its last row, unless it has fallen to 0."""
        if self.function in _AT_A_TIME and picked.rows.any():
            times, events = (column[picked.rows] for column in picked.columns)
            if not events[times == times.max()].all():
                pick = "".join(f", {deparse(tree)}" for tree in self.conditions)
                self._refuse_later(times.max(), (pick + where).replace(",", " with", 1))

    def _check_times(self, picked: "Picked", rows: Bools, scope: Scope) -> None:
        times = picked.columns[0]
        if (negative := picked.rows & (times < 0)).any():
            found = f"{deparse(self.arguments[0]):.200} is {times[negative][0]:g}"
            raise FitError(
                f"A time cannot be negative, but {found} in row {scope.rows[negative.argmax()] + 1}.",
                hint="Count time from the start of follow-up, and leave out any code for a missing value.",
            )
        if self.function in _AT_A_TIME and picked.rows.any():
            self.refuse_unfollowed(picked)
            self._refuse_later(np.nanmax(times[rows]), "")

    def _refuse_later(self, last: float, which: str) -> None:
        if self.at > last:
            cause = f"In {self.function}(), no row{which:.200} is followed to the time {self.at:.15g}."
            raise FitError(cause, hint=f"Choose a time up to {last:.15g}.")


class Pooled(NamedTuple):
    """Where a few rows stand in for a bucket's: their weights for one statistic, and how many each counts."""

    weights: Floats
    copies: Floats
    true_values: Floats
    """Some of its first column's, with the least and the greatest."""


@dataclass(frozen=True)
class Picked:
    """A statistic's arguments on every row, and the rows that count."""

    rows: Bools
    columns: tuple[Floats, ...]
    pooled: Pooled | None = None

    @property
    def true_values(self) -> Floats:
        """Those of its first column, to tell its range."""
        return self.pooled.true_values if self.pooled else self.columns[0]

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.rows[rows], tuple(column[rows] for column in self.columns))


def _values(function: str, arguments: tuple[Node, ...], scope: Scope) -> list[Value]:
    values = [evaluate(tree, scope) for tree in arguments]
    if function in OF_EVENTS:
        values[1] = as_event(values[1], arguments[1])
    return values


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


def check_elementwise(tree: Node, columns: Columns) -> None:
    for node in tree.walk():
        if isinstance(node, Call) and node.function in _LEARNING and not has_fixed_breaks(node):
            cause = f"{node.spelling}() cannot be used here, where no resample would redo it."
            raise node.error(cause, "Write it with statistics, as in (x - mean(x)) / sd(x), or with numbers.")
    refuse_unknown_functions(tree)
    refuse_doubtful_columns(tree, columns)


def has_fixed_breaks(call: Call) -> bool:
    return call.function == "cut" and any(calls(argument, "c") for argument in call.children[1:2])


def _variant(call: Call, given: Mapping[str, Node], scope: Scope) -> tuple[str, float]:
    """The statistic that a call's options make of it, and what that is `at`."""
    if "t" in given:
        if not 0 < (time := _number(given["t"], scope)) < np.inf:
            raise given["t"].error(f"{call.spelling}() takes one time, as a number above 0.")
        return call.function, time
    if "probs" in given:
        if not 0 < (probability := _number(given["probs"], scope)) < 1:
            cause = "quantile() takes one probability, above 0 and below 1."
            raise given["probs"].error(cause, "For the 95th percentile write 0.95.")
        return "quantile", probability
    if "trim" in given:
        if not 0 <= (share := _number(given["trim"], scope)) < 0.5:
            cause = "trim is the share to cut from each end, from 0 and below 0.5."
            raise given["trim"].error(cause, "For the mean of two columns, write mean((a + b) / 2).")
        return ("trimmed_mean", share) if share else ("mean", 0.5)
    if "method" in given and (method := deparse(given["method"])) != '"pearson"':
        if method != '"spearman"':
            raise given["method"].error('The method of cor() is "pearson" or "spearman".')
        return "spearman", 0.5
    return call.function, 0.5


def _number(tree: Node, scope: Scope) -> float:
    """NaN if it is anything else."""
    refuse_unknown_functions(tree)
    value = evaluate_entries(tree, scope)
    return (
        float(value.data[0]) if value.constant and value.kind == "number" and value.data.size == 1 else np.nan
    )
