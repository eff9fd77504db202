"""The parts of a formula, as fixest writes them: response ~ terms | absorbed | instrumented ~ instruments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

from bootfit.formula.deparse import deparse
from bootfit.formula.tree import Brackets, Call, Chain, Combined, Name, Node, Number


@dataclass(frozen=True)
class Parts:
    response: Node
    terms: Node
    absorbed: tuple[Node, ...]
    instrumenting: tuple[Node, Node] | None
    """What is instrumented, and the instruments."""
    random: tuple[Node, ...] = ()
    """The left sides of lme4's (1 + x | group)."""
    group: Node | None = None

    EXAMPLE: ClassVar = "Write y ~ x | d ~ z, or with absorbed effects y ~ x | firm | d ~ z."

    @classmethod
    def of(cls, response: Node, right: Node, instruments: Node | None = None, *, stratified: bool) -> Self:
        """If it is `stratified`, each strata() and all that is absorbed make one factor."""
        terms, *rest = _joined_by("|", right)
        if instruments and not rest:
            raise instruments.error("A second ~ needs a | before what it instruments.", cls.EXAMPLE)
        if instruments and len(_joined_by("|", instruments)) > 1:
            raise instruments.error("The instruments must come last.", cls.EXAMPLE)
        instrumenting = (rest.pop(), instruments) if instruments else None
        if len(rest) > 1:
            raise rest[1].error("A formula has a second | only before what is instrumented.", cls.EXAMPLE)
        absorbed = tuple(_factor(node) for part in rest for node in _joined_by("+", part))
        if stratified:
            terms, strata = _taken_out(
                terms, lambda node: isinstance(node, Call) and node.function == "strata"
            )
            absorbed += tuple(_factor(column) for call in strata for column in call.children)
            absorbed = (Combined(right.source, absorbed[0].position, absorbed),) if absorbed[1:] else absorbed
        terms, random = _taken_out(terms, _is_random)
        if random and (absorbed or instruments):
            raise random[0].error("Random effects do not go with absorbed effects, strata or instruments.")
        sides = [node.children[0].children for node in random]
        return cls(response, terms, absorbed, instrumenting, tuple(left for left, _ in sides), _group(sides))


def _taken_out(terms: Node, is_special: Callable[[Node], bool]) -> tuple[Node, list[Node]]:
    """The sum without its special terms, and those."""
    is_sum = isinstance(terms, Chain) and set(terms.operators) <= {"+", "-"}
    signed = (
        list(zip(("+", *terms.operators), terms.children, strict=True))
        if isinstance(terms, Chain) and is_sum
        else [("+", terms)]
    )
    special = [node for sign, node in signed if sign == "+" and is_special(node)]
    if not special:
        return terms, []
    rest = [(sign, node) for sign, node in signed if sign == "-" or not is_special(node)]
    one = Number(terms.source, terms.position, (), 1.0, integer=False)
    return Chain(
        terms.source, terms.position, (one, *(node for _, node in rest)), tuple(sign for sign, _ in rest)
    ) if rest else one, special


def _is_random(node: Node) -> bool:
    return isinstance(node, Brackets) and len(_joined_by("|", node.children[0])) == 2


def _group(sides: list[tuple[Node, ...]]) -> Node | None:
    """The one factor. a:b is each pair of two columns' values."""
    groups = {deparse(node): node for _, right in sides for node in _joined_by("/", right)}
    if len(groups) > 1:
        first, second, *_ = groups
        hint = (
            f"If {second} lies within {first}, write (1 | {first}:{second}) and set cluster: {first}. "
            f'If they cross, fit no random effects, and set cluster: ["{first}", "{second}"].'
        )
        raise groups[second].error("A mixed model may have only one grouping factor.", hint)
    for group in groups.values():
        pair = _joined_by(":", group)
        return (
            Combined(group.source, group.position, tuple(map(_factor, pair))) if pair[1:] else _factor(group)
        )
    return None


def _joined_by(operator: str, node: Node) -> tuple[Node, ...]:
    return node.children if isinstance(node, Chain) and set(node.operators) == {operator} else (node,)


def _factor(node: Node) -> Node:
    if len(parts := _joined_by("^", node)) > 1:
        return Combined(node.source, node.position, tuple(map(_factor, parts)))
    if not isinstance(node, Name | Call) or (isinstance(node, Name) and node.name == "."):
        hint = "For an effect of each pair of two columns' values, write state^year."
        raise node.error("After | come only columns, joined by +.", hint)
    return node
