"""What every format is read into: headings, and batches of rows that are not typed yet."""

import datetime
import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bootfit.contract.spec import ReadOptions
from bootfit.errors import NO_ROOM, BootfitError, TableError
from bootfit.settings import Limits

BATCH_BYTES = 2**22
PADDING = " \t\r\n\0\x1a\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"

WAY_OUT = "Save the table as CSV, xlsx, Parquet or JSON, or in the own format of Stata, SPSS, SAS or R."

Row = Sequence[str]
Batch = list[pa.Array]
NESTED = pa.struct([])
"""The type that stands for a column of lists or records, whose values are not read."""

_NUMBER = re.compile(r"[-+−(]?[$€£¥]?[.,]?\d[\d.,]*([eE][-+]?\d+)?[%)]?")
_VALUE = re.compile(rf"{_NUMBER.pattern}|\d+[-/]\d+[-/]\d+([T ]\d.*)?|\d+:\d\d(:\d\d)?|NA|TRUE|FALSE")


@dataclass(frozen=True)
class Heading:
    name: str
    typed: bool = False
    """The format has types of its own. Otherwise the cells are text, for the typing rule."""
    row_names: bool = False
    levels: dict[str, None] | None = None
    """A declared order of levels, complete once the batches are read."""
    value_labels: Sequence[tuple[float | str, str]] = ()
    note: str | None = None
    zone: str | None = None
    """In place of the zone of the values' type."""


@dataclass(frozen=True)
class Grid:
    headings: list[Heading]
    batches: Iterator[Batch]
    delimiter: str | None = None
    encoding: str | None = None
    options: ReadOptions = field(default_factory=lambda: ReadOptions.parse({}))
    """Those that apply, given or carried over."""
    left_out: list[str] = field(default_factory=list)
    """The rows that were taken to hold no data, complete once the batches are read."""


def filled(row: Row) -> int:
    return len([cell for cell in row if cell.strip(PADDING)])


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip(PADDING)))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip(PADDING)))


@contextmanager
def damage_reported() -> Iterator[None]:
    """Each format's library fails on damaged bytes in its own ways, calamine even with a Rust panic."""
    try:
        yield
    except (BootfitError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in (*NO_ROOM, errno.EMFILE):
            raise
        cause = ascii(str(error).strip() or type(error).__name__)[1:-1][:200]
        raise TableError(f"The file is damaged or in no known format ({cause}).", hint=WAY_OUT) from error


def enforce_size(size: int, limits: Limits) -> None:
    limits.enforce("max_upload_bytes", size, f"Unpacked, the file holds at least {size:,} bytes.")


def enforce_shape(rows: int, columns: int, limits: Limits, *, in_batches: bool = False) -> None:
    """More rows are allowed if no column need be held whole, and all can be typed `in_batches`."""
    limits.enforce("max_columns", columns, f"The table has {columns:,} columns.")
    limits.enforce("max_rows", rows, cause := f"The table has at least {rows:,} rows.")
    if not in_batches:
        limits.enforce("max_held_rows", rows, f"{cause} Upload so many as one Parquet file.")


def as_times(seconds: NDArray[np.float64], kind: pa.DataType) -> pa.Array:
    """`kind` counts microseconds. A value beyond its range is missing."""
    known = np.abs(seconds) < 9e12
    return pa.array(np.round(np.where(known, seconds, 0) * 1e6).astype(np.int64), mask=~known).cast(kind)


def cell_text(value: object, decimal: str | None = None) -> str:
    """Spell a spreadsheet's or a record's value so that the typing rule gives it back."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            text = str(value).removesuffix(".0")
            # A fourth decimal keeps 1.234 from passing for a thousand.
            return re.sub(r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\g<1>0", text).replace(".", decimal or ".")
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def batches_of(rows: Iterable[Row]) -> Iterator[Batch]:
    held: list[Row] = []
    size = 0
    for row in rows:
        held.append(row)
        size += sum(map(len, row)) + 4 * len(row)
        if size > BATCH_BYTES:
            yield _columns(held)
            held, size = [], 0
    if held:
        yield _columns(held)


def _columns(rows: list[Row]) -> Batch:
    return tidy([pa.array(column, pa.string()) for column in zip(*rows, strict=True)])


def tidy(batch: Batch) -> Batch:
    """Trim the cells, and leave out the rows that are empty throughout."""
    batch = list(map(_trimmed, batch))
    used = pa.scalar(False)
    for cells in batch:
        used = pc.or_(used, pc.binary_length(cells).cast(pa.bool_()))
        if used.false_count == 0:
            return batch
    return [cells.filter(used) for cells in batch]


def _trimmed(cells: pa.Array) -> pa.Array:
    # As signed bytes, all padding is at most a space, and most columns have none.
    may_be_padded = characters(cells).min(initial=127) <= ord(" ")
    return pc.utf8_trim(cells, PADDING) if may_be_padded else cells


def characters(cells: pa.Array) -> NDArray[np.int8]:
    """The bytes of the buffer that holds the cells' text."""
    return np.frombuffer(cells.buffers()[2] or b"", np.int8)
