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

BATCH_BYTES = 8 * 2**20


def as_csv(result: Result, chunks: Iterable[Arrays]) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(inert(name) for name in _schema(result).names)
    yield header.getvalue().encode()
    for table in _tables(result, chunks):
        text = io.BytesIO()
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
        yield text.getvalue()


def as_parquet(result: Result, chunks: Iterable[Arrays]) -> Iterator[bytes]:
    # pyarrow counts the bytes that it has written, so its sink can be emptied as it goes.
    sink = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(sink, _schema(result), use_dictionary=False) as writer:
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
    held: list[Floats] = []
    size = 0
    for chunk in chunks:
        held.append(chunk[COEFFICIENTS])
        size += held[-1].nbytes
        if size >= BATCH_BYTES:
            yield np.concatenate(held)
            held, size = [], 0
    if held:
        yield np.concatenate(held)
