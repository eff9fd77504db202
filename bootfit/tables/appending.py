"""A stored table with more rows below it, read as its own were."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError, did_you_mean
from bootfit.settings import Limits
from bootfit.tables.cells import Typed
from bootfit.tables.grid import Heading, enforce_shape
from bootfit.tables.joining import NewCells, below, join_labels, new_values, with_missing
from bootfit.tables.parts import read_part
from bootfit.tables.spool import Spool, temporary
from bootfit.tables.table import Profile
from bootfit.tables.upload import PREVIEW_ROWS, Upload, cut, read_cells, store


@contextmanager
def append(
    profile: Profile,
    parts: Callable[[], Iterable[bytes]],
    source: BinaryIO,
    options: ReadOptions,
    limits: Limits,
    may_share: bool = True,
) -> Iterator[Upload]:
    """Take its parts within the context. They hold only the new rows, unless a stored cell changes."""
    # Each column remembers how its own cells were written. These options are the file's.
    carried = ReadOptions(**profile.options.model_dump(include={"encoding", "skip"}))
    earlier = profile.model_copy(update={"options": carried})
    with ExitStack() as kept:
        values = Spool(temporary(kept))
        with read_cells(source, options, earlier, limits) as new, ExitStack() as files:
            rows, has_text = profile.rows + new.bounds[-1], bool(_places(profile, text=True))
            enforce_shape(rows, len(profile.columns), limits, in_batches=not has_text)
            places = {heading.name: at for at, heading in new.headings.items()}
            _match([column.name for column in profile.columns], list(places))
            cells = [NewCells(new, places[column.name], options) for column in profile.columns]
            headings = [Heading(column.name, row_names=column.row_names) for column in profile.columns]
            joined, stand = zip(*_joined(profile, parts(), cells, Spool(temporary(files))), strict=True)
            if shares := may_share and all(stand) and profile.rows >= PREVIEW_ROWS:
                bounds, columns = new.bounds, iter(joined)
            else:
                stored = Spool(temporary(files))
                bounds = _unpack(parts(), _places(profile, text=False), stored)
                bounds += [profile.rows + end for end in new.bounds[1:]]
                columns = (
                    each if len(each.values) == rows else below(stored.column(at), each)
                    for at, each in enumerate(joined)
                )
            written = store(headings, (cut(column, bounds) for column in columns), bounds, values, new.grid)
        longer = _with_stored_rows(profile, written) if shares else written
        read_with = {"options": with_missing(profile.options, options.missing), "encoding": profile.encoding}
        yield Upload(longer.model_copy(update=read_with), values, len(bounds) - 1, shares)


def _joined(
    profile: Profile, parts: Iterable[bytes], cells: list[NewCells], labels: Spool
) -> Iterator[tuple[Typed, bool]]:
    """All the rows of a text column, or the new rows of another, and whether its stored cells stand."""
    as_labels = profile.options.text or ()
    if text := _places(profile, text=True):
        _unpack(parts, text, labels)
    for at, (column, new) in enumerate(zip(profile.columns, cells, strict=True)):
        blank = column.missing == profile.rows and column.name not in as_labels
        if column.type == "text" and not blank:
            joined = join_labels(column, old := labels.column(at), new)
            yield joined, old.equals(pa.chunked_array([joined.values[: len(old)].dictionary_decode()]))
        else:
            added = new_values(column, profile.rows, new)
            if "text" in (column.type, added.type):
                yield below(pa.chunked_array([np.full(profile.rows, np.nan)]), added), False
            else:
                yield added, True


def _with_stored_rows(stored: Profile, added: Profile) -> Profile:
    columns = [
        new if new.type == "text" else new.model_copy(update={"missing": old.missing + new.missing})
        for old, new in zip(stored.columns, added.columns, strict=True)
    ]
    return Profile(rows=stored.rows + added.rows, columns=columns, preview=stored.preview)


def _places(profile: Profile, *, text: bool) -> list[int]:
    return [at for at, column in enumerate(profile.columns) if (column.type == "text") == text]


def _match(old: list[str], new: list[str]) -> None:
    stored, given = set(old), set(new)
    absent = [name for name in old if name not in given]
    if extra := [name for name in new if name not in stored]:
        hint = did_you_mean(extra[0], absent) or "To add a column, upload the whole table again."
        raise TableError(f"The dataset has no column {extra[0]!r:.80}, which the new rows have.", hint=hint)
    if absent:
        hint = "Give every column, with empty cells or null where a value is missing."
        raise TableError(f"The new rows lack the column {absent[0]!r:.80}.", hint=hint)


def _unpack(parts: Iterable[bytes], places: list[int], columns: Spool) -> list[int]:
    """Gives the rows at which the parts start and end."""
    bounds = [0]
    for part in parts:
        table = read_part(part, places)
        for at, values in zip(places, table.columns, strict=True):
            columns.append(at, values.combine_chunks())
        bounds.append(bounds[-1] + len(table))
    return bounds
