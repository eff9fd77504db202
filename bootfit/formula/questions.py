"""Read what a spec asks about: its derived quantities and hypotheses, as expressions in named quantities.

A name in an expression that has been read is a coefficient, a statistic, a figure of fit or an effect.
Derived quantities are written out in full wherever they are used.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from bootfit.contract.spec import Spec
from bootfit.errors import FormulaError, SpecError, did_you_mean
from bootfit.formula.coefficients import FIT_STATISTICS, CoefficientNames
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.evaluate import match_arguments
from bootfit.formula.expression import Expression, linear_form
from bootfit.formula.functions import FUNCTIONS
from bootfit.formula.levels import SIDES
from bootfit.formula.mistakes import instead_of_function
from bootfit.formula.parse import parse_quantity
from bootfit.formula.quoting import with_guessed_names, with_names
from bootfit.formula.signatures import COMPUTED, STATISTICS
from bootfit.formula.statistics import Statistic
from bootfit.formula.tree import PICK, Call, Chain, Name, Node, Number, Unary
from bootfit.settings import Limits

Read = TypeVar("Read")
_SIDE = re.compile(rf"([\w.]+\$)?({'|'.join(SIDES)})\(")

ELEMENTWISE = (
    *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos"),
    *("round", "floor", "ceiling", "pmin", "pmax", "ifelse"),
)
_ONE_SIDE = "For one side, write = and set alternative to less or greater."
_JOINTLY = (
    'To test several together, put them in an inner list: [["a = 0", "b = 0"]]. '
    "In the form, give each its own line of one test."
)
_QUOTED_OR_SIGN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]|[<>!=]=?""")


@dataclass(frozen=True)
class Claim:
    """That a quantity has a value."""

    text: str
    expression: Expression
    value: float
    stated: bool = True
    """With no `=`, a ratio is tested against 1 and not against `value`."""
    term: str | None = None
    """The formula's term that it was written as, if it is one of that term's coefficients."""


class Questions:
    def __init__(self, spec: Spec, coefficients: CoefficientNames, columns: Columns, limits: Limits) -> None:
        self.coefficients, self.columns, self._limits = coefficients, columns, limits
        self._models, self.functions, self._is_grouped = list(spec.by_model()), spec.functions, bool(spec.by)
        self._texts = {name: text for name, text in (spec.derived or {}).items() if isinstance(text, str)}
        self._effects = [effect.name for effect in spec.effects or () if effect.name]
        self._refuse_repeated_names()
        self.statistics: dict[str, Statistic] = {}
        self.fit_statistics: dict[str, tuple[str, str]] = {}
        """The model and the figure behind each name."""
        self._done: dict[str, Expression] = {}
        self._reading: list[str] = []
        self.derived = {name: self._derived(name) for name in self._texts}
        self.tests = [
            [claim for text in test.hypotheses for claim in self.claims(text)] for test in spec.tests or ()
        ]

    @property
    def resample_rows(self) -> bool:
        """Whether some quantity would not vary as it should if X were held fixed."""
        return bool(self.statistics or self.fit_statistics or self.functions)

    def is_of_rows(self, name: str) -> bool:
        """Whether a name is that of a statistic or a function's value, which any group of rows has."""
        return name in self.statistics or name.partition("$")[0] in self.functions

    def model_of(
        self, expressions: Iterable[Expression], effects: Mapping[str, str] | None = None
    ) -> str | None:
        """The one model whose coefficients are all that they name, if there is one.

        `effects` gives the model of each named effect that is to count as made from its coefficients.
        """
        effects, names = effects or {}, {name for expression in expressions for name in expression.names}
        owners, names = {effects[name] for name in names & effects.keys()}, names - effects.keys()
        others = (*self.fit_statistics, *self._effects)
        if any(self.is_of_rows(name) or self.is_a_groups_row(name) or name in others for name in names):
            return None
        models = owners | {name.partition("$")[0] if any(self._models) else "" for name in names}
        return models.pop() if len(models) == 1 else None

    def expression(self, text: str) -> Expression:
        return self._written_out(self._with_copied_names(self._read, text))

    def claims(self, text: str) -> list[Claim]:
        """One, or for a term of a formula one for each of its coefficients. With no `=`, it has no effect."""
        return [replace(name, text=text) for name in self._with_copied_names(self._claims, text)]

    def _with_copied_names(self, read: Callable[[str], Read], text: str) -> Read:
        """A name such as factor(g)2 is no valid R. Until the levels are known, where it ends is a guess."""
        self._limits.enforce("max_formula_length", len(text), f"The expression has {len(text):,} characters.")
        try:
            return read(with_names(text, self.coefficients.levelled))
        except FormulaError:
            known = [*self.coefficients.names, *self._texts, *self._effects]
            if (guessed := with_guessed_names(text, self.coefficients.spelt_starts, known)) != text:
                with suppress(FormulaError):
                    return read(guessed)
            raise

    @np.errstate(all="ignore")
    def _claims(self, text: str) -> list[Claim]:
        try:
            tree = parse_quantity(_as_comparison(text), self._limits)
            zero = Number(tree.source, tree.position, (), 0.0, integer=False)
            left, right = (
                tree.children if isinstance(tree, Chain) and tree.operators == ("==",) else (tree, zero)
            )
            names = None if self._named(_spelling(left), left) else self.coefficients.of_term(_spelling(left))
            if names is not None and not names:
                cause = f"{_spelling(left)} has no coefficient, as no level lies on that side of a reference."
                raise left.error(cause, self._listed)
            sides: Sequence[Node] = [Name(left.source, left.position, (), name) for name in names or ()]
            claims = [
                self._claim(text, side, self._resolve(right)) for side in sides or [self._resolve(left)]
            ]
            term = _spelling(left) if names else None
            return [replace(claim, stated=right is not zero, term=term) for claim in claims]
        except FormulaError as error:
            error.text, error.position = text, min(error.position, len(text))
            raise

    def members(self, text: str, rows: Collection[str] | None = None) -> Sequence[str]:
        """The names that an entry of a family stands for. `rows` are the job's, once they are known."""
        node = Name(text, 0, (), text)
        if name := self._named(text, node) or (text if text in (rows or ()) else None):
            return [name]
        if names := self.coefficients.of_term(text):
            return names
        if rows is None and self.coefficients.could_be(text):
            return [text]
        raise self._unknown(text, node)

    def _claim(self, text: str, left: Node, right: Node) -> Claim:
        gap = Expression(Chain(left.source, left.position, (left, right), ("-",)), self._limits)
        constant = None if Expression(right, self._limits).names else Expression(right, self._limits)
        value = float(constant(np.empty((1, 0)))[0]) if constant else 0.0
        sound = bool(gap.names) and math.isfinite(value)
        if sound and self._texts.keys().isdisjoint(gap.names) and self.model_of([gap]) is not None:
            form = linear_form(gap.tree, gap)
            sound = bool(np.isfinite(form).all() and form[:-1].any())
        if not sound:
            raise left.error("The hypothesis must tie a coefficient to a finite value.", self._listed)
        return Claim(text, self._written_out(Expression(left, self._limits) if constant else gap), value)

    def _derived(self, name: str) -> Expression:
        if name not in self._done:
            self._limits.enforce(
                "max_formula_depth", len(self._reading), "Derived quantities are nested too deeply."
            )
            self._reading.append(name)
            try:
                self._done[name] = self.expression(self._texts[name])
            finally:
                self._reading.pop()
        return self._done[name]

    def _read(self, text: str) -> Expression:
        expression = Expression(self._resolve(parse_quantity(text, self._limits)), self._limits)
        if not expression.names:
            raise expression.tree.error("The expression names no coefficient or statistic.", self._listed)
        return expression

    def _written_out(self, expression: Expression) -> Expression:
        used = (name for name in expression.names if self._is_derived(name))
        expression = expression.substituted({name: self._derived(name) for name in used})
        level, depth, size = [expression.tree], 0, 0
        while level:
            level, depth, size = (
                [child for node in level for child in node.children],
                depth + 1,
                size + len(level),
            )
            cause = "With the quantities that it names written out, an expression is too large."
            self._limits.enforce("max_formula_length", size, cause)
            self._limits.enforce("max_formula_depth", depth // 2, cause)
        expression(np.empty((0, len(expression.names))))
        return expression

    def _is_derived(self, name: str) -> bool:
        return name in self._texts and name not in self._reading and name not in self.coefficients.names

    def _resolve(self, node: Node) -> Node:
        """Whatever is spelt as a coefficient is, such as `(Intercept)` or `I(x^2)`, needs no backticks."""
        if isinstance(node, Chain) and ":" in node.operators and isinstance(sign := node.children[0], Unary):
            # R's grammar reads -a:b as (-a):b, but here a:b is one name.
            node = replace(sign, children=(replace(node, children=(*sign.children, *node.children[1:])),))
        spelling = _spelling(node)
        if name := self._named(spelling, node):
            return Name(node.source, node.position, (), name)
        if isinstance(node, Call) and node.function == "cohens_d":
            return self._cohens_d(node)
        if isinstance(node, Call) and node.function in STATISTICS:
            self.statistics[spelling] = Statistic.read(node, self.columns, self._limits)
            return Name(node.source, node.position, (), spelling)
        if spelling == "pi":
            return Number(node.source, node.position, (), np.pi, integer=False)
        if not _must_be_a_name(node):
            return replace(node, children=tuple(self._resolve(child) for child in node.children))
        if self.coefficients.could_be(spelling):
            return Name(
                node.source, node.position, (), spelling.replace("`", "") if "$" in spelling else spelling
            )
        raise self._unknown(spelling, node)

    def _cohens_d(self, call: Call) -> Node:
        """Its two groups are different rows, so it is written out in statistics of each."""
        parts, groups = {}, match_arguments(call, ["x", "y"])[0]
        for side, group in groups.items():
            statistic = Statistic.read(
                replace(call, spelling="mean", children=(group,), keywords=(None,)),
                self.columns,
                self._limits,
            )
            for function in ("mean", "var", "rows"):
                name = f"{function}({deparse(group)})"
                self.statistics[name] = replace(statistic, function=function)
                parts[f"{function}_{side}"] = Expression.named(name, self._limits)
        pooled = "((rows_x - 1) * var_x + (rows_y - 1) * var_y) / (rows_x + rows_y - 2)"
        whole = parse_quantity(f"((mean_x - mean_y) / sqrt(pmax({pooled}, 0)))", self._limits)
        return Expression(whole, self._limits).substituted(parts).tree

    def is_a_groups_row(self, name: str) -> bool:
        """As in `lift, region = north`."""
        starts = (f"{derived}{end}" for derived in (*self._texts, *self.functions) for end in (", ", "$"))
        return self._is_grouped and ", " in name and name.startswith(tuple(starts))

    def _named(self, spelling: str, node: Node) -> str | None:
        if name := self.coefficients.find(spelling, node):
            return name
        if not isinstance(node, Name):
            return None
        if self._is_derived(spelling) or spelling in self._effects or self.is_a_groups_row(spelling):
            return spelling
        if spelling.partition("$")[0] in self.functions:
            return spelling.replace("`", "")
        model, _, figure = spelling.rpartition("$")
        if figure in FIT_STATISTICS and model in self._models:
            self.fit_statistics[spelling] = model, figure
            return spelling
        return None

    def _unknown(self, spelling: str, node: Node) -> FormulaError:
        if spelling in self._reading:
            circle = " uses ".join([*self._reading[self._reading.index(spelling) :], spelling])
            if len(self._reading) > 1 or not self.columns.find(spelling):
                return node.error(f"The derived quantities go in a circle: {circle:.200}.")
        if _SIDE.match(spelling):
            return node.error(f"{spelling:.80} is not one set of coefficients here.", self._use_of_sides)
        if isinstance(node, Call) and node.function in COMPUTED:
            hint = f"Put it inside a statistic, such as mean({spelling:.80})."
            return node.error(f"{node.spelling}() gives a column, and not one number.", hint)
        if isinstance(node, Call) and node.function not in (*FUNCTIONS, PICK):
            hint = instead_of_function(node.spelling, [*STATISTICS, "cohens_d", *ELEMENTWISE])
            return node.error(f"There is no function {node.spelling!r:.80}.", hint)
        known = [*self.coefficients.names, *self._texts, *self.functions, *self._effects]
        owned = [name for name in (f"{model}${spelling}" for model in self._models) if self._may_know(name)]
        if owned:
            return node.error(
                f"With models, {spelling!r:.80} needs its model's name.", f"Write {' or '.join(owned[:3])}."
            )
        if self.coefficients.of_term(spelling):
            hint = f"Name one of its coefficients, or ask for its effects. {self._listed}"
            return node.error(f"There is no coefficient {spelling!r:.80}: that is a term with levels.", hint)
        if self.columns.find(spelling) or (isinstance(node, Call) and node.function == PICK):
            hint = f"A column can only be inside a statistic, such as mean({deparse(node):.80})."
            return node.error(f"There is no coefficient or quantity {spelling!r:.80}.", hint)
        return node.error(
            f"There is no coefficient {spelling!r:.80}.", did_you_mean(spelling, known) or self._listed
        )

    @property
    def _use_of_sides(self) -> str:
        if sides := [
            label for label, names in self.coefficients.terms.items() if names and _SIDE.match(label)
        ]:
            return f"Alone on the left of a test, or in simultaneous, write {' or '.join(sides[:4]):.300}."
        return "It needs a term such as i(period, treated, ref = -1) in the formula."

    def _may_know(self, name: str) -> bool:
        return name in self.coefficients.names or self.coefficients.could_be(name)

    @property
    def _listed(self) -> str:
        names = ", ".join(f"`{name}`" for name in self.coefficients.names)
        return f"The coefficients are {names:.300}." if names else "A statistic is such as mean(x)."

    def _refuse_repeated_names(self) -> None:
        for name in (name for name in self.functions if name in self.coefficients.names):
            raise SpecError(
                f"A function cannot be named {name!r:.80}, as a coefficient is.", hint="Rename it."
            )
        taken = {*self.coefficients.names, *self._texts, *self.functions}
        for name in self._effects:
            if name in taken:
                raise SpecError(
                    f"An effect cannot be named {name!r:.80}, as another quantity is.", hint="Rename it."
                )
            taken.add(name)


def _spelling(node: Node) -> str:
    return node.name if isinstance(node, Name) else deparse(node)


def _must_be_a_name(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function not in ELEMENTWISE
    return isinstance(node, Name) or (isinstance(node, Chain) and ":" in node.operators)


def _as_comparison(text: str) -> str:
    """The text with its one `=` outside brackets and quotes as the grammar's `==`."""
    depth, signs = 0, []
    for token in _QUOTED_OR_SIGN.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0 and token[0][0] in "<>!=":
            signs.append(token)
    if wrong := signs[1:] or [sign for sign in signs if sign[0][0] != "="]:
        hint = _ONE_SIDE if wrong[0][0][0] != "=" else _JOINTLY
        raise FormulaError("A hypothesis has one =.", hint=hint, text=text, position=wrong[0].start())
    return f"{text[: signs[0].start()]}=={text[signs[0].end() :]}" if signs else text
