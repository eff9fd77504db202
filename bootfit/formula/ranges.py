"""The values that an expression can take, from those that its names can."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.tree import Brackets, Call, Chain, Name, Node, Number, Unary

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)
NOT_NEGATIVE: Range = (0.0, math.inf)
_RISING: dict[str, Callable[[Floats], Floats]] = {
    "exp": np.exp,
    "sqrt": np.sqrt,
    "log": np.log,
    "log1p": np.log1p,
}


@np.errstate(all="ignore")
def range_of(node: Node, names: Mapping[str, Range]) -> Range:
    """By interval arithmetic, so it may be wider than the true range, but never narrower."""
    parts = [range_of(child, names) for child in node.children]
    match node:
        case Name():
            return names[node.name]
        case Number():
            return node.value, node.value
        case Brackets() | Unary(operator="+"):
            return parts[0]
        case Unary(operator="-"):
            return -parts[0][1], -parts[0][0]
        case Call(function="abs"):
            return 0.0, max(map(abs, parts[0]))
        case Call(function="pmax" | "pmin") if parts and not any(node.keywords):
            return _hull((np.max if node.function == "pmax" else np.min)(parts, axis=0))
        case Call() if node.function in _RISING and len(parts) == 1:
            ends = np.maximum(parts[0], 0 if node.function == "sqrt" else -np.inf)
            return _hull(_RISING[node.function](ends))
        case Chain():
            result = parts[0]
            for operator, right in zip(node.operators, parts[1:], strict=True):
                result = _combined(operator, result, right)
            return result
    return UNBOUNDED


def range_of_mean(values: Floats) -> Range:
    """Amounts stay above 0, and shares below 1 too."""
    if not values.size or values.min() < 0:
        return UNBOUNDED
    return (0.0, 1.0) if 0 < values.max() <= 1 else NOT_NEGATIVE


def _combined(operator: str, left: Range, right: Range) -> Range:
    if operator == "+":
        return _hull(np.add(left, right))
    if operator == "-":
        return _hull(np.subtract(left, right[::-1]))
    if operator == "/" and (right[0] >= 0 or right[1] <= 0):
        # An end at 0 may be -0.0 or 0.0, whichever side the range is on.
        sign = 1 if right[0] >= 0 else -1
        return _combined("*", left, _hull(sign / np.abs(right)))
    if operator == "*":
        return _hull(np.nan_to_num(np.outer(left, right), nan=0.0, posinf=np.inf, neginf=-np.inf))
    if operator == "^" and right == (2, 2):
        return 0.0, float(np.square(left).max())
    return UNBOUNDED


def _hull(ends: Floats) -> Range:
    return UNBOUNDED if np.isnan(ends).any() else (float(ends.min()), float(ends.max()))
