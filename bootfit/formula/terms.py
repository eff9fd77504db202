"""The algebra of terms, as R's terms.formula has it. A term is a set of variables, held as bits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from bootfit.contract.results import Note
from bootfit.errors import LimitError
from bootfit.formula.columns import Columns, ComputedProfile
from bootfit.formula.deparse import deparse
from bootfit.formula.multipart import Parts
from bootfit.formula.tree import Brackets, Call, Chain, Keyword, Name, Node, Number, String, Unary, calls
from bootfit.settings import Limits

TERM_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%")
RESPONSE = 1


@dataclass(frozen=True)
class Formula:
    """`variables` are in order of first mention, the response first; the rest refer to them by label."""

    variables: dict[str, Node]
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[str, ...]
    intercept: bool
    notes: tuple[Note, ...]
    dotted: frozenset[str]
    """The columns that came from `.`."""
    absorbed: tuple[str, ...]
    """The factors after a `|`."""
    instrumented: int
    """How many of the terms are, counting from the last."""
    instruments: tuple[tuple[str, ...], ...]
    has_constant: bool
    """Whether it has an intercept, or something else in its place, so that factors take contrasts."""
    random: tuple["Formula", ...] = ()
    """The terms in each (… | group). Those within one are correlated."""
    group: str | None = None

    @property
    def response(self) -> str:
        return next(iter(self.variables))

    @property
    def counts_events(self) -> bool:
        """Whether the response is `cbind(events, others)`."""
        return self._responds_with("cbind")

    @property
    def has_times(self) -> bool:
        return self._responds_with("Surv")

    def _responds_with(self, function: str) -> bool:
        response = self.variables[self.response]
        return isinstance(response, Call) and response.function == function

    @property
    def exogenous(self) -> tuple[tuple[str, ...], ...]:
        return self.terms[: len(self.terms) - self.instrumented]

    @property
    def first_stage(self) -> "Formula":
        """With the instruments in place of the terms that they stand for."""
        return replace(self, terms=(*self.exogenous, *self.instruments), instrumented=0, instruments=())

    @property
    def used(self) -> list[str]:
        """The variables that the fit needs."""
        labels = (
            self.response,
            *self.predictors,
            *self.first_stage.predictors,
            *self.offsets,
            *self.absorbed,
            *(label for part in self.random for label in part.predictors),
            *([self.group] if self.group else []),
        )
        return list(dict.fromkeys(labels))

    @property
    def predictors(self) -> list[str]:
        used = {label for term in self.terms for label in term}
        return [label for label in self.variables if label in used]


def expand(parts: Parts, columns: Columns, limits: Limits, has_baseline: bool = False) -> Formula:
    """A baseline takes the intercept's place."""
    return _Expansion(parts, columns, limits).formula(has_baseline)


class _Expansion:
    def __init__(self, parts: Parts, columns: Columns, limits: Limits) -> None:
        self.parts, self.right, self.columns, self.limits = parts, parts.terms, columns, limits
        self.bits: dict[str, int] = {}
        self.variables: list[Node] = []
        self.intercept = True
        self.notes: dict[str, Note] = {}
        self.dot: list[int] | None = None
        self.dotted: list[str] = []
        # Many products that each stay under the limit must not add up to minutes.
        self.steps_left = 2 * limits.max_terms**2 + 100_000
        self._variable(parts.response)

    def formula(self, has_baseline: bool) -> Formula:
        terms = sorted(self._terms(self.right, adding=True), key=int.bit_count)
        instrumented, instruments = self._instruments(terms)
        terms += instrumented
        absorbed = dict.fromkeys(self._variable(node).bit_length() - 1 for node in self.parts.absorbed)
        intercept, random = self.intercept, [self._random(node) for node in self.parts.random]
        group = self.parts.group and self._variable(self.parts.group).bit_length() - 1
        labels, self.intercept = [deparse(node) for node in self.variables], intercept
        offsets = self._offsets(terms)
        kept = [term for term in terms if term not in offsets]
        if has_baseline and not set(kept) - {RESPONSE}:
            raise self.right.error(
                "This model needs a term.", "For a share or a survival alone, use derived."
            )
        if absorbed and not set(kept) - {RESPONSE}:
            raise self.right.error(
                "Absorbed effects are not reported, so the formula needs a term before the |."
            )
        if not self.intercept and not set(kept) - {RESPONSE}:
            raise self.right.error("The model has no term and no intercept.", "For a mean, write y ~ 1.")

        def named(terms: list[int]) -> tuple[tuple[str, ...], ...]:
            return tuple(tuple(labels[index] for index in _members(term)) for term in terms)

        fixed = Formula(
            variables=dict(zip(labels, self.variables, strict=True)),
            terms=named(kept),
            offsets=tuple(labels[_members(term)[0]] for term in offsets),
            intercept=self.intercept and not (absorbed or has_baseline),
            notes=tuple(self.notes.values()),
            dotted=frozenset(self.dotted),
            absorbed=tuple(labels[index] for index in absorbed),
            instrumented=len(instrumented),
            instruments=named(instruments),
            has_constant=self.intercept or bool(absorbed) or has_baseline,
        )
        parts = (replace(fixed, terms=named(terms), intercept=has, has_constant=has) for has, terms in random)
        return replace(fixed, random=tuple(parts), group=labels[group] if isinstance(group, int) else None)

    def _random(self, node: Node) -> tuple[bool, list[int]]:
        self.intercept = True
        terms = sorted(self._terms(node, adding=True), key=int.bit_count)
        if not (terms or self.intercept) or any(term & RESPONSE for term in terms):
            raise node.error("A random effect needs an intercept or a term, other than the response.")
        return self.intercept, terms

    def _instruments(self, exogenous: list[int]) -> tuple[list[int], list[int]]:
        """The instrumented terms and the instruments. An exogenous term is its own instrument already."""
        if not self.parts.instrumenting:
            return [], []
        left, right = self.parts.instrumenting
        intercept = self.intercept
        instrumented, instruments = (
            sorted(self._terms(each, True), key=int.bit_count) for each in (left, right)
        )
        for node, terms in ((left, instrumented), (right, instruments)):
            if self.intercept != intercept or calls(node, "offset"):
                raise node.error("An offset, or a change to the intercept, goes before the first |.")
            if not terms or any(term & RESPONSE for term in terms):
                raise node.error(
                    "Each side of the second ~ needs terms, other than the response.", Parts.EXAMPLE
                )
        alone = sum(term for term in instrumented if term.bit_count() == 1)
        for term in (each for each in (*exogenous, *instruments) if each & alone or each in instrumented):
            label = ":".join(deparse(self.variables[index]) for index in _members(term))
            hint = "Put it only before the second ~, and give it an instrument of its own."
            raise left.error(f"{label} is made from what is instrumented, so it cannot be exogenous.", hint)
        return instrumented, [term for term in instruments if term not in exogenous]

    def _offsets(self, terms: list[int]) -> list[int]:
        offsets = []
        for index, node in enumerate(self.variables):
            for call in calls(node, "offset"):
                if call is not node or not index or [t for t in terms if t >> index & 1] != [1 << index]:
                    raise call.error("An offset can only be added to the right side, as a term of its own.")
                offsets.append(1 << index)
        return offsets

    def _variable(self, node: Node) -> int:
        key = deparse(node, lambda name: (self.columns.named(name) or name).name)
        if key not in self.bits:
            self.bits[key] = 1 << len(self.variables)
            self.variables.append(node)
        return self.bits[key]

    def _terms(self, node: Node, adding: bool) -> list[int]:
        match node:
            case Number(value=0 | 1):
                self.intercept = adding == bool(node.value)
                return []
            case Number() | String() | Keyword():
                hint = "Put arithmetic inside I(), and a column's name in backticks."
                raise node.error(f"{deparse(node):.80} is not a term.", hint)
            case Name(name="."):
                return self._other_columns(node)
            case Brackets() | Unary(operator="+"):
                return self._terms(node.children[0], adding)
            case Unary(operator="-"):
                self._terms(node.children[0], not adding)
                return []
            case Chain(operators=("^",)):
                return self._power(node, adding)
            case Chain() if "|" in node.operators:
                hint = "Add random effects as a term of their own, + (1 | g). For 'or', use I(a | b)."
                raise node.error("A term cannot hold a bare |.", hint)
            case Chain() if node.operators[-1] in TERM_OPERATORS:
                return self._chain(node, adding)
        return [self._variable(node)]

    def _other_columns(self, dot: Node) -> list[int]:
        if self.dot is None:
            others = (self.parts.response, *self.parts.absorbed, *(self.parts.instrumenting or ()))
            others += (self.parts.group,) if self.parts.group else ()
            taken = {column.name for node in others for column in self.columns.within(node)}
            names = [node for node in self.right.walk() if isinstance(node, Name)]
            spelt = {
                c.name: node.name
                for node in reversed(names)
                if node.name != "." and (c := self.columns.named(node))
            }
            self.dotted = [
                name
                for name, column in self.columns.exact.items()
                if not (name in taken or column.row_names or isinstance(column, ComputedProfile))
            ]
            self.dot = [
                self._variable(Name(dot.source, dot.position, (), spelt.get(n, n))) for n in self.dotted
            ]
        return self.dot

    def _chain(self, node: Chain, adding: bool) -> list[int]:
        if not set(node.operators) <= set(TERM_OPERATORS):
            raise node.error("This mixes arithmetic with terms.", "Put the arithmetic inside I().")
        left = self._terms(node.children[0], adding)
        for operator, operand in zip(node.operators, node.children[1:], strict=True):
            right = self._terms(operand, adding != (operator == "-"))
            if operator not in "+-" and (not left or (not right and isinstance(operand, Number | Unary))):
                cause = f"Each side of {operator} needs a term."
                raise (operand if left else node).error(cause, "Put arithmetic inside I().")
            left = self._combine(operator, left, right)
        return left

    def _combine(self, operator: str, left: list[int], right: list[int]) -> list[int]:
        match operator:
            case "+":
                return self._union([left, right])
            case "-":
                removed = set(right)
                return self._union([[term for term in left if term not in removed]])
            case ":":
                return self._union([a | b for b in right] for a in left)
            case "*":
                return self._union([left, right, self._combine(":", left, right)])
            case "/":
                return self._union([left, self._combine(":", [reduce(or_, left)], right)])
        return self._combine(":", left, [reduce(or_, right, 0)])

    def _power(self, node: Chain, adding: bool) -> list[int]:
        base, exponent = node.children
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value.is_integer()):
            raise exponent.error("A power of terms needs a whole number.", "Put arithmetic inside I().")
        terms = crossed = self._terms(base, adding)
        if len(terms) == 1:
            text = deparse(node)
            message = f"In a formula {text} is just {deparse(base)}. For the power, write I({text})."
            self.notes[text] = Note(code="power_of_term", message=message)
        for _ in range(int(exponent.value) - 1):
            previous, crossed = crossed, self._combine(":", terms, crossed)
            if crossed == previous:
                break
        return crossed

    def _union(self, groups: Iterable[list[int]]) -> list[int]:
        terms: dict[int, None] = {}
        for group in groups:
            terms.update(dict.fromkeys(group))
            self.steps_left -= len(group)
            if len(terms) > self.limits.max_terms or self.steps_left < 0:
                raise LimitError.past(
                    "The formula expands to too many terms.", "max_terms", self.limits.max_terms
                )
        return list(terms)


def _members(term: int) -> list[int]:
    members = []
    while term:
        members.append((term & -term).bit_length() - 1)
        term &= term - 1
    return members
