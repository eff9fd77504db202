"""Where an expression finds its columns, and keeps what it learns from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.contract.results import Note
from bootfit.errors import FitError, FormulaError, LimitError
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.tree import Call, Node
from bootfit.formula.values import KIND_NAMES, Value, numbers
from bootfit.settings import Limits

Learnt = TypeVar("Learnt")
LIST_ENTRIES_A_TERM = 100


@dataclass(frozen=True)
class Scope:
    """`check` runs on columns with no rows, `learn` on the table, and `apply` on new rows."""

    stage: Literal["check", "learn", "apply"]
    columns: Columns
    values: Mapping[str, Value]
    limits: Limits
    rows: Ints
    """The dataset's row, from 0, behind each entry."""
    earlier_rows: Callable[[int], Ints] | None = None
    """For each row, the one that many steps before it, or -1."""
    learnt: dict[Node, Any] = field(default_factory=dict)
    lags: dict[str, Value] = field(default_factory=dict)
    notes: dict[str, Note] = field(default_factory=dict)
    copies: Floats | None = None
    """As the table has them."""

    def bound_list(self, length: float, node: Node) -> None:
        """A list of values or levels may pass max_terms, as a subset can thin it, but not without end."""
        if length > LIST_ENTRIES_A_TERM * self.limits.max_terms:
            cause = (
                f"{deparse(node):.80} has {length:,.0f} values, over {LIST_ENTRIES_A_TERM} times the limit."
            )
            raise LimitError.past(cause, "max_terms", self.limits.max_terms)


@dataclass(frozen=True)
class Arguments:
    """A call's evaluated arguments, by parameter. `rest` holds those that matched `...`."""

    node: Call
    scope: Scope
    trees: dict[str, Node]
    given: dict[str, Value]
    rest: list[Value]

    @property
    def checking(self) -> bool:
        return self.scope.stage == "check"

    def learn(self, compute: Callable[[], Learnt]) -> Learnt:
        if self.scope.stage != "apply":
            self.scope.learnt[self.node] = compute()
        learnt: Learnt = self.scope.learnt[self.node]
        return learnt

    def wrong(self, name: str, needed: str) -> FormulaError:
        return self.node.error(f"In {self.node.spelling}(), {name} must be {needed}.")

    def failure(self, cause: str, hint: str = "") -> FitError:
        return FitError(f"{deparse(self.node):.200} {cause}", hint=hint)

    def column(self) -> Value:
        value = self.given["x"]
        if value.constant or value.kind == "matrix":
            found = "a constant" if value.constant else KIND_NAMES[value.kind]
            raise self.wrong("x", f"a column, not {found}")
        return value

    def numbers(self, name: str = "x") -> Floats:
        return numbers(self.given[name], self.node, f"{self.node.spelling}()")

    def measurements(self) -> Floats:
        """The column x, where a date counts as its days."""
        return self.column().data if self.column().kind == "date" else self.numbers()

    def observed(self) -> Floats:
        """The entries of x to learn from. One infinite entry would spoil every row."""
        x = self.given["x"].data
        if (infinite := np.isinf(x)).any():
            where = "" if self.given["x"].constant else f" in row {self.scope.rows[infinite.argmax()] + 1}"
            hint = "It learns from the whole table, before subset applies; ifelse() can make that value NA."
            raise self.failure(f"is given a value that is not finite{where}.", hint)
        observed: Floats = x[~np.isnan(x)]
        if not observed.size:
            raise self.failure("has no values to work on: all are missing.")
        return observed

    def constants(self, name: str) -> Floats:
        value = self.given[name]
        if not value.constant or value.kind != "number" or (value.gaps().any() and not self.checking):
            raise self.wrong(name, "a number or a list of numbers, such as c(1, 2)")
        return value.data

    def whole(self, name: str, default: int, least: int) -> int:
        if name not in self.given:
            return default
        value = self.given[name]
        single = value.constant and value.kind == "number" and value.data.size == 1
        if not (single and value.data[0].is_integer() and value.data[0] >= least):
            raise self.wrong(name, f"a whole number, at least {least}")
        return int(value.data[0])

    def flag(self, name: str, default: bool) -> bool:
        if name not in self.given:
            return default
        value = self.given[name]
        if not value.constant or value.coded or value.data.tolist() not in ([0], [1]):
            raise self.wrong(name, "TRUE or FALSE")
        return bool(value.data[0])

    def reserve(self, width: int) -> None:
        """Refuse a term of `width` columns that would pass a limit, before it is computed."""
        label, rows = f"{deparse(self.node):.200}", len(self.scope.rows)
        self.scope.limits.enforce("max_terms", width, f"{label} has {width:,} columns.")
        self.scope.limits.enforce("max_design_cells", width * rows, f"{label} has {width * rows:,} cells.")
