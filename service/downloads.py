"""A job's replicates as a file, written as they are read."""

import csv
import io
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from bootfit.arrays import Arrays, Floats
from bootfit.display import inert
from bootfit.errors import NotFoundError
from bootfit.results import Result
from bootfit.stats.stages import COEFFICIENTS

BATCH_BYTES = 2**18
"""A paused download holds a few times this."""
_LEAST_GROUP_ROWS = 256
"""Parquet's footer grows with the groups of rows times the columns."""


def as_csv(result: Result, chunks: Iterable[Arrays]) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(inert(name) for name in _schema(result).names)
    yield header.getvalue().encode()
    yield from map(_lines, _tables(result, chunks))


def _lines(table: pa.Table) -> bytes:
    text = io.BytesIO()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue()


def as_parquet(result: Result, chunks: Iterable[Arrays]) -> Iterator[bytes]:
    # pyarrow counts the bytes that it has written, so its sink can be emptied as it goes.
    sink = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(
        sink, _schema(result), use_dictionary=False, write_statistics=False
    ) as writer:
        for table in _tables(result, chunks):
            writer.write_table(table)
            yield _empty(sink)
    yield _empty(sink)


def _empty(sink: io.BytesIO) -> bytes:
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written


def _schema(result: Result) -> pa.Schema:
    names = ["`replicate`" if term.term == "replicate" else term.term for term in result.terms]
    return pa.schema([("replicate", pa.int64()), *((name, pa.float64()) for name in names)])


def _tables(result: Result, chunks: Iterable[Arrays]) -> Iterator[pa.Table]:
    schema, sent = _schema(result), 0
    for batch in _batches(chunks):
        numbers = np.arange(sent + 1, sent + len(batch) + 1)
        yield pa.table(
            [numbers, *(pa.array(column, mask=np.isnan(column)) for column in batch.T)], schema=schema
        )
        sent += len(batch)
    if sent < result.replicates:
        # This breaks the connection, so that a part of the file cannot pass for the whole.
        raise NotFoundError("The job was deleted during the download.")


def _batches(chunks: Iterable[Arrays]) -> Iterator[Floats]:
    left: list[Floats] = []
    for chunk in chunks:
        held = np.concatenate([*left, chunk[COEFFICIENTS]]) if left else chunk[COEFFICIENTS]
        rows = max(_LEAST_GROUP_ROWS, BATCH_BYTES // (8 * held.shape[1] or 1))
        whole = len(held) - len(held) % rows
        yield from (held[start : start + rows] for start in range(0, whole, rows))
        left = [held[whole:]] if whole < len(held) else []
    yield from left
