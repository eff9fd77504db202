"""A stored dataset is Parquet parts: text as strings, everything else as doubles with NaN for missing."""

from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bootfit.tables.collation import sort_levels
from bootfit.tables.table import Column, ColumnProfile, Profile, Table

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


def load(profile: Profile, parts: Iterable[bytes], names: Collection[str]) -> Table:
    """The named columns, holding one part at a time besides them."""
    wanted = {at: column for at, column in enumerate(profile.columns) if column.name in names}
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
    if wanted and start != profile.rows:
        raise ValueError(f"The parts hold {start} rows, and the profile says {profile.rows}.")
    columns = (
        _factor(each, text[at]) if at in text else Column(each, numbers[at]) for at, each in wanted.items()
    )
    return Table(profile, {column.profile.name: column for column in columns})


def _factor(profile: ColumnProfile, chunks: list[pa.Array]) -> Column:
    coded = pa.chunked_array(chunks).combine_chunks()
    declared = profile.levels or []
    known = set(declared)
    levels = declared + sort_levels(label for label in coded.dictionary.to_pylist() if label not in known)
    codes = pc.index_in(coded.dictionary, pa.array(levels, pa.string())).take(coded.indices)
    return Column(profile, np.array(codes.fill_null(-1), np.int32), tuple(levels))
