"""Rows that hold no data: descriptions below the header, and notes below the table."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.tables.cells import NO_VALUE, matches
from bootfit.tables.grid import PADDING, Batch, Row, cell_text, filled, is_value

_MOST_DESCRIPTIONS, _MOST_NOTES = 3, 50
_EXPORTED_LABEL = re.compile(r'(Open-Ended )?Response|\{"ImportId".*')
_NOTE = re.compile(r"(?i)(data )?(sources?|(foot)?notes?|last updated?)\s*(:|$)|[*†©#]+ |\*+[a-z]|copyright ")
_SENTENCE = re.compile(r".*: |(\S+\s+){3}")


def refuse_descriptions(head: Batch, options: ReadOptions) -> None:
    """A first row with no value may be an observation, so two of its cells must be out of place."""
    if options.skip == 0 or any(is_value(cell_text(cells[0].as_py())) for cells in head):
        return
    columns = [list(map(cell_text, cells.to_pylist())) for cells in head]
    rows, missing = list(zip(*columns, strict=True)), {"", "NA", *(options.missing or ())}
    count = next((at for at, row in enumerate(rows[: _MOST_DESCRIPTIONS + 1]) if any(map(is_value, row))), 1)
    misfits = new_labels = gaps = 0
    for column, is_absent in zip(columns, matches(pa.array(rows[0]), NO_VALUE), strict=True):
        cell, below = column[0], [cell for cell in column[count:] if cell not in missing]
        if not cell:
            gaps += len(below) == len(rows) - count
        elif below and not is_absent and cell not in {*missing, *below}:
            if 2 * sum(map(is_value, below)) > len(below) or _EXPORTED_LABEL.fullmatch(cell):
                misfits += 1
            elif 3 * len(set(below)) <= len(below):
                new_labels += 1
    if (misfits and misfits + new_labels + gaps > 1) or (new_labels and gaps > 1):
        raise TableError(
            f"Row 1, below the header, seems to describe the columns: {', '.join(rows[0])!r:.120}.",
            hint=f"Set the option 'skip' to {(options.skip or 0) + count}, or to 0 if the row is data.",
        )


def above_notes(rows: Iterable[Row], notes: list[str]) -> Iterator[tuple[int, Row]]:
    """The table's rows by position, without the empty ones. Adds the notes that end the table to `notes`.

    A note stands alone in the first column, and is announced as one or set apart by an empty row.
    """
    held: list[tuple[int, Row]] = []
    last, above, width = -1, "", 0
    for at, row in enumerate(rows):
        if not (cells := filled(row)):
            continue
        first = row[0].strip(PADDING)
        if cells < width and may_be_note(row) and (held or at > last + 1 or _NOTE.match(first)):
            held.append((at, row))
            if len(held) <= _MOST_NOTES:
                continue
            yield from held
        else:
            yield from [*held, (at, row)]
        held, last, above, width = [], at, first, max(width, cells)
    if any(_is_note(row[0].strip(PADDING), above) for _, row in held):
        notes += (" ".join(row).strip() for _, row in held)
    else:
        yield from held


def may_be_note(row: Row) -> bool:
    is_alone = filled(row) == 1 and filled(row[:1]) == 1 and not is_value(row[0])
    return is_alone or (bool(_NOTE.match(row[0])) and ":" in row[0])


def _is_note(cell: str, above: str) -> bool:
    """Whether it is prose where the table's last row, `above`, has none."""
    if is_value(above):
        return " " in cell or bool(_NOTE.match(cell))
    return any(prose.match(cell) and not prose.match(above) for prose in (_NOTE, _SENTENCE))
