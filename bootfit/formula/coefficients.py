"""Expressions in a model's coefficients: derived quantities and linear hypotheses."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import FormulaError, did_you_mean
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.evaluate import evaluate_entries, refuse_unknown_functions
from bootfit.formula.parse import parse_expression
from bootfit.formula.scope import Scope
from bootfit.formula.tree import Brackets, Call, Chain, Name, Node, Number, Unary
from bootfit.formula.values import Value, numbers
from bootfit.settings import Limits
from bootfit.tables.table import ColumnProfile, Profile

ELEMENTWISE = (
    *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"),
    *("round", "floor", "ceiling", "pmin", "pmax", "ifelse"),
)
_QUOTED_OR_SIGN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]|[<>!=]=?""")


@dataclass(frozen=True)
class Coefficients:
    """The names that an expression may use. Before the data are read, `could_be` stands in for the levels."""

    names: Sequence[str]
    limits: Limits
    could_be: Callable[[str], bool] = lambda _: False

    def expression(self, text: str) -> "Expression":
        expression = self._read(text)
        if not expression.names:
            raise expression.tree.error("The expression names no coefficient.", self._listed)
        expression(np.empty((0, len(expression.names))))
        return expression

    @np.errstate(all="ignore")
    def hypothesis(self, text: str) -> tuple[dict[str, float], float]:
        """`Σ weight · coefficient = value`, as its weights and its value. With no `=`, the value is 0."""
        try:
            expression = self._read(_as_comparison(text))
        except FormulaError as error:
            error.text, error.position = text, min(error.position, len(text))
            raise
        *weights, constant = _linear(expression.tree, expression)
        if not (np.isfinite([*weights, constant]).all() and any(weights)):
            cause = "The hypothesis must tie a coefficient to a finite value."
            raise FormulaError(cause, hint=self._listed, text=text)
        return dict(zip(expression.names, weights, strict=True)), -constant

    @property
    def _listed(self) -> str:
        return f"The coefficients are {', '.join(f'`{name}`' for name in self.names):.300}."

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.names:
            alike.setdefault(squeezed(name), []).append(name)
        return alike

    def _read(self, text: str) -> "Expression":
        return Expression(self._resolve(parse_expression(text, self.limits)), self.limits)

    def _resolve(self, node: Node) -> Node:
        """Whatever is spelt as a coefficient is, such as `(Intercept)` or `I(x^2)`, needs no backticks."""
        if isinstance(node, Chain) and ":" in node.operators and isinstance(sign := node.children[0], Unary):
            # R's grammar reads -a:b as (-a):b, but here a:b is one name.
            node = replace(sign, children=(replace(node, children=(*sign.children, *node.children[1:])),))
        spelling = node.name if isinstance(node, Name) else deparse(node)
        if name := self._find(spelling, node):
            return Name(node.source, node.position, (), name)
        if spelling == "pi":
            return Number(node.source, node.position, (), np.pi, integer=False)
        if _must_be_a_coefficient(node):
            refuse_unknown_functions(node)
            raise node.error(f"There is no coefficient {spelling!r:.80}.", did_you_mean(spelling, self.names))
        return replace(node, children=tuple(self._resolve(child) for child in node.children))

    def _find(self, spelling: str, node: Node) -> str | None:
        alike = self._by_spelling.get(squeezed(spelling), [])
        matches = [name for name in alike if name == spelling] or alike
        if len(matches) > 1:
            raise node.error(f"Several coefficients are named {spelling!r:.80}.", "Rename a column.")
        possible = self.could_be(spelling) and _must_be_a_coefficient(node)
        return next(iter(matches), spelling if possible else None)


@dataclass(frozen=True)
class Expression:
    tree: Node
    limits: Limits

    @property
    def text(self) -> str:
        return deparse(self.tree)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in self.tree.walk() if isinstance(node, Name)))

    def __call__(self, coefficients: Floats) -> Floats:
        """Its value on each row of `coefficients`, which has a column for each of `names`."""
        profiles = [ColumnProfile(name=name, type="number", missing=0) for name in self.names]
        values = {name: Value("number", coefficients[:, j]) for j, name in enumerate(self.names)}
        columns = Columns(Profile(rows=len(coefficients), columns=profiles, preview=[]))
        scope = Scope("learn", columns, values, self.limits, np.arange(len(coefficients)))
        value = evaluate_entries(self.tree, scope)
        if value.constant and value.data.size != 1:
            raise self.tree.error("A list of values has no meaning here.")
        return numbers(value, self.tree, "The expression")

    @np.errstate(all="ignore")
    def linear(self) -> tuple[Floats, float] | None:
        """The weight of each of `names` and a constant, if it is their sum."""
        try:
            form = _linear(Brackets(self.tree.source, self.tree.position, (self.tree,)), self)
        except FormulaError:
            return None
        return (form[:-1], float(form[-1])) if np.isfinite(form).all() else None

    def against(self) -> float | None:
        """The value that means no effect: 1 on a ratio scale, such as exp(b), and otherwise 0.

        None if it can reach neither in a way that means something, as 100 * exp(b) cannot.
        """
        tree = self.tree
        while isinstance(tree, Brackets):
            tree = tree.children[0]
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


def _must_be_a_coefficient(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function not in ELEMENTWISE
    return isinstance(node, Name) or (isinstance(node, Chain) and ":" in node.operators)


def squeezed(name: str) -> str:
    return re.sub(r"[\s`]", "", name).replace("'", '"')


def _as_comparison(text: str) -> str:
    """The text with its one `=` outside brackets and quotes as the grammar's `==`."""
    depth, signs = 0, []
    for token in _QUOTED_OR_SIGN.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0 and token[0][0] in "<>!=":
            signs.append(token)
    if wrong := signs[1:] or [sign for sign in signs if sign[0][0] != "="]:
        hint = "For one side, set alternative to less or greater. For several, give a list."
        raise FormulaError("A hypothesis has one =.", hint=hint, text=text, position=wrong[0].start())
    return f"{text[: signs[0].start()]}=={text[signs[0].end() :]}" if signs else text


def _linear(node: Node, whole: Expression) -> Floats:
    """The weight of each of the whole's names, and then the constant."""
    part, basis = replace(whole, tree=node), np.eye(len(whole.names) + 1)
    if not part.names:
        return np.asarray(basis[-1] * part(np.empty((1, 0)))[0])
    if isinstance(node, Name):
        return basis[whole.names.index(node.name), :]
    operators = node.operators if isinstance(node, Chain) else ()
    if isinstance(node, Brackets) or (isinstance(node, Unary) and node.operator != "!"):
        return _linear(node.children[0], whole) * (-1 if getattr(node, "operator", "") == "-" else 1)
    form = _linear(node.children[0], whole)
    for operator, child in zip(operators or ("",), node.children[bool(operators) :], strict=False):
        other = _linear(child, whole)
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
