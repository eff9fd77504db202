"""R's operators on values. Where R would convert text or recycle a list unasked, they refuse."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.results import Note
from bootfit.errors import did_you_mean
from bootfit.formula import arithmetic
from bootfit.formula.deparse import deparse
from bootfit.formula.factors import as_labels
from bootfit.formula.scope import Scope
from bootfit.formula.tree import Node
from bootfit.formula.values import (
    KIND_NAMES,
    Kind,
    Value,
    days_since_epoch,
    derived,
    numbers,
    refuse_recycling,
)

ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": arithmetic.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
DATE_ARITHMETIC: dict[tuple[str, str, str], Kind] = {
    ("date", "-", "date"): "number",
    ("date", "-", "number"): "date",
    ("date", "+", "number"): "date",
    ("number", "+", "date"): "date",
}
_YEARS = np.arange(1800, 2201)


def unary(operator: str, operand: Value, node: Node) -> Value:
    x = numbers(operand, node, operator)
    if operator == "!":
        return derived("boolean", np.where(np.isnan(x), np.nan, x == 0), operand)
    return derived("number", -x if operator == "-" else x, operand)


def binary(operator: str, left: Value, right: Value, node: Node, scope: Scope) -> Value:
    if operator == ":":
        return _sequence(left, right, node, scope)
    if operator == "%in%":
        return _membership(left, right, node, scope)
    refuse_recycling(node, left, right)
    if operator in COMPARISONS:
        return _comparison(operator, left, right, node, scope)
    if kind := DATE_ARITHMETIC.get((left.kind, operator, right.kind)):
        return derived(kind, ARITHMETIC[operator](left.data, right.data), left, right)
    a, b = numbers(left, node, operator), numbers(right, node, operator)
    if operator in ARITHMETIC:
        result = derived("number", ARITHMETIC[operator](a, b), left, right)
        return replace(result, integer=left.integer and right.integer and operator not in ("/", "^"))
    # One operand can settle the answer though the other is missing: NA & FALSE is FALSE.
    settled = (a == 0) | (b == 0) if operator == "&" else (np.abs(a) > 0) | (np.abs(b) > 0)
    otherwise = np.where(np.isnan(a) | np.isnan(b), np.nan, operator == "&")
    return derived("boolean", np.where(settled, operator == "|", otherwise), left, right)


def _sequence(left: Value, right: Value, node: Node, scope: Scope) -> Value:
    for end in (left, right):
        if not (end.constant and end.kind == "number" and end.data.size == 1 and np.isfinite(end.data[0])):
            raise node.error("Inside a function, : needs two numbers, as in 1:5.", "For a product, write *.")
    span = right.data[0] - left.data[0]
    scope.bound_list(abs(span) + 1, node)
    return Value("number", left.data + np.sign(span) * np.arange(int(abs(span) + 1e-7) + 1), constant=True)


def _comparison(operator: str, left: Value, right: Value, node: Node, scope: Scope) -> Value:
    if left.is_na or right.is_na:
        raise node.error("A comparison with NA is always missing.", "Write is.na(x).")
    left, right = _comparable(left, right, node, scope)
    if left.coded and operator not in ("==", "!="):
        raise node.error(f"Text and factors have no order for {operator}.", "Use == or %in%.")
    result = COMPARISONS[operator](left.data, right.data)
    return derived("boolean", np.where(left.gaps() | right.gaps(), np.nan, result), left, right)


def _membership(left: Value, right: Value, node: Node, scope: Scope) -> Value:
    if not right.constant:
        raise node.error("Inside a function, %in% needs a list of values on its right, such as c(1, 2).")
    left, right = _comparable(left, right, node, scope)
    found = np.isin(left.data, right.data)
    if right.gaps().any():
        found |= left.missing()
    return Value("boolean", found.astype(np.float64), constant=left.constant)


def _comparable(left: Value, right: Value, node: Node, scope: Scope) -> tuple[Value, Value]:
    """Both sides as numbers, or as codes into the same levels."""
    left, right = _converted(left, right, node), _converted(right, left, node)
    if left.coded != right.coded or "matrix" in (left.kind, right.kind):
        cause = f"This compares {KIND_NAMES[left.kind]} with {KIND_NAMES[right.kind]}."
        raise node.error(cause, "Put quotes round a label, and none round a number, TRUE or FALSE.")
    if not left.coded:
        return left, right
    if scope.stage == "learn" and left.constant != right.constant:
        _note_absent_labels(*((right, left) if left.constant else (left, right)), node, scope)
    levels = tuple(dict.fromkeys(left.levels + right.levels))
    return replace(left, data=left.codes_in(levels)), replace(right, data=right.codes_in(levels))


def _converted(value: Value, other: Value, node: Node) -> Value:
    if not value.constant:
        return value
    if value.kind == "text" and other.kind == "date":
        try:
            days = np.array([*(days_since_epoch(text, other.zone) for text in value.levels), np.nan])
        except ValueError:
            raise node.error('A date to compare with must be written like "2020-12-31".') from None
        return Value("date", days[value.data], constant=True)
    if value.kind == "number" and other.kind == "date" and np.isin(value.data, _YEARS).any():
        raise node.error(
            "This compares a date, which counts days, with what looks like a year.", 'Write "2020-01-01".'
        )
    value = as_labels(value) if other.kind == "factor" else value
    return replace(value, levels=tuple(map(other.spelling_of, value.levels))) if other.coded else value


def _note_absent_labels(column: Value, labels: Value, node: Node, scope: Scope) -> None:
    known = set(column.levels)
    if absent := [label for label in labels.levels if label not in known]:
        hint = did_you_mean(absent[0], column.levels[:1000])
        message = f"In {deparse(node):.200}, no row has the label {absent[0]!r}. {hint}".strip()
        scope.notes[message] = Note(code="absent_label", message=message)
