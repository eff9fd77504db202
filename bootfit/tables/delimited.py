"""Delimited text. Arrow splits it where it can; the csv module takes the rest, and finds the row at fault."""

import csv
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.csv

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.dialect import ONE_COLUMN, Dialect, find_dialect, is_fence, split
from bootfit.tables.grid import (
    BATCH_BYTES,
    Batch,
    Grid,
    Row,
    batches_of,
    characters,
    enforce_shape,
    filled,
    tidy,
)
from bootfit.tables.header import HEAD_ROWS, read_header
from bootfit.tables.margins import above_notes, may_be_note

_HEAD_BYTES = 2**18


def read_delimited(text: IO[bytes], options: ReadOptions, limits: Limits) -> Grid:
    head = _head(text)
    dialect = find_dialect(head, options.delimiter)
    columns = dialect.columns
    enforce_shape(0, len(columns), limits)
    headings = read_header(columns, dialect.body)
    text.seek(sum(len(line.encode()) for line in head[: dialect.skip]))
    spaced = dialect.delimiter == " " or any(f'{dialect.delimiter} "' in line for line in head)
    notes: list[str] = []
    rows = _rows(text, dialect, notes)
    batches = batches_of(rows) if spaced else _arrow_batches(text, dialect, rows)
    return Grid(headings, batches, dialect.delimiter, left_out=notes)


def _lines(text: IO[bytes]) -> Iterator[str]:
    while line := text.readline(BATCH_BYTES):
        if len(line) == BATCH_BYTES:
            raise TableError(
                f"A line is longer than {BATCH_BYTES:,} bytes.", hint="Put each row on a line of its own."
            )
        yield line.decode()


def _head(text: IO[bytes]) -> list[str]:
    head: list[str] = []
    for line in islice(_lines(text), HEAD_ROWS):
        head.append(line)
        if text.tell() > _HEAD_BYTES and (len(head) > 10 or text.tell() > BATCH_BYTES):
            break
    return head


def _rows(text: IO[bytes], dialect: Dialect, notes: list[str]) -> Iterator[Row]:
    """Rows of the table's width. Empty cells past the last heading may be there or not."""
    columns = dialect.columns
    width = len(columns)
    named = max((at for at, name in enumerate(columns, start=1) if filled([name])), default=width)
    after_quote = re.compile(
        f'(?<=[^"{re.escape(dialect.delimiter)}]") +(?={re.escape(dialect.delimiter)}|$)'
    )
    lines = _lines(text) if dialect.delimiter == " " else (after_quote.sub("", line) for line in _lines(text))
    reader = split(lines, dialect.delimiter, strict=True)
    number, starts = 1, array("q", [dialect.skip + 1])

    def records() -> Iterator[Row]:
        for row in reader:
            starts.append(dialect.skip + reader.line_num + 1)
            yield [] if is_fence(row) else row

    try:
        for at, row in above_notes(records(), notes):
            if len(row) < named or filled(row[width:]):
                shown = dialect.delimiter.replace(ONE_COLUMN, " ").join(row)
                cells = "1 cell" if len(row) == 1 else f"{len(row):,} cells"
                raise TableError(
                    f"Row {number:,} (line {starts[at]:,}) has {cells} where the header has {width:,}: "
                    f"{shown!r:.120}.",
                    hint="Correct it, quote a cell that holds the delimiter, or set the option 'delimiter'.",
                )
            yield [*row[:width], *[""] * (width - len(row))]
            number += 1
    except csv.Error:
        raise TableError(
            f"Row {number:,} (line {starts[-1]:,}) opens a quote that does not close at the end of a cell.",
            hint='Close it, and write a quote within a quoted cell as "".',
        ) from None


def _arrow_batches(text: IO[bytes], dialect: Dialect, rows: Iterator[Row]) -> Iterator[Batch]:
    """Split blocks of whole lines, until one is not plain rows. The slower `rows` go on from there."""
    start, done = text.tell(), 0
    while block := text.read(BATCH_BYTES // 2) + text.readline(BATCH_BYTES):
        batch = _split_block(block, dialect)
        if batch is None:
            text.seek(start)
            yield from batches_of(islice(rows, done, None))
            return
        done += len(batch[0])
        yield batch


def _split_block(block: bytes, dialect: Dialect) -> Batch | None:
    names = [str(at) for at in range(len(dialect.columns))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2 * BATCH_BYTES),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    batch = [column.combine_chunks() for column in table.columns]
    # Arrow lets a quote that never closes swallow the rows below it.
    if b'"' in block and any((characters(cells) == ord("\n")).any() for cells in batch):
        return None
    batch = tidy(batch)
    last = [cell for cells in batch for cell in cells[-1:].to_pylist()]
    return None if len(last) > 1 and may_be_note(last) else batch
