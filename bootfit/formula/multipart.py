"""The parts of a formula, as fixest writes them: response ~ terms | absorbed | instrumented ~ instruments."""

from dataclasses import dataclass
from typing import ClassVar, Self

from bootfit.formula.tree import Call, Chain, Combined, Name, Node


@dataclass(frozen=True)
class Parts:
    response: Node
    terms: Node
    absorbed: tuple[Node, ...]
    instrumenting: tuple[Node, Node] | None
    """What is instrumented, and the instruments."""

    EXAMPLE: ClassVar = "Write y ~ x | d ~ z, or with absorbed effects y ~ x | firm | d ~ z."

    @classmethod
    def of(cls, response: Node, right: Node, instruments: Node | None = None) -> Self:
        terms, *rest = _joined_by("|", right)
        if instruments and not rest:
            raise instruments.error("A second ~ needs a | before what it instruments.", cls.EXAMPLE)
        if instruments and len(_joined_by("|", instruments)) > 1:
            raise instruments.error("The instruments must come last.", cls.EXAMPLE)
        instrumenting = (rest.pop(), instruments) if instruments else None
        if len(rest) > 1:
            raise rest[1].error("A formula has a second | only before what is instrumented.", cls.EXAMPLE)
        absorbed = tuple(_factor(node) for part in rest for node in _joined_by("+", part))
        return cls(response, terms, absorbed, instrumenting)


def _joined_by(operator: str, node: Node) -> tuple[Node, ...]:
    return node.children if isinstance(node, Chain) and set(node.operators) == {operator} else (node,)


def _factor(node: Node) -> Node:
    if len(parts := _joined_by("^", node)) > 1:
        return Combined(node.source, node.position, tuple(map(_factor, parts)))
    if not isinstance(node, Name | Call) or (isinstance(node, Name) and node.name == "."):
        hint = "For an effect of each pair of two columns' values, write state^year."
        raise node.error("After | come only columns, joined by +.", hint)
    return node
