"""Text to a tree, with the precedence of R's operators (see ?Syntax)."""

import re
from functools import cache, lru_cache
from typing import Literal

from lark import Lark, Token, Tree, UnexpectedInput

from bootfit.errors import FormulaError
from bootfit.formula.deparse import deparse
from bootfit.formula.mistakes import SEPARATED_THOUSANDS, way_out
from bootfit.formula.tree import PICK, Brackets, Call, Chain, Keyword, Name, Node, Number, String, Unary
from bootfit.settings import Limits

# `!` may start any operand, yet takes in a whole comparison. The parser's preference for shifting does that.
GRAMMAR = r"""
formula: either "~" either ("~" either)?
expression: either

?either: both (OR both)*
?both: comparison (AND comparison)*
?comparison: sum (COMPARE sum)?
?sum: product (SIGN product)*
?product: special (TIMES special)*
?special: range (SPECIAL range)*
?range: signed (COLON signed)*
?signed: power | SIGN signed -> unary | NOT comparison -> unary
?power: part (POWER signed)?
?part: atom | part PICK either "]" -> pick | NAME MEMBER atom -> member
?atom: NUMBER | STRING | NAME | LEVEL | QUOTED
     | OPEN either ")" -> brackets
     | NAME OPEN (argument ("," argument)*)? ")" -> call
argument: (NAME "=")? either

OR: "|"
AND: "&"
NOT: "!"
OPEN: "("
PICK: "["
MEMBER: "$"
COLON: ":"
SIGN: "+" | "-"
TIMES: "*" | "/"
POWER.2: "^" | "**"
COMPARE.2: /[<>=!]=|<(?!-)|>/
SPECIAL: "%%" | "%/%" | "%in%"
NUMBER.2: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?L?/
NAME: /((splines|stats|dplyr|survival)::)?([^\W\d_]|\.)[\w.]*/
LEVEL.3: /[^\W\d_][\w.]*::-?[\w.]+(:[^\W\d_][\w.]*(::-?[\w.]+)?)*(?![\w.]*\s*\()/
QUOTED: /`([^`\\]|\\[`\\nt])+`/
STRING: /"([^"\\]|\\["'\\nt])*"|'([^'\\]|\\["'\\nt])*'/
%ignore /\s+|#[^\n]*/
"""
KEYWORDS = ("TRUE", "FALSE", "NA", "Inf")
Form = Literal["instruments", "absorbed", "random"]


def parse_formula(text: str, limits: Limits) -> list[Node]:
    """The response, the right side, and any instruments."""
    return _parse(text, "formula", limits)


@lru_cache(maxsize=256)
def forms_in(formula: str) -> frozenset[Form]:
    """What it has beyond plain terms. Nothing, if it does not parse."""
    try:
        _, right, *instruments = _syntax(formula if "|" in formula else "y ~ x", "formula").children
    except UnexpectedInput:
        return frozenset()
    parts = _operands(right, "either")
    brackets = (
        term for term in _operands(parts[0], "sum") if isinstance(term, Tree) and term.data == "brackets"
    )
    found: dict[Form, bool] = {
        "instruments": bool(instruments),
        "absorbed": len(parts) > 1 + len(instruments),
        "random": any(len(_operands(term.children[1], "either")) > 1 for term in brackets),
    }
    return frozenset(form for form, is_there in found.items() if is_there)


def _operands(parsed: Tree[Token] | Token, rule: str) -> list[Tree[Token] | Token]:
    return parsed.children[::2] if isinstance(parsed, Tree) and parsed.data == rule else [parsed]


def parse_expression(text: str, limits: Limits) -> Node:
    return _parse(text, "expression", limits)[0]


def parse_quantity(text: str, limits: Limits) -> Node:
    """An expression that may also pick rows, as in x[g == 1], and name a model's terms, as in m$x."""
    return _parse(text, "expression", limits, refused=())[0]


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", lexer="basic", start=["formula", "expression"])


@lru_cache(maxsize=32)
def _syntax(text: str, start: str) -> Tree[Token]:
    """A job's formula is read several times: to check it, to find its columns and to build it."""
    return _parser().parse(text, start=start)


def _parse(
    text: str, start: str, limits: Limits, refused: tuple[str, ...] = ("PICK", "MEMBER")
) -> list[Node]:
    limits.enforce("max_formula_length", len(text), f"The {start} has {len(text):,} characters.")
    try:
        parsed = _syntax(text, start)
    except UnexpectedInput as error:
        raise _syntax_error(text, start, error) from None
    for number in (each for each in SEPARATED_THOUSANDS.finditer(text) if each[1]):
        raise _misplaced(",", text, start, number.start(1))
    for tree in parsed.iter_subtrees():
        for token in (child for child in tree.children if isinstance(child, Token) and child.type in refused):
            raise _misplaced(str(token), text, start, token.start_pos or 0)
    return [_node(child, text, 0, limits) for child in parsed.children]


def _syntax_error(text: str, start: str, error: UnexpectedInput) -> FormulaError:
    token = getattr(error, "token", None)
    if token is not None and token.type == "$END":
        if text.count("(") > text.count(")") or text.count("[") > text.count("]"):
            hint = "Close the open bracket."
        else:
            hint = way_out(text, len(text), start == "formula")
        return FormulaError(f"The {start} ends too soon.", hint=hint, text=text, position=len(text))
    position = error.pos_in_stream or 0
    return _misplaced(str(token or text[position]), text, start, position)


def _misplaced(found: str, text: str, start: str, position: int) -> FormulaError:
    hint = way_out(text, position, start == "formula")
    if start == "formula" and text[position - 1 : position + 1] == "||":
        hint = (
            "For random effects that are not correlated, write (1 | g) + (0 + x | g). For 'or', one "
            "| will do."
        )
    cause = f"The {start} cannot have {found!r:.40} at character {position + 1}."
    return FormulaError(cause, hint=hint, text=text, position=position)


def _node(parsed: Tree[Token] | Token, text: str, depth: int, limits: Limits) -> Node:
    limits.enforce("max_formula_depth", depth, "Brackets, calls and operators are nested too deeply.")
    if isinstance(parsed, Token):
        return _leaf(parsed, text)

    def nodes(parts: list[Tree[Token] | Token]) -> tuple[Node, ...]:
        return tuple(_node(part, text, depth + 1, limits) for part in parts)

    parts = parsed.children
    if parsed.data == "pick":
        column, condition = nodes(parts[::2])
        return Call(text, column.position, (column, condition), PICK, (None, None))
    if parsed.data == "member":
        model, member = nodes(parts[::2])
        spelling = member.name if isinstance(member, Name) else deparse(member)
        return Name(text, model.position, (), f"{parts[0]}${spelling}")
    if parsed.data not in ("brackets", "unary", "call"):
        operands = nodes(parts[::2])
        operators = tuple(str(operator).replace("**", "^") for operator in parts[1::2])
        return Chain(text, operands[0].position, operands, operators)
    first = parts[0]
    assert isinstance(first, Token)
    position = first.start_pos or 0
    if parsed.data == "brackets":
        return Brackets(text, position, nodes(parts[1:]))
    if parsed.data == "unary":
        return Unary(text, position, nodes(parts[1:]), str(first))
    arguments = [part.children for part in parts if isinstance(part, Tree)]
    keywords = tuple(str(argument[0]) if len(argument) == 2 else None for argument in arguments)
    return Call(text, position, nodes([argument[-1] for argument in arguments]), str(first), keywords)


def _leaf(token: Token, text: str) -> Node:
    position = token.start_pos or 0
    if token.type == "NUMBER":
        return Number(text, position, (), float(token.removesuffix("L")), token.endswith("L"))
    if token.type in ("NAME", "LEVEL"):
        return (Keyword if token in KEYWORDS else Name)(text, position, (), str(token))
    content = re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), token[1:-1])
    return (String if token.type == "STRING" else Name)(text, position, (), content)
