"""From a file to its profile and parts. Rows go to disk in batches, then one column at a time is typed."""

import io
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, repeat, starmap, takewhile
from os import PathLike
from typing import Any, BinaryIO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.contract.results import Note
from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError, did_you_mean
from bootfit.files import opened
from bootfit.settings import Limits
from bootfit.tables.cells import InBatches, Typed
from bootfit.tables.declared import keep_type, keep_type_in_batches
from bootfit.tables.decoding import UNICODE, WESTERN
from bootfit.tables.formats import open_grid
from bootfit.tables.frames import frame_to_parquet
from bootfit.tables.grid import (
    Batch,
    Grid,
    Heading,
    as_times,
    damage_reported,
    enforce_shape,
    enforce_size,
    is_value,
)
from bootfit.tables.header import HEAD_ROWS, name_columns
from bootfit.tables.margins import refuse_descriptions
from bootfit.tables.numerals import marks_shown
from bootfit.tables.parts import Parts, write_parts
from bootfit.tables.rule import Rule
from bootfit.tables.spool import Spool, temporary
from bootfit.tables.table import Column, ColumnProfile, ColumnType, Profile, Table
from bootfit.tables.totals import last_cell, refuse_totals

PREVIEW_ROWS = 5
_SAMPLE_ROWS = 1000
_HELD_CELL_BYTES, _HELD_VALUE_BYTES = 2**27, 2**28
_TYPISTS, _ROWS_WORTH_THREADS, _ROWS_WORTH_BATCHES = 2, 20_000, 2**22

Item = TypeVar("Item")


@dataclass(frozen=True)
class Upload:
    profile: Profile
    _values: Spool
    _batches: int
    only_new_rows: bool = False
    """The parts follow those of the table that was appended to."""

    def parts(self) -> Iterator[bytes]:
        names = [column.name for column in self.profile.columns]
        return write_parts(
            pa.record_batch([self._values.chunk(at, batch) for at in range(len(names))], names)
            for batch in range(self._batches)
        )

    @property
    def rows(self) -> Parts:
        return Parts(self.profile, self.parts)


@dataclass(frozen=True)
class FileCells:
    """A file's columns by position, not typed yet, and the rows at which their batches start and end."""

    headings: dict[int, Heading]
    cells: Spool
    bounds: list[int]
    grid: Grid

    def rule(self, options: ReadOptions) -> Rule:
        return Rule(options, self.grid.delimiter, lambda: self._marks_shown)

    @cached_property
    def _marks_shown(self) -> frozenset[str]:
        untyped = (at for at, heading in self.headings.items() if not heading.typed)
        return marks_shown(self.cells.chunk(at, 0)[:_SAMPLE_ROWS] for at in untyped)


@contextmanager
def ingest(
    source: BinaryIO, options: ReadOptions, limits: Limits, earlier: Profile | None = None
) -> Iterator[Upload]:
    """Read a seekable file of any known format. The parts are to be taken within the context.

    The options of the dataset's `earlier` version carry over.
    """
    with ExitStack() as kept:
        values = Spool(temporary(kept), _HELD_VALUE_BYTES)
        with read_cells(source, options, earlier, limits) as file, ThreadPoolExecutor(_TYPISTS) as threads:
            profile = store(
                list(file.headings.values()), _typed(file, threads, limits), file.bounds, values, file.grid
            )
        read_with = {"options": file.grid.options, "encoding": file.grid.encoding}
        yield Upload(profile.model_copy(update=read_with), values, len(file.bounds) - 1)


@contextmanager
def read_cells(
    source: BinaryIO, options: ReadOptions, earlier: Profile | None, limits: Limits
) -> Iterator[FileCells]:
    with ExitStack() as files:
        cells = Spool(temporary(files), _HELD_CELL_BYTES)
        with damage_reported(), ExitStack() as unpacked, ThreadPoolExecutor(1) as thread:
            grid = open_grid(source, options, earlier, limits, unpacked)
            next_batch = partial(next, _below_headings(grid, options.skip is not None), [])
            bounds = _spool(grid, takewhile(bool, _ahead(repeat(next_batch), thread, 1)), cells, limits)
        headings = _columns_in_use(grid, cells)
        names = [heading.name for heading in headings.values()]
        if unknown := [name for name in options.text or () if name not in names]:
            cause = f"The option 'text' names {unknown[0]!r:.80}, which is no column."
            raise TableError(cause, hint=did_you_mean(unknown[0], names))
        if not all(heading.typed for heading in grid.headings):
            refuse_descriptions([cells.chunk(at, 0)[:HEAD_ROWS] for at in headings], grid.options)
        yield FileCells(headings, cells, bounds, grid)


@contextmanager
def open_file(path: str | PathLike[str], options: ReadOptions, limits: Limits) -> Iterator[Parts]:
    """Its rows wait on disk, to be read within the context."""
    with opened(path) as source, ingest(source, options, limits) as upload:
        yield upload.rows


def read(path: str | PathLike[str], options: ReadOptions, limits: Limits) -> Table:
    with open_file(path, options, limits) as rows:
        return rows.whole()


def from_frame(frame: Any, limits: Limits, options: ReadOptions | None = None) -> Table:
    with ingest(io.BytesIO(frame_to_parquet(frame)), options or ReadOptions.parse({}), limits) as upload:
        return upload.rows.whole()


def records_of(frame: Any) -> list[dict[str, float | bool | str | None]]:
    """A frame's rows as a spec gives new rows, with each value as a fit of that frame would understand it."""
    columns = {name: _cells(column) for name, column in from_frame(frame, Limits.read()).columns.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _cells(column: Column) -> list[float | bool | str | None]:
    kind, values = column.profile.type, column.values.tolist()
    if kind == "text":
        return [column.levels[code] if code >= 0 else None for code in values]
    if kind == "date":
        times = as_times(column.values * 86_400, pa.timestamp("us", column.profile.zone and "UTC"))
        return [each and each.isoformat().removesuffix("T00:00:00") for each in times.to_pylist()]
    return [_shown(kind, value) for value in values]


def _below_headings(grid: Grid, trusted: bool) -> Iterator[Batch]:
    """A `skip` that was carried over is not `trusted`: a row with a value stays, and others are named."""
    left = grid.options.skip or 0
    for batch in grid.batches:
        while left and batch and len(batch[0]):
            row = [cells[0].as_py() for cells in batch]
            if not trusted and any(map(is_value, row)):
                left = 0
            else:
                grid.left_out.extend([] if trusted else [", ".join(row)])
                batch, left = [cells[1:] for cells in batch], left - 1
        yield batch


def _spool(grid: Grid, batches: Iterator[Batch], cells: Spool, limits: Limits) -> list[int]:
    """Gives the rows at which the batches start and end."""
    name_columns(grid.headings)
    for heading in grid.headings:
        heading.name.encode()  # JSON can spell half of a surrogate pair.
    bounds, size, are_typed = [0], 0, all(heading.typed for heading in grid.headings)
    for batch in batches:
        if len(batch[0]):
            bounds.append(bounds[-1] + len(batch[0]))
            enforce_shape(bounds[-1], len(batch), limits, in_batches=are_typed)
            size += sum(max(values.nbytes - 4 * len(values), len(values)) for values in batch)
            enforce_size(size, limits)
            for at, values in enumerate(batch):
                cells.append(at, values)
    if not bounds[-1]:
        raise TableError("The table has no rows of data.", hint="It needs a header, and rows below it.")
    return bounds


def _ahead(tasks: Iterable[Callable[[], Item]], threads: ThreadPoolExecutor, count: int) -> Iterator[Item]:
    """The tasks' results in turn, with `count` more under way while the caller uses one."""
    coming: deque[Future[Item]] = deque()
    for task in tasks:
        coming.append(threads.submit(task))
        if len(coming) > count:
            yield coming.popleft().result()
    yield from (future.result() for future in coming)


def _typed(file: FileCells, threads: ThreadPoolExecutor, limits: Limits) -> Iterator[InBatches]:
    options, encoding = file.grid.options, file.grid.encoding
    rule, as_labels = file.rule(options), set(options.text or ())
    guessed = options.encoding is None and encoding not in (None, *UNICODE, WESTERN)

    def typed(at: int, heading: Heading) -> InBatches:
        if heading.typed and not heading.value_labels and file.bounds[-1] > _ROWS_WORTH_BATCHES:
            return keep_type_in_batches(heading, partial(file.cells.chunks, at), options, limits)
        if heading.typed:
            return cut(keep_type(heading, file.cells.column(at), options), file.bounds)
        column = rule.apply(heading.name, file.cells.column(at), as_labels=heading.name in as_labels)
        notes = [Note(code="repeated_heading", message=heading.note)] if heading.note else []
        if guessed and column.type == "text":
            message = f"The file seems to be in {encoding}. If labels look wrong, set 'encoding'."
            notes.append(Note(code="encoding", message=message))
        return cut(replace(column, notes=(*column.notes, *notes)), file.bounds)

    if not _ROWS_WORTH_THREADS <= file.bounds[-1] <= _ROWS_WORTH_BATCHES:
        return starmap(typed, file.headings.items())
    return _ahead((partial(typed, *column) for column in file.headings.items()), threads, _TYPISTS)


def cut(column: Typed, bounds: list[int]) -> InBatches:
    """`bounds` may cover only its last rows."""
    rows = column.values[-bounds[-1] :]
    return InBatches(column, (rows[start:end] for start, end in pairwise(bounds)), column.missing)


def store(
    headings: list[Heading], typed: Iterator[InBatches], bounds: list[int], values: Spool, grid: Grid
) -> Profile:
    columns, previews, last_row = [], [], []
    for position, (heading, (column, batches, missing)) in enumerate(zip(headings, typed, strict=True)):
        firsts: list[Any] = []
        for batch in batches:
            values.append(position, batch.dictionary_decode() if column.type == "text" else batch)
            firsts += batch[: PREVIEW_ROWS - len(firsts)].to_pylist()
        columns.append(_profile(heading, column, missing, grid.left_out))
        previews.append([_shown(column.type, value) for value in firsts])
        if not any(heading.typed for heading in grid.headings):
            last_row.append(last_cell(column))
    if last_row:
        refuse_totals(last_row, bounds[-1])
    names = [column.name for column in columns]
    preview = [dict(zip(names, row, strict=True)) for row in zip(*previews, strict=True)]
    return Profile(rows=bounds[-1], columns=columns, preview=preview)


def _columns_in_use(grid: Grid, cells: Spool) -> dict[int, Heading]:
    used = {
        at: heading
        for at, heading in enumerate(grid.headings)
        if heading.name or heading.typed or pc.max(pc.binary_length(cells.column(at))).as_py()
    }
    return dict(zip(used, name_columns(list(used.values())), strict=True))


def _profile(heading: Heading, column: Typed, missing: int, left_out: list[str]) -> ColumnProfile:
    """Every column names the rows that were left out, so that any job does."""
    if left_out:
        message = f"Left out as notes: {', '.join(map(repr, left_out)):.300} ({len(left_out)} in all)."
        others = (note for note in column.notes if note.code != "notes_left_out")
        column = replace(column, notes=(*others, Note(code="notes_left_out", message=message)))
    facts = {name: fact for name, fact in vars(column).items() if name != "values"}
    facts["distinct"] = len(column.values.dictionary) if column.type == "text" else None
    return ColumnProfile(name=heading.name, row_names=heading.row_names, missing=missing, **facts)


def _shown(kind: ColumnType, value: Any) -> float | bool | str | None:
    if kind == "text":
        return None if value is None else str(value[:200])
    if not math.isfinite(value):
        return None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    if kind == "date" and abs(value) < 1e9:
        return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
    return bool(value) if kind == "boolean" else float(value)
