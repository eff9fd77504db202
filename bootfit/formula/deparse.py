"""Trees, names and numbers as R prints them."""

import math
import re
from collections.abc import Callable

from bootfit.formula.tree import (
    PICK,
    Brackets,
    Call,
    Chain,
    Combined,
    Computed,
    Keyword,
    Name,
    Node,
    Number,
    String,
    Unary,
)

UNSPACED = ("/", "^", ":", "%%", "%/%")
RESERVED = frozenset(("if", "else", "repeat", "while", "function", "for", "in", "next", "break")) | {
    "TRUE",
    "FALSE",
    "NULL",
    "Inf",
    "NaN",
    "NA",
}
NAME_START = re.compile(r"[^\W\d_]|\.(?!\d)")


def deparse(node: Node, rename: Callable[[Name], str] = lambda node: node.name) -> str:
    parts = [deparse(child, rename) for child in node.children]
    match node:
        case Computed():
            return node.name
        case Name():
            return spelt(rename(node))
        case Number():
            return number_label(node.value, node.integer)
        case Keyword():
            return node.word
        case String():
            return _quote(node.value, '"')
        case Unary():
            return node.operator + parts[0]
        case Chain():
            joins = [
                "",
                *(operator if operator in UNSPACED else f" {operator} " for operator in node.operators),
            ]
            return "".join(join + part for join, part in zip(joins, parts, strict=True))
        case Combined():
            return "^".join(parts)
        case Call() if node.function == PICK:
            return f"{parts[0]}[{parts[1]}]"
        case Call():
            named = (
                f"{key} = {part}" if key else part for key, part in zip(node.keywords, parts, strict=True)
            )
            return f"{node.spelling}({', '.join(named)})"
    assert isinstance(node, Brackets)
    return f"({parts[0]})"


def spelt(heading: str) -> str:
    """A column as a formula writes it."""
    return heading if heading == make_name(heading) else quoted_name(heading)


def quoted_name(name: str) -> str:
    return _quote(name, "`")


def make_name(heading: str) -> str:
    """The name that R's make.names gives a heading."""
    name = re.sub(r"[^\w.]", ".", heading if NAME_START.match(heading) else f"X{heading}")
    return f"{name}." if name in RESERVED else name


def number_label(value: float, integer: bool = False) -> str:
    """15 significant digits, in scientific notation only where that is shorter, and never for an integer."""
    if integer and value.is_integer():
        return str(int(value))
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def _quote(text: str, mark: str) -> str:
    escapes = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", mark: f"\\{mark}"}
    return mark + text.translate(str.maketrans(escapes)) + mark
