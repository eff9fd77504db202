"""The syntax tree. Nodes compare by identity, so each call can keep what it learnt from the data."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bootfit.errors import FormulaError


@dataclass(frozen=True, eq=False)
class Node:
    source: str = field(repr=False)
    position: int
    children: tuple["Node", ...]

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def error(self, cause: str, hint: str = "") -> FormulaError:
        return FormulaError(cause, hint=hint, text=self.source, position=self.position)


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str


@dataclass(frozen=True, eq=False)
class Computed(Name):
    """A call such as fitted(m), which stands for a column whose name is its own spelling."""


@dataclass(frozen=True, eq=False)
class Number(Node):
    value: float
    integer: bool


@dataclass(frozen=True, eq=False)
class Keyword(Node):
    word: str


@dataclass(frozen=True, eq=False)
class String(Node):
    value: str


@dataclass(frozen=True, eq=False)
class Brackets(Node):
    pass


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operands joined from the left by operators of one precedence. Flat, so a long sum is not deep."""

    operators: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Combined(Node):
    """An absorbed factor with a level for each combination of its children's values, as in state^year."""


@dataclass(frozen=True, eq=False)
class Call(Node):
    spelling: str
    keywords: tuple[str | None, ...]

    @property
    def function(self) -> str:
        """The function's name in R, however it was spelt."""
        return SPELLINGS.get(self.spelling, self.spelling)


PICK = "["
"""The function that x[condition] calls."""
_SHARED_WITH_NUMPY = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor")
SPELLINGS = {
    **{f"np.{name}": name for name in _SHARED_WITH_NUMPY},
    "np.ceil": "ceiling",
    "np.minimum": "pmin",
    "np.maximum": "pmax",
    "np.where": "ifelse",
    "C": "as.factor",
    "splines::ns": "ns",
    "splines::bs": "bs",
    "stats::poly": "poly",
    "dplyr::lag": "lag",
    "survival::Surv": "Surv",
    "survival::strata": "strata",
}


def calls(tree: Node, function: str) -> list[Call]:
    return [node for node in tree.walk() if isinstance(node, Call) and node.function == function]
