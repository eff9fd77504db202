"""A stored dataset is Parquet parts: text as strings, everything else as doubles with NaN for missing."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bootfit.arrays import Ints
from bootfit.tables.cells import growing_distinct
from bootfit.tables.collation import sort_levels
from bootfit.tables.table import TILE_ROWS, Column, ColumnProfile, Profile, Table

PART_BYTES = 32 * 2**20


def write_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if held and size + batch.nbytes > PART_BYTES:
            yield _part(pa.Table.from_batches(held))
            held, size = [], 0
        held.append(batch)
        size += batch.nbytes
    yield _part(pa.Table.from_batches(held))


def _part(table: pa.Table) -> bytes:
    text = [field.name for field in table.schema if field.type == pa.string()]
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        use_dictionary=text,
        compression=dict.fromkeys(text, "lz4") or None,
        write_statistics=False,
    )
    return bytes(sink.getvalue())


def read_part(part: bytes, places: list[int] | None = None, coded: Iterable[int] = ()) -> pa.Table:
    """By position, since Arrow takes a name with a dot for a path."""
    file = pq.ParquetFile(pa.BufferReader(part), read_dictionary=list(coded))
    return file.reader.read_all(column_indices=places, use_threads=False)


def same_parts(first: Iterable[bytes], second: Iterable[bytes]) -> bool:
    """Their columns must be alike. Another release of Arrow writes other bytes, so both are written anew."""
    return all(
        one and other and (one == other or _part(read_part(one)) == _part(read_part(other)))
        for one, other in zip_longest(first, second)
    )


@dataclass(frozen=True)
class Parts:
    """A table that is not in memory. It gives its columns as a `Table` does."""

    profile: Profile
    read: Callable[[], Iterable[bytes]]
    _levels: dict[int, "_Levels"] = field(default_factory=dict)

    def whole(self) -> Table:
        return self.only({column.name for column in self.profile.columns})

    def only(self, names: Collection[str]) -> Table:
        return load(self.profile, self.read(), names)

    def tiles(self, names: Collection[str]) -> Iterator[Table]:
        """They are cut at the same rows however the parts are, and all have the whole table's levels."""
        wanted, start = _wanted(self.profile, names), 0
        levels = {at: self._levels_of(at) for at, column in wanted.items() if column.type == "text"}
        left = [np.empty(0, np.int32 if at in levels else float) for at in wanted]
        for part in self.read():
            found = zip(wanted, read_part(part, list(wanted), coded=levels).columns, strict=True)
            added = (levels[at].codes(values) if at in levels else values.to_numpy() for at, values in found)
            left = [np.concatenate(pair) for pair in zip(left, added, strict=True)]
            while 0 < (count := min(TILE_ROWS, self.profile.rows - start)) <= len(left[0]):
                columns = (
                    Column(column, values[:count], levels[at].labels if at in levels else ())
                    for (at, column), values in zip(wanted.items(), left, strict=True)
                )
                yield Table.tile(self.profile, columns, start)
                left, start = [values[count:] for values in left], start + count
        _check_rows(self.profile, start + len(left[0]))

    def _levels_of(self, at: int) -> "_Levels":
        if at not in self._levels:
            chunks = (chunk for part in self.read() for chunk in read_part(part, [at], [at])[0].chunks)
            (labels,) = deque(growing_distinct(chunk.dictionary for chunk in chunks), maxlen=1)
            self._levels[at] = _Levels.of(self.profile.columns[at], labels)
        return self._levels[at]


def load(profile: Profile, parts: Iterable[bytes], names: Collection[str]) -> Table:
    """The named columns, holding one part at a time besides them."""
    wanted = _wanted(profile, names)
    numbers = {at: np.empty(profile.rows) for at, column in wanted.items() if column.type != "text"}
    text: dict[int, list[pa.Array]] = {at: [] for at in wanted if at not in numbers}
    start = 0
    for part in parts if wanted else ():
        table = read_part(part, list(wanted), coded=text)
        for at, values in zip(wanted, table.columns, strict=True):
            if at in text:
                text[at] += values.chunks
            else:
                numbers[at][start : start + len(table)] = values.to_numpy()
        start += len(table)
    if wanted:
        _check_rows(profile, start)
    columns = (
        _factor(column, text[at]) if at in text else Column(column, numbers[at])
        for at, column in wanted.items()
    )
    return Table(profile, {column.profile.name: column for column in columns})


def _wanted(profile: Profile, names: Collection[str]) -> dict[int, ColumnProfile]:
    return {at: column for at, column in enumerate(profile.columns) if column.name in names}


def _check_rows(profile: Profile, rows: int) -> None:
    if rows != profile.rows:
        raise ValueError(f"The parts hold {rows} rows, and the profile says {profile.rows}.")


def _factor(profile: ColumnProfile, chunks: list[pa.Array]) -> Column:
    coded = pa.chunked_array(chunks).combine_chunks()
    levels = _Levels.of(profile, coded.dictionary)
    return Column(profile, levels.codes(pa.chunked_array([coded])), levels.labels)


class _Levels(NamedTuple):
    labels: tuple[str, ...]
    in_arrow: pa.Array

    @classmethod
    def of(cls, profile: ColumnProfile, used: pa.Array) -> Self:
        declared = profile.levels or []
        known = set(declared)
        labels = declared + sort_levels(label for label in used.to_pylist() if label not in known)
        return cls(tuple(labels), pa.array(labels, pa.string()))

    def codes(self, values: pa.ChunkedArray) -> Ints:
        coded = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        places = pc.index_in(coded.dictionary, self.in_arrow).take(coded.indices)
        return np.array(places.fill_null(-1), np.int32)
