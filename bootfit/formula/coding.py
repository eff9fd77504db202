"""Variables to the columns of the model matrix, with R's treatment contrasts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.terms import Formula
from bootfit.formula.values import Value
from bootfit.settings import Limits

BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Term:
    label: str
    columns: range
    variables: tuple[str, ...]
    contrasts: tuple[bool, ...]
    """For each variable that is a factor, whether its first level is left out."""


def as_variable(value: Value) -> Value:
    """A value without gaps as a number, a matrix or a factor. A boolean always has both its levels."""
    if value.kind == "boolean":
        return Value("factor", value.data.astype(np.int32), ("FALSE", "TRUE"))
    if value.coded:
        return Value("factor", value.data, value.levels)
    return replace(value, kind="matrix" if value.kind == "matrix" else "number", undefined=None)


def width(variable: Value) -> int:
    return len(variable.levels) if variable.coded else math.prod(variable.data.shape[1:])


def lay_out(
    formula: Formula, widths: Mapping[str, int], factors: set[str], limits: Limits
) -> tuple[Term, ...]:
    """A factor takes contrasts if the rest of its term lies within an earlier term, else all its levels."""
    terms: list[Term] = []
    holders: dict[str, set[int]] = {label: set() for label in widths}
    start, has_constant = int(formula.intercept), formula.has_constant
    for index, labels in enumerate(formula.terms):
        contrasts = [label in factors and _has_margin(labels, label, holders) for label in labels]
        for label in labels:
            holders[label].add(index)
        if labels == (formula.response,):
            continue
        if not has_constant and (first := next((label for label in labels if label in factors), None)):
            contrasts[labels.index(first)], has_constant = False, True
        stop = start + math.prod(widths[label] - left for label, left in zip(labels, contrasts, strict=True))
        name = ":".join(labels)
        limits.enforce(
            "max_terms", stop, f"With {name:.200} the model has at least {min(stop, 10**18):,} columns."
        )
        terms.append(Term(name, range(start, stop), labels, tuple(contrasts)))
        start = stop
    return tuple(terms)


def _has_margin(labels: tuple[str, ...], label: str, holders: Mapping[str, set[int]]) -> bool:
    others = [holders[other] for other in labels if other != label]
    return not others or bool(set.intersection(*others))


def column_names(term: Term, variables: Mapping[str, Value]) -> list[str]:
    parts = [
        _names(label, variables[label])[contrast:]
        for label, contrast in zip(term.variables, term.contrasts, strict=True)
    ]
    return [":".join(reversed(names)) for names in product(*reversed(parts))]


def _names(label: str, variable: Value) -> Sequence[str]:
    if variable.kind == "matrix":
        return variable.levels or [f"{label}{number + 1}" for number in range(width(variable))]
    return [label + level for level in variable.levels or [""]]


def model_matrix(terms: Sequence[Term], variables: Mapping[str, Value], rows: int, intercept: bool) -> Floats:
    matrix = np.empty((rows, terms[-1].columns.stop if terms else 1))
    step = max(256, BLOCK_CELLS // matrix.shape[1])
    for start in range(0, rows, step):
        block = slice(start, start + step)
        matrix[block, : int(intercept)] = 1
        for term in terms:
            matrix[block, term.columns.start : term.columns.stop] = _columns(term, variables, block)
    return matrix


def _columns(term: Term, variables: Mapping[str, Value], block: slice) -> Floats:
    """The first variable's columns change fastest."""
    parts = []
    for label, contrast in zip(term.variables, term.contrasts, strict=True):
        variable = variables[label]
        data = variable.data[block].reshape(-1, 1 if variable.coded else width(variable))
        parts.append(data == np.arange(int(contrast), width(variable)) if variable.coded else data)
    columns: Floats = parts[0]
    for part in parts[1:]:
        columns = (part[:, :, None] * columns[:, None, :]).reshape(len(part), -1)
    return columns
