"""A stored table with more rows below it, typed as if all had come in one file."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from bootfit.errors import TableError, did_you_mean
from bootfit.settings import Limits
from bootfit.spec import ReadOptions
from bootfit.tables.grid import Heading, enforce_shape
from bootfit.tables.joining import NewCells, join
from bootfit.tables.spool import Spool, temporary
from bootfit.tables.table import Profile
from bootfit.tables.upload import Upload, read_cells, store


@contextmanager
def append(
    profile: Profile, parts: Iterable[bytes], source: BinaryIO, options: ReadOptions, limits: Limits
) -> Iterator[Upload]:
    """The parts of the longer table are to be taken within the context."""
    with ExitStack() as kept:
        values = Spool(temporary(kept))
        with read_cells(source, options, _for_new_rows(profile), limits) as new, ExitStack() as files:
            enforce_shape(profile.rows + new.bounds[-1], len(profile.columns), limits)
            places = {heading.name: at for at, heading in new.headings.items()}
            _match([column.name for column in profile.columns], list(places))
            old = Spool(temporary(files))
            bounds = _unpack(parts, old) + [profile.rows + end for end in new.bounds[1:]]
            typed = (
                join(column, old.column(at), NewCells(new, places[column.name], options))
                for at, column in enumerate(profile.columns)
            )
            headings = [
                Heading(each.name, new.headings[places[each.name]].typed, each.row_names)
                for each in profile.columns
            ]
            longer = store(headings, typed, bounds, values)
        was = profile.options or ReadOptions.parse({})
        missing = list(dict.fromkeys([*(was.missing or ()), *(options.missing or ())])) or None
        read_with = {"options": was.model_copy(update={"missing": missing}), "encoding": profile.encoding}
        yield Upload(longer.model_copy(update=read_with), values, len(bounds) - 1)


def _for_new_rows(profile: Profile) -> Profile:
    """Each column remembers how its own cells were written. These options are the file's."""
    kept = profile.options.model_dump(include={"encoding", "skip"}) if profile.options else {}
    return profile.model_copy(update={"options": ReadOptions(**kept)})


def _match(old: list[str], new: list[str]) -> None:
    stored, given = set(old), set(new)
    absent = [name for name in old if name not in given]
    if extra := [name for name in new if name not in stored]:
        hint = did_you_mean(extra[0], absent) or "To add a column, upload the whole table again."
        raise TableError(f"The dataset has no column {extra[0]!r:.80}, which the new rows have.", hint=hint)
    if absent:
        hint = "Give every column, with empty cells or null where a value is missing."
        raise TableError(f"The new rows lack the column {absent[0]!r:.80}.", hint=hint)


def _unpack(parts: Iterable[bytes], columns: Spool) -> list[int]:
    """Gives the rows at which the parts start and end."""
    bounds = [0]
    for part in parts:
        table = pq.ParquetFile(pa.BufferReader(part)).reader.read_all(use_threads=False)
        for at, values in enumerate(table.columns):
            columns.append(at, values.combine_chunks())
        bounds.append(bounds[-1] + len(table))
    return bounds
