"""A tree and columns to a value."""

import math
from functools import reduce
from itertools import takewhile

import numpy as np

from bootfit.formula import operators
from bootfit.formula.deparse import deparse
from bootfit.formula.functions import FUNCTIONS, SUMMARIES
from bootfit.formula.mistakes import instead_of_function
from bootfit.formula.scope import Arguments, Scope
from bootfit.formula.tree import Call, Chain, Combined, Computed, Keyword, Name, Node, Number, String, Unary
from bootfit.formula.values import KIND_NAMES, Value, paired

CONSTANTS = {
    **dict.fromkeys(("TRUE", "T"), Value.scalar("boolean", 1)),
    **dict.fromkeys(("FALSE", "F"), Value.scalar("boolean", 0)),
    **dict.fromkeys(("pi", "np.pi"), Value.scalar("number", math.pi)),
    "NA": Value.scalar("boolean", math.nan),
    "Inf": Value.scalar("number", math.inf),
}


def evaluate(tree: Node, scope: Scope) -> Value:
    """A value with an entry for each row."""
    value = evaluate_entries(tree, scope)
    if value.constant:
        raise tree.error(f"{deparse(tree):.200} is a constant.", "It must differ by row, through a column.")
    return value


def evaluate_entries(tree: Node, scope: Scope) -> Value:
    """A value, which may be a constant."""
    with np.errstate(all="ignore"):
        return _evaluate(tree, scope)


def evaluate_condition(tree: Node, scope: Scope) -> Value:
    value = evaluate(tree, scope)
    if value.kind != "boolean":
        cause = f"A condition must be TRUE or FALSE, but {deparse(tree):.200} is {KIND_NAMES[value.kind]}."
        raise tree.error(cause, "Compare it with something, as in x == 1.")
    return value


def _evaluate(node: Node, scope: Scope) -> Value:
    match node:
        case Computed() if scope.stage == "check":
            return Value("number", np.empty(0))
        case Name():
            column = scope.columns.named(node)
            return scope.values[column.name] if column else CONSTANTS[node.name]
        case Number():
            return Value("number", np.array([node.value]), constant=True, integer=node.integer)
        case Keyword():
            return CONSTANTS[node.word]
        case String():
            return Value("text", np.zeros(1, dtype=np.int32), (node.value,), constant=True)
        case Unary():
            return operators.unary(node.operator, _evaluate(node.children[0], scope), node)
        case Chain():
            value = _evaluate(node.children[0], scope)
            for operator, operand in zip(node.operators, node.children[1:], strict=True):
                value = operators.binary(operator, value, _evaluate(operand, scope), node, scope)
            return value
        case Call():
            return _call(node, scope)
        case Combined():
            parts = [evaluate(child, scope) for child in node.children]
            if any(part.kind == "matrix" for part in parts):
                raise node.error("An absorbed factor must be a single column.")
            return reduce(paired, parts)
    return _evaluate(node.children[0], scope)


def refuse_unknown_functions(tree: Node) -> None:
    for node in tree.walk():
        if isinstance(node, Call) and node.function not in FUNCTIONS:
            hint = instead_of_function(node.spelling, FUNCTIONS)
            raise node.error(f"There is no function {node.spelling!r:.80}.", hint)


def _call(node: Call, scope: Scope) -> Value:
    if scope.stage == "apply" and (node.function in SUMMARIES or node.function == "lag"):
        return scope.lags[deparse(node)] if node.function == "lag" else scope.learnt[node]
    function = FUNCTIONS[node.function]
    matched, rest = match_arguments(node, function.signature.split())
    given = {name: _evaluate(argument, scope) for name, argument in matched.items()}
    return function.compute(Arguments(node, scope, matched, given, [_evaluate(each, scope) for each in rest]))


def match_arguments(node: Call, signature: list[str]) -> tuple[dict[str, Node], list[Node]]:
    """R's matching of arguments: by name or its unique start, then by position."""
    names = [word.removesuffix("?") for word in signature]
    matched: dict[str, Node] = {}
    unnamed = []
    for keyword, argument in zip(node.keywords, node.children, strict=True):
        if keyword is None:
            unnamed.append(argument)
        elif matched.setdefault(name := _parameter(node, keyword, names), argument) is not argument:
            raise argument.error(f"{node.spelling}() is given {name} twice.")
    free = [name for name in takewhile(lambda name: name not in ("*", "..."), names) if name not in matched]
    matched.update(zip(free, unnamed, strict=False))
    rest = unnamed[len(free) :]
    if rest and "..." not in names:
        raise rest[0].error(f"{node.spelling}() is given too many arguments.", _usage(names))
    for word in signature:
        if not (word in matched or word == "*" or word.endswith("?") or (word == "..." and rest)):
            raise node.error(
                f"{node.spelling}() needs {'a value' if word == '...' else f'its argument {word}'}."
            )
    return matched, rest


def _parameter(node: Call, keyword: str, names: list[str]) -> str:
    shortened = [] if "..." in names else names  # In R a parameter that follows `...` matches only in full.
    matches = [keyword] if keyword in names else [name for name in shortened if name.startswith(keyword)]
    if len(matches) != 1 or matches == ["..."]:
        raise node.error(f"{node.spelling}() has no argument {keyword!r:.80}.", _usage(names))
    return matches[0]


def _usage(names: list[str]) -> str:
    return f"It takes: {', '.join(name for name in names if name != '*')}."
