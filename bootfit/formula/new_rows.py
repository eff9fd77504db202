"""New rows to rows of the model matrix, with what the terms learnt from the table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.results import Note
from bootfit.errors import SpecError, near_or_all
from bootfit.formula.coding import Term, as_variable, model_matrix
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse, number_label
from bootfit.formula.evaluate import evaluate
from bootfit.formula.factors import label_of, refuse_unseen
from bootfit.formula.functions import SUMMARIES
from bootfit.formula.scope import Scope
from bootfit.formula.terms import Formula
from bootfit.formula.tree import Call, Name, Node
from bootfit.formula.values import KIND_NAMES, Value, days_since_epoch
from bootfit.settings import Limits

Cell = float | bool | str | None
_ROUNDING_OF_A_TIME = 1e-10
"""In days."""


@dataclass(frozen=True)
class NewRows:
    matrix: Floats
    offset: Floats | None
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Input:
    """A column or a lag that a new row must give. `like` has its kind and levels, and no rows."""

    like: Value
    low: float
    high: float

    @classmethod
    def of(cls, value: Value) -> "Input":
        like = value.take(np.arange(0))
        if value.coded:
            return cls(like, -math.inf, math.inf)
        data = value.data
        return cls(like, float(np.fmin.reduce(data)), float(np.fmax.reduce(data)))

    def read(self, name: str, cells: Sequence[Cell]) -> Value:
        parsed = [self._cell(name, cell, number) for number, cell in enumerate(cells, 1)]
        if not self.like.coded:
            return replace(self.like, data=np.array(parsed, dtype=np.float64), undefined=None)
        labels = dict.fromkeys([*self.like.levels, *(label for label in parsed if label is not None)])
        codes = {label: code for code, label in enumerate(labels)}
        data = np.array([codes.get(label, -1) for label in parsed], dtype=np.int32)
        return replace(self.like, data=data, levels=tuple(labels), undefined=None)

    def _cell(self, name: str, cell: Cell, number: int) -> Any:
        try:
            match self.like.kind, cell:
                case (_, None) | ("boolean", bool()):
                    return cell
                case "number", int() | float() if not isinstance(cell, bool):
                    return float(cell)
                case "date", str():
                    return days_since_epoch(cell, self.like.zone)
                case "text" | "factor", str():
                    return self.like.spelling_of(cell.strip())
                case "text", bool():
                    return str(cell).upper()
                case "text", int() | float():  # a category that is a number
                    return str(cell).removesuffix(".0")
                case "factor", int() | float():
                    return number_label(float(cell), self.like.integer)
        except (ValueError, OverflowError):
            pass
        needed = 'a date such as "2020-12-31"' if self.like.kind == "date" else KIND_NAMES[self.like.kind]
        raise SpecError(f"In new row {number}, {name!r} must be {needed}, not {cell!r:.80}.")

    def extrapolations(self, name: str, value: Value) -> Iterator[Note]:
        if value.coded:
            beyond, fitted = value.data >= len(self.like.levels), "labels"
        else:
            slack = _ROUNDING_OF_A_TIME * (value.kind == "date")
            beyond, fitted = (value.data < self.low - slack) | (value.data > self.high + slack), ""
        if beyond.any():
            fitted = fitted or f"range, {label_of(self.low, value)} to {label_of(self.high, value)}"
            rows = ", ".join(str(row + 1) for row in np.flatnonzero(beyond)[:10])
            more = " and more" if beyond.sum() > 10 else ""
            message = f"In new row {rows}{more}, {name} lies outside the fitted rows' {fitted}."
            yield Note(code="extrapolation", message=message)


def inputs_of(tree: Node, scope: Scope) -> Iterator[tuple[str, Value]]:
    if isinstance(tree, Name) and (column := scope.columns.named(tree)):
        yield column.name, evaluate(tree, scope)
    elif isinstance(tree, Call) and tree.function == "lag":
        yield deparse(tree), scope.lags[deparse(tree)]
    elif not (isinstance(tree, Call) and tree.function in SUMMARIES):
        for child in tree.children:
            yield from inputs_of(child, scope)


@dataclass(frozen=True)
class Encoder:
    formula: Formula
    columns: Columns
    inputs: Mapping[str, Input]
    learnt: dict[Node, Any]
    limits: Limits
    values: Mapping[str, Value]
    """The inputs on the rows used."""

    def inputs_behind(self, label: str) -> list[str]:
        """The names of the inputs that a variable is made from."""
        scope = Scope("apply", self.columns, self.values, self.limits, np.arange(0), lags=dict(self.values))
        return [name for name, _ in inputs_of(self.formula.variables[label], scope)]

    def encode(
        self, given: dict[str, Value], count: int, terms: Sequence[Term], fitted: Mapping[str, Value]
    ) -> NewRows:
        scope = Scope("apply", self.columns, given, self.limits, np.arange(count), None, self.learnt, given)
        variables = {label: self._variable(label, scope, like.levels) for label, like in fitted.items()}
        offsets = [self._variable(label, scope).data for label in self.formula.offsets]
        notes = (
            note for name, source in self.inputs.items() for note in source.extrapolations(name, given[name])
        )
        matrix = model_matrix(terms, variables, count, self.formula.intercept)
        return NewRows(matrix, np.sum(offsets, axis=0) if offsets else None, tuple(notes))

    def read(self, rows: Sequence[Mapping[str, Cell]]) -> dict[str, Value]:
        cells = [self._cells(row, number) for number, row in enumerate(rows, 1)]
        return {name: source.read(name, [row[name] for row in cells]) for name, source in self.inputs.items()}

    def _cells(self, row: Mapping[str, Cell], number: int) -> dict[str, Cell]:
        cells = {self._input_named(key, number): cell for key, cell in row.items()}
        if len(cells) < len(row):
            raise SpecError(f"New row {number} gives a column twice, under two spellings.")
        if absent := [name for name in self.inputs if name not in cells]:
            raise SpecError(f"New row {number} lacks {', '.join(map(repr, absent))}, which the model needs.")
        return cells

    def _input_named(self, key: str, number: int) -> str:
        if key in self.inputs or key in self.columns.exact:
            return key
        lags = {name.replace(" ", ""): name for name in self.inputs if name not in self.columns.exact}
        if lag := lags.get(key.replace(" ", "")):
            return lag
        if column := self.columns.find(key):
            return column.name
        raise SpecError(
            f"New row {number} has the unknown column {key!r:.80}.",
            hint=near_or_all(key, self.inputs, "model's columns"),
        )

    def _variable(self, label: str, scope: Scope, levels: tuple[str, ...] = ()) -> Value:
        value = evaluate(self.formula.variables[label], scope)
        if (unusable := value.unusable()).any():
            raise SpecError(f"In new row {unusable.argmax() + 1}, {label} is missing or not finite.")
        variable = as_variable(value)
        if not variable.coded:
            return _fitted_columns(variable, levels, label) if levels else variable
        refuse_unseen(variable, levels, label)
        return Value("factor", variable.codes_in(levels), levels)


def _fitted_columns(variable: Value, names: Sequence[str], label: str) -> Value:
    """Of those that i() makes."""
    lacking = variable.with_columns([name for name in variable.levels if name not in names])
    for name, column in zip(lacking.levels, lacking.data.T, strict=True):
        if column.any():
            raise SpecError(
                f"New row {column.argmax() + 1} needs {name} of {label}, which no fitted row has."
            )
    return variable.with_columns(names)
