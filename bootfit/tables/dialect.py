"""The delimiter and the header of a text file, which are found together from its first lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import TYPE_CHECKING

from bootfit.errors import TableError
from bootfit.tables.grid import BATCH_BYTES, PADDING
from bootfit.tables.header import HEAD_ROWS, filled, find_header, is_number

if TYPE_CHECKING:
    from _csv import Reader

_PROOF = 5
"""So many rows do not rise by chance."""
ONE_COLUMN = "\x1f"
_DELIMITERS = "\t;|, "
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}

csv.field_size_limit(max(csv.field_size_limit(), BATCH_BYTES))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    header: list[str]
    body: list[list[str]]
    """The first rows below the header."""
    skip: int
    """The count of lines above the body."""
    quoted: bool
    """The body starts with a quote."""

    @property
    def columns(self) -> list[str]:
        """The header, with an empty heading for row names or for a delimiter that ends each row."""
        width = len(self.header)
        usual = mode(map(len, self.body)) if self.body else width
        rows = [row for row in self.body if len(row) == usual]
        if usual < width and not filled(self.header[usual:]):
            return self.header[:usual]
        if usual > width and not any(filled(row[width:]) for row in rows):
            return self.header + [""] * (usual - width)
        if usual == width + 1 and self._are_row_names([row[0] for row in rows]):
            return ["", *self.header]
        return self.header

    def _are_row_names(self, cells: list[str]) -> bool:
        """Unquoted decimal commas also give one cell too many, so bare cells must prove themselves."""
        if len(cells) < len(self.body) or len(set(cells)) < len(cells):
            return False
        counting = cells == [str(number + 1) for number in range(len(cells))]
        words = not any(map(is_number, cells))
        if self.delimiter != ",":
            return self.quoted or (len(self.header) > 1 and (counting or words))
        rest = list(zip(*(row[1:] for row in self.body), strict=True))
        has_point = any(is_number(cell) and "." in cell for column in rest for cell in column)
        split_number = any(
            all(re.fullmatch(r"\d{3}(\.\d+)?", cell) for cell in column) for column in rest[1:]
        )
        numbers = all(is_number(cell) or cell == "NA" for column in rest for cell in column)
        rising = all(map(str.isdecimal, cells)) and cells == sorted(cells, key=int) and len(cells) >= _PROOF
        named = has_point and (rising or (words and numbers and not split_number))
        return self.quoted or (len(self.header) > 1 and ((counting and len(cells) >= _PROOF) or named))

    @property
    def fit(self) -> float:
        """The share of rows that are as wide as the header. Spaces also occur within cells, so count less."""
        width = len(self.columns)
        is_prose = self.delimiter == " " and not any(is_number(cell) for row in self.body for cell in row)
        if width < 2 or is_prose:
            return -1
        share = sum(len(row) == width for row in self.body) / len(self.body) if self.body else 1
        return share - 0.5 if self.delimiter == " " else share


def split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> "Reader":
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_empty(row: list[str]) -> bool:
    """A row with nothing in it, or the fence of a table that was copied from Markdown."""
    return not filled(row) or (len(row) == 1 and row[0].startswith("```"))


def find_dialect(lines: list[str], option: str | None) -> Dialect:
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t ]*\n', lines[0], re.IGNORECASE) if lines else None
    if declared:
        lines = ["\n", *lines[1:]]
    if option is not None:
        return _dialect(lines, _delimiter(option))
    if declared:
        return _dialect(lines, _delimiter(declared[1]))
    single = _dialect(lines, ONE_COLUMN)
    if not is_number(single.header[0]) and "," not in single.header[0] and _is_one_number_a_row(single):
        return single
    best = max(_candidates(lines), key=lambda each: each.fit, default=single)
    return best if best.fit >= 0 else single


def _is_one_number_a_row(single: Dialect) -> bool:
    return bool(single.body) and all(is_number(row[0]) for row in single.body)


def _candidates(lines: list[str]) -> Iterator[Dialect]:
    for delimiter in _DELIMITERS:
        if any(delimiter in line for line in lines):
            yield _dialect(lines, delimiter)


def _delimiter(option: str) -> str:
    delimiter = _NAMED.get(option.lower(), option)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise TableError(
            f"The delimiter cannot be {option!r:.40}.", hint="Give one character, or 'tab' or 'space'."
        )
    return delimiter


def _dialect(lines: list[str], delimiter: str) -> Dialect:
    reader = split(lines, delimiter)
    rows, ends = [], []
    for row in islice(reader, HEAD_ROWS):
        rows.append([] if is_empty(row) else row)
        ends.append(reader.line_num)
    at = find_header(rows)
    quoted = next((line for line in lines[ends[at] :] if line.strip(PADDING)), "").startswith('"')
    return Dialect(delimiter, rows[at], [row for row in rows[at + 1 :] if row], ends[at], quoted)
