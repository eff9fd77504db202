"""The delimiter and the header of a text file, which are found together from its first lines."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean, mode
from typing import TYPE_CHECKING

from bootfit.errors import TableError
from bootfit.tables.grid import BATCH_BYTES, PADDING, filled, is_number
from bootfit.tables.header import HEAD_ROWS, find_header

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

    @cached_property
    def numbers(self) -> float:
        """The share of cells that are numbers."""
        return fmean([is_number(cell) for row in self.body for cell in row] or [0])

    @cached_property
    def fit(self) -> float:
        """The share of rows that are as wide as the header. Spaces also occur within cells, so count less."""
        width = len(self.columns)
        if width < 2 or (self.delimiter == " " and not self.numbers):
            return -1
        share = sum(len(row) == width for row in self.body) / len(self.body) if self.body else 1
        return share - 0.5 if self.delimiter == " " else share


def split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> "Reader":
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_fence(row: list[str]) -> bool:
    """Whether it opens or closes a table that was copied from Markdown."""
    return len(row) == 1 and row[0].startswith("```")


def find_dialect(lines: list[str], option: str | None) -> Dialect:
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t ]*\n', lines[0], re.IGNORECASE) if lines else None
    if declared:
        lines, option = ["\n", *lines[1:]], option or declared[1]
    if option is not None:
        return _dialect(lines, _delimiter(option))
    single = _dialect(lines, ONE_COLUMN)
    if single.numbers == 1 and not is_number(single.header[0]) and "," not in single.header[0]:
        return single
    found = [_dialect(lines, mark) for mark in _DELIMITERS if any(mark in line for line in lines)]
    # A mark that occurs in every row but not in the header makes the header pass for a title.
    found = [one for one in found if not any(_heads_with_data(one, other, lines) for other in found)]
    best = max(found, key=lambda one: (one.fit, one.header == one.columns, one.numbers), default=single)
    return best if best.fit >= 0 else single


def _heads_with_data(one: Dialect, other: Dialect, lines: list[str]) -> bool:
    """Whether the header of `one` is an ordinary row to the `other`, which finds as many numbers."""
    if one.skip <= other.skip or other.fit <= 0.5 or other.numbers < one.numbers:
        return False
    return len(next(split([lines[one.skip - 1]], other.delimiter))) == len(other.columns)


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
        rows.append(row if filled(row) and not is_fence(row) else [])
        ends.append(reader.line_num)
    at = find_header(rows)
    quoted = next((line for line in lines[ends[at] :] if line.strip(PADDING)), "").startswith('"')
    return Dialect(delimiter, rows[at], [row for row in rows[at + 1 :] if row], ends[at], quoted)
