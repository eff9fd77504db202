"""Put backticks round coefficients' names as a result prints them, so that they can be pasted anywhere."""

import re
from collections.abc import Collection

from bootfit.formula.deparse import quoted_name

_QUOTED = r"""`(?:[^`\\]|\\.)*`|"[^"]*"|'[^']*'"""
_OPERAND = re.compile(r"\s*(\(|[\w.]+\()")


def with_names(text: str, names: Collection[str]) -> str:
    used = [name for name in names if name in text]
    if not used:
        return text
    pattern = rf"(?<![\w.$:])({_any_of(used)})(?![\w.:(])|{_QUOTED}"
    return re.sub(pattern, lambda found: quoted_name(found[1]) if found[1] else found[0], text)


def with_guessed_names(text: str, starts: Collection[str], others: Collection[str]) -> str:
    """For names that begin with one of `starts`, and go on with a level."""
    used = [start for start in starts if start in text]
    if not used:
        return text
    pattern, parts, done = re.compile(rf"(?<![\w.$:])({_any_of(used)})|{_QUOTED}"), [], 0
    while found := pattern.search(text, done):
        end = _end_of_name(text, found.end(), (*starts, *others)) if found[1] else found.end()
        name = text[found.start() : end].rstrip()
        parts += [text[done : found.start()], quoted_name(name) if found[1] and name != found[1] else name]
        done = found.start() + len(name)
    return "".join(parts) + text[done:]


def _end_of_name(text: str, start: int, names: tuple[str, ...]) -> int:
    """A level may hold brackets and signs, as (1,2], 18-24 and 65+ do."""
    depth = 0
    for at in range(start, len(text)):
        sign, rest = text[at], text[at + 1 :]
        depth += (sign in "([") - (sign in ")]")
        if depth < 0 or (not depth and (sign in ",*^" or (sign == "=" and text[at - 1] not in "<>"))):
            return at
        spaced = text[at - 1] == " " and rest[:1] == " "
        if (
            not depth
            and sign in "+-/"
            and (spaced or _OPERAND.match(rest) or rest.lstrip().startswith(names))
        ):
            return at
    return len(text)


def _any_of(names: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
