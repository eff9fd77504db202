"""Which row holds the headings, and what the columns are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from statistics import median_high

from bootfit.errors import TableError
from bootfit.tables.grid import PADDING, Heading, Row, filled, is_number, is_value
from bootfit.tables.margins import above_notes

HEAD_ROWS = 200
_YEAR = re.compile(r"(1[89]|2[01])\d\d")
_MOST_TITLE_ROWS = 30


def find_header(rows: Sequence[Row]) -> int:
    """The first row that is as full as the table's own; those above it are titles."""
    counts = [filled(row) for row in rows]
    if not any(counts):
        raise TableError("The file is empty.", hint="Export the table again.")
    used = [counts[at] for at, _ in above_notes(rows, [])]
    usual = median_high(used[len(used) // 2 :])
    first = next(at for at, each in enumerate(counts) if each >= usual)
    if first and any(map(is_value, rows[first])):
        # Row names have no heading, so the header can be less full than the rows below it.
        fullest = max(range(first), key=lambda at: (counts[at], at))
        if 2 * counts[fullest] >= usual:
            return fullest
    return _after_details(rows, first, usual)


def _after_details(rows: Sequence[Row], first: int, usual: int) -> int:
    """Export details can be as wide as a narrow table. An empty row then sets them apart."""
    for at in range(first + 1, min(len(rows) - 1, _MOST_TITLE_ROWS)):
        if any(map(is_number, rows[at])):
            break
        is_header = filled(rows[at]) >= usual and not any(map(is_value, rows[at]))
        if is_header and any(map(is_number, rows[at + 1])) and not filled(rows[at - 1]):
            return at
    return first


def read_header(header: Row, body: Sequence[Row]) -> list[Heading]:
    names = [unicodedata.normalize("NFC", " ".join(cell.strip(PADDING).splitlines())) for cell in header]
    if any(re.search(r"[\x01-\x08]|\x00[^\x00\s]", cell) for cell in header):
        raise TableError(
            "The file is not a table in a known format: its first row holds control characters.",
            hint="Save it as CSV. For UTF-16 with no byte-order mark, set 'encoding' to utf-16-le.",
        )
    if _is_data(names, body):
        raise TableError(
            f"The table has no header: its first row holds values ({', '.join(names):.80}).",
            hint="Add a row of column names above it.",
        )
    headings = [
        Heading(name, row_names=at == 0 and name in ("", "Unnamed: 0")) for at, name in enumerate(names)
    ]
    totals, seen = Counter(names), Counter[str]()
    for at, name in enumerate(names):
        if name and totals[name] > 1:  # None keeps the bare name, so no formula picks one by chance.
            seen[name] += 1
            note = f"{totals[name]} columns are headed {name!r}. They are numbered in turn."
            headings[at] = Heading(f"{name}.{seen[name]}", note=note)
    return headings


def _is_data(names: Row, body: Sequence[Row]) -> bool:
    numbers = [name for name in names if is_number(name)]
    are_years = len(set(numbers)) > 1 and all(map(_YEAR.fullmatch, numbers))
    if not numbers or (are_years and numbers != names):
        return False
    over_numbers = {
        name for row in body[:20] for name, cell in zip(names, row, strict=False) if is_number(cell)
    }
    return bool(over_numbers) and all(not name or is_value(name) for name in over_numbers)


def name_columns(headings: Sequence[Heading]) -> list[Heading]:
    """Refuse a repeated heading. Columns without one are X, X.1 and so on, as in R."""
    seen: dict[str, int] = {}
    for at, heading in enumerate(headings, start=1):
        if heading.name and seen.setdefault(heading.name, at) != at:
            raise TableError(
                f"The header row repeats {heading.name!r:.80}, in columns {seen[heading.name]} and {at}.",
                hint="Give each column its own name.",
            )
    spare = (name for at in count() if (name := f"X.{at}" if at else "X") not in seen)
    return [heading if heading.name else replace(heading, name=next(spare)) for heading in headings]
