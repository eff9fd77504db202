"""Arithmetic on named quantities, to be evaluated on every replicate."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import FormulaError
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.evaluate import evaluate_entries
from bootfit.formula.scope import Scope
from bootfit.formula.tree import Brackets, Call, Chain, Name, Node, Number, Unary
from bootfit.formula.values import Value, numbers
from bootfit.settings import Limits
from bootfit.tables import Profile
from bootfit.tables.table import ColumnProfile


@dataclass(frozen=True)
class Expression:
    tree: Node
    limits: Limits

    @classmethod
    def weighted_sum(
        cls, weights: Mapping[str, float], limits: Limits, constant: float = 0.0
    ) -> "Expression":
        terms: list[Node] = [
            Chain("", 0, (Number("", 0, (), weight, integer=False), Name("", 0, (), name)), ("*",))
            for name, weight in weights.items()
        ]
        terms.append(Number("", 0, (), constant, integer=False))
        return cls(Chain("", 0, tuple(terms), ("+",) * len(weights)), limits)

    @classmethod
    def named(cls, name: str, limits: Limits) -> "Expression":
        return cls(Name(name, 0, (), name), limits)

    @property
    def text(self) -> str:
        return deparse(self.tree)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in self.tree.walk() if isinstance(node, Name)))

    def __call__(self, coefficients: Floats) -> Floats:
        """Its value on each row of `coefficients`, which has a column for each of `names`."""
        values = {name: Value("number", coefficients[:, j]) for j, name in enumerate(self.names)}
        scope = Scope(
            "learn", _as_columns(tuple(self.names)), values, self.limits, np.arange(len(coefficients))
        )
        value = evaluate_entries(self.tree, scope)
        if value.constant and value.data.size != 1:
            raise self.tree.error("A list of values has no meaning here.")
        return numbers(value, self.tree, "The expression")

    @np.errstate(all="ignore")
    def linear(self) -> tuple[Floats, float] | None:
        """The weight of each of `names` and a constant, if it is their sum."""
        try:
            form = linear_form(Brackets(self.tree.source, self.tree.position, (self.tree,)), self)
        except FormulaError:
            return None
        return (form[:-1], float(form[-1])) if np.isfinite(form).all() else None

    def substituted(self, parts: Mapping[str, "Expression"]) -> "Expression":
        """With each of those names replaced by its expression."""

        def within(node: Node) -> Node:
            if isinstance(node, Name) and node.name in parts:
                return Brackets(node.source, node.position, (parts[node.name].tree,))
            return replace(node, children=tuple(map(within, node.children)))

        return replace(self, tree=within(self.tree)) if parts.keys() & self.names else self

    def against(self) -> float | None:
        """The value that means no effect: 1 on a ratio scale, such as exp(b), and otherwise 0.

        None if it can reach neither in a way that means something, as 100 * exp(b) cannot.
        """
        tree = unbracketed(self.tree)
        if not _sign(tree):
            return 0.0
        ratio = isinstance(tree, Call) or self(np.zeros((1, len(self.names))))[0] == 1
        return 1.0 if ratio else None

    def denominators(self) -> Iterator["Expression"]:
        """Each part with a coefficient in it that is divided by, or raised to a negative power."""
        for node in self.tree.walk():
            if isinstance(node, Chain):
                parts = [replace(self, tree=child) for child in node.children]
                for operator, left, right in zip(node.operators, parts, parts[1:], strict=False):
                    if operator in ("/", "%/%") and right.names:
                        yield from right._with_factors()
                    elif (
                        operator == "^" and left.names and not right.names and right(np.empty((1, 0)))[0] < 0
                    ):
                        yield from left._with_factors()

    def _with_factors(self) -> Iterator["Expression"]:
        """Itself, and what is squared or folded in it, whose change of sign its own interval would hide."""
        yield self
        yield from (part for node in _folded(self.tree) if (part := replace(self, tree=node)).names)


@lru_cache(maxsize=256)
def _as_columns(names: tuple[str, ...]) -> Columns:
    profiles = [ColumnProfile(name=name, type="number", missing=0) for name in names]
    return Columns(Profile(rows=0, columns=profiles, preview=[]))


def unbracketed(node: Node) -> Node:
    return unbracketed(node.children[0]) if isinstance(node, Brackets) else node


def _sign(node: Node) -> int:
    """The sign that it has whatever the coefficients are, or 0 if that could change."""
    match node:
        case Number():
            return int(node.value > 0)
        case Call(function="exp"):
            return 1
        case Brackets() | Unary(operator="+" | "-"):
            return _sign(node.children[0]) * (-1 if getattr(node, "operator", "") == "-" else 1)
        case Call(function="sqrt") | Chain(operators=("^",)):
            return max(_sign(node.children[0]), 0)
        case Chain() if set(node.operators) <= {"*", "/"}:
            return math.prod(map(_sign, node.children))
        case Chain() if set(node.operators) == {"+"}:
            return int(all(_sign(child) > 0 for child in node.children))
    return 0


def _folded(node: Node) -> Iterator[Node]:
    """The bases of powers and the arguments of `abs` that make a product zero when they are."""
    operators = set(node.operators) if isinstance(node, Chain) else set()
    if operators == {"^"} or (isinstance(node, Call) and node.function == "abs"):
        yield node.children[0]
    elif isinstance(node, Brackets | Unary) or (operators and operators <= {"*", "/"}):
        for child in node.children:
            yield from _folded(child)


def linear_form(node: Node, whole: Expression) -> Floats:
    """The weight of each of the whole's names, and then the constant."""
    part, basis = replace(whole, tree=node), np.eye(len(whole.names) + 1)
    if not part.names:
        return np.asarray(basis[-1] * part(np.empty((1, 0)))[0])
    if isinstance(node, Name):
        return basis[whole.names.index(node.name), :]
    operators = node.operators if isinstance(node, Chain) else ()
    if isinstance(node, Brackets) or (isinstance(node, Unary) and node.operator != "!"):
        return linear_form(node.children[0], whole) * (-1 if getattr(node, "operator", "") == "-" else 1)
    form = linear_form(node.children[0], whole)
    for operator, child in zip(operators or ("",), node.children[bool(operators) :], strict=False):
        other = linear_form(child, whole)
        if operator in ("+", "-") or (operator == "==" and node is whole.tree):
            form = form + other if operator == "+" else form - other
        elif operator in ("*", "/") and not other[:-1].any():
            form = form * other[-1] if operator == "*" else form / other[-1]
        elif operator == "*" and not form[:-1].any():
            form = form[-1] * other
        else:
            hint = "For a ratio, multiply out: a = 2 * b. For anything else, use `derived`."
            raise child.error("A hypothesis must be linear in the coefficients.", hint)
    return form
