"""Parquet, which keeps its own types and order of levels."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bootfit.settings import Limits
from bootfit.spec import ReadOptions
from bootfit.tables.grid import (
    BATCH_BYTES,
    PADDING,
    Batch,
    Grid,
    Heading,
    enforce_shape,
    enforce_size,
    refuse_options,
)

CELLS = {b"bootfit": b"cells"}
ROW_NAMES = {b"bootfit": b"row names"}


def read_parquet(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    file = pq.ParquetFile(source)
    schema, metadata = file.schema_arrow, file.metadata
    has_cells = any(field.metadata == CELLS for field in schema)
    refuse_options(options, "Parquet", *(("missing", "decimal", "dates", "text") if has_cells else ()))
    enforce_shape(metadata.num_rows, len(schema), limits)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    enforce_size(sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks), limits)
    # Text stays in its dictionary until its full size is known.
    coded = {chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page}
    coded -= {chunk.path_in_schema for chunk in chunks if any("DELTA" in each for each in chunk.encodings)}
    file = pq.ParquetFile(
        source, metadata=metadata, read_dictionary=coded & set(schema.names), pre_buffer=False
    )
    headings = _headings(schema)
    return Grid(headings, _batches(file, headings, limits))


def _headings(schema: pa.Schema) -> list[Heading]:
    pandas = schema.pandas_metadata or {}
    index = pandas.get("index_columns", [])
    factors = {
        each["field_name"] for each in pandas.get("columns", []) if each["pandas_type"] == "categorical"
    }
    return [
        Heading(
            field.name,
            typed=field.metadata != CELLS,
            row_names=field.name in index or field.metadata == ROW_NAMES,
            levels={} if pa.types.is_dictionary(field.type) or field.name in factors else None,
        )
        for field in schema
    ]


def _batches(file: pq.ParquetFile, headings: list[Heading], limits: Limits) -> Iterator[Batch]:
    total = 0
    for batch in file.iter_batches(max(1024, BATCH_BYTES // (8 * len(headings) or 1)), use_threads=False):
        batch.validate(full=True)
        size = sum(map(_full_size, batch.columns))
        total += size
        enforce_size(total, limits)
        for heading, values in zip(headings, batch.columns, strict=True):
            if heading.levels is not None and pa.types.is_dictionary(values.type):
                heading.levels.update(dict.fromkeys(values.dictionary.cast(pa.string()).to_pylist()))
        step = max(1, len(batch) * BATCH_BYTES // max(size, 1))
        for start in range(0, len(batch), step):
            yield list(map(_plain, headings, batch.slice(start, step).columns))


def _full_size(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return int(values.nbytes)
    lengths = pc.binary_length(values.dictionary).take(values.indices)
    return int(pc.sum(lengths, min_count=0).as_py()) + 4 * len(values)


def _plain(heading: Heading, values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if heading.levels is not None or values.type in (pa.large_string(), pa.string_view()):
        values = values.cast(pa.string())
    return values if heading.typed else pc.utf8_trim(values.fill_null(""), PADDING)
