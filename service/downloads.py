"""A job's replicates, or their covariance, as a file, written as they are read."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pydantic_core

from bootfit.arrays import Arrays, Floats
from bootfit.contract.results import Result, RowSection
from bootfit.errors import ConflictError, NotFoundError
from bootfit.presentation.display import inert
from bootfit.service.memo import Memo
from bootfit.stats.names import COEFFICIENTS, REPLICATES, SECTION_ARRAYS
from bootfit.stats.summary.covariance import CovarianceRecipe
from bootfit.store.jobs import Jobs

BATCH_BYTES = 2**18
"""A paused download holds a few times this."""
_LEAST_GROUP_ROWS = 256
"""Parquet's footer grows with the groups of rows times the columns."""


@dataclass(frozen=True)
class Replicates:
    names: Sequence[str]
    count: int
    batches: Iterable[Floats]


def as_csv(replicates: Replicates) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(inert(name) for name in _schema(replicates).names)
    yield header.getvalue().encode()
    yield from map(_lines, _tables(replicates))


def _lines(table: pa.Table) -> bytes:
    text = io.BytesIO()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    return text.getvalue()


def as_parquet(replicates: Replicates) -> Iterator[bytes]:
    # pyarrow counts the bytes that it has written, so its sink can be emptied as it goes.
    sink = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(
        sink, _schema(replicates), use_dictionary=False, write_statistics=False
    ) as writer:
        for table in _tables(replicates):
            writer.write_table(table)
            yield _empty(sink)
    yield _empty(sink)


def _empty(sink: io.BytesIO) -> bytes:
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written


def _schema(replicates: Replicates) -> pa.Schema:
    names = ["`replicate`" if name == "replicate" else name for name in replicates.names]
    return pa.schema([("replicate", pa.int64()), *((name, pa.float64()) for name in names)])


def _tables(replicates: Replicates) -> Iterator[pa.Table]:
    schema, sent = _schema(replicates), 0
    for batch in replicates.batches:
        numbers = np.arange(sent + 1, sent + len(batch) + 1)
        yield pa.table(
            [numbers, *(pa.array(column, mask=np.isnan(column)) for column in batch.T)], schema=schema
        )
        sent += len(batch)
    if sent < replicates.count:
        # This breaks the connection, so that a part of the file cannot pass for the whole.
        raise NotFoundError("The job was deleted during the download.")


def compute_covariance(jobs: Jobs, job_id: str, replicates: int) -> Iterator[bytes]:
    """The JSON of a matrix that was too large to store."""

    def outputs(stage: str) -> Iterator[Arrays]:
        read = 0
        for chunk in jobs.outputs(job_id, stage):
            read += len(chunk[COEFFICIENTS])
            yield chunk
        if read < replicates:
            raise NotFoundError("The job was deleted during the download.")

    recipe = CovarianceRecipe.model_validate_json(jobs.document(job_id, "covariance_recipe"))
    yield b'{"terms":' + pydantic_core.to_json(recipe.terms) + b',"matrix":['
    for number, row in enumerate(recipe.rows(outputs)):
        yield b"," * bool(number) + pydantic_core.to_json(row.tolist(), inf_nan_mode="null")
    yield b"]}\n"


def read_replicates(
    jobs: Jobs, job_id: str, result: Result, section: RowSection | None, shared: Memo
) -> Replicates:
    section = result.chosen_section(section)
    names, array = [row.term for row in result.section(section)], SECTION_ARRAYS[section]
    if array != COEFFICIENTS and array not in jobs.chunk(job_id, REPLICATES, 0):
        cause = f"This job was made before the replicates of its {section} could be downloaded."
        raise ConflictError(cause, hint="Submit its spec again: the seed gives the same replicates.")
    return Replicates(names, result.replicates, _batches(jobs, job_id, array, len(names), shared))


def _batches(jobs: Jobs, job_id: str, array: str, terms: int, shared: Memo) -> Iterator[Floats]:
    """A chunk may be many batches long, so it waits in `shared`, and not with a download that may pause."""

    def piece(start: int, offset: int, size: int) -> bytes:
        chunk = shared.get(
            (job_id, array, start), lambda: jobs.chunk(job_id, REPLICATES, start)[array].tobytes()
        )
        return chunk[offset : offset + size]

    full, batch = 8 * terms * max(_LEAST_GROUP_ROWS, BATCH_BYTES // (8 * terms)), b""
    for start in jobs.chunk_starts(job_id, REPLICATES):
        offset = 0
        while more := piece(start, offset, full - len(batch)):
            batch, offset = batch + more, offset + len(more)
            if len(batch) == full:
                yield np.frombuffer(batch).reshape(-1, terms)
                batch = b""
    if batch:
        yield np.frombuffer(batch).reshape(-1, terms)
