"""Values of columns as they are typed in the form: `20, 30` and `area = 2000, city = "Portland, OR"`."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from bootfit.contract.request import given_twice
from bootfit.errors import SpecError

Cell = bool | float | str | None

_MISSING, _EMPTY_ROW = "NA", "(no values)"
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_VALUE = re.compile(rf"""\s*+({_QUOTED}|'[^']*+'|[^,;"'][^,;]*+)\s*+(?:[,;]\s*+|$)""")
_NAME = re.compile(rf"""\s*+({_QUOTED}|`[^`]*+`|(?:\([^()]*+\)|[^=,;"`])++)\s*+=""")
_PLAIN = re.compile(r"""[^\s,;="'`](?:[^,;="`]*[^\s,;="`])?""")
_THOUSANDS = re.compile(r"(?<![\w.])\d{1,3},\d{3}(?!\d)")


def read_values(text: str, is_label: bool) -> list[Cell]:
    values, at = [], 0
    while at < len(text):
        value, at = _read_value(text, at, is_label)
        values.append(value)
    return values


def write_values(values: Iterable[Cell], is_label: bool) -> str:
    return ", ".join(_write_value(value, is_label) for value in values)


def read_settings(lines: Iterable[str], labels: Collection[str]) -> dict[str, list[Cell]]:
    """Each line gives a column its values. `labels` are the columns that hold text."""
    settings: dict[str, list[Cell]] = {}
    for line in lines:
        name, at = _read_name(line, 0, settings, "age = 20, 30")
        settings[name] = read_values(line[at:], name in labels)
    return settings


def write_settings(settings: Mapping[str, Sequence[Cell]], labels: Collection[str]) -> str:
    return "\n".join(
        f"{_write_text(name)} = {write_values(values, name in labels)}" for name, values in settings.items()
    )


def read_row(line: str, labels: Collection[str]) -> dict[str, Cell]:
    row: dict[str, Cell] = {}
    at = 0
    while at < len(line) and line != _EMPTY_ROW:
        name, at = _read_name(line, at, row, "area = 2000, rooms = 3")
        row[name], at = _read_value(line, at, name in labels)
    return row


def write_row(row: Mapping[str, Cell], labels: Collection[str]) -> str:
    cells = (f"{_write_text(name)} = {_write_value(value, name in labels)}" for name, value in row.items())
    return ", ".join(cells) or _EMPTY_ROW


def _read_name(text: str, at: int, taken: Collection[str], example: str) -> tuple[str, int]:
    if not (found := _NAME.match(text, at)):
        hint = f"Write it as in: {example}. Put a label that has a comma in quotes."
        raise SpecError(f"{text[at:]!r:.80} does not name a column and give its value.", hint=hint)
    name = _unquoted(found[1].strip())
    if name in taken:
        raise given_twice(name)
    return name, found.end()


def _read_value(text: str, at: int, is_label: bool) -> tuple[Cell, int]:
    if not (found := _VALUE.match(text, at)):
        raise SpecError(f"A value is missing, or a quote is not closed, in {text!r:.80}.")
    if not is_label and (grouped := _THOUSANDS.match(text, found.start(1))):
        hint = f"Write {grouped[0].replace(',', '')} for one, or put a space after the comma."
        raise SpecError(f"{grouped[0]} could be one number or two.", hint=hint)
    word = found[1].strip()
    return _unquoted(word) if word[0] in "\"'" else _bare(word, is_label), found.end()


def _bare(word: str, is_label: bool) -> Cell:
    if word == _MISSING:
        return None
    if is_label:
        return word
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    with suppress(ValueError):
        if math.isfinite(number := float(word)):
            return number
    return word


def _unquoted(word: str) -> str:
    if word[0] == '"':
        with suppress(ValueError):
            text: str = json.loads(word)
            text.encode()  # An escape may give half a character, which could not be shown again.
            return text
    return word[1:-1] if word[0] in "\"'`" and word[-1] == word[0] else word


def _write_value(value: Cell, is_label: bool) -> str:
    if value is None:
        return _MISSING
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return _write_text(value) if _bare(value, is_label) == value else _quoted(value)
    return repr(value).removesuffix(".0")


def _write_text(text: str) -> str:
    is_plain = text.isprintable() and _PLAIN.fullmatch(text) and text.count("(") == text.count(")")
    return text if is_plain else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
