"""Parquet, which keeps its own types and order of levels."""

import json
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.tables.grid import (
    BATCH_BYTES,
    NESTED,
    PADDING,
    Batch,
    Grid,
    Heading,
    as_times,
    enforce_shape,
    enforce_size,
)

CELLS = {b"bootfit": b"cells"}
ROW_NAMES = {b"bootfit": b"row names"}
_INT96 = {"coerce_int96_timestamp_unit": "us"}
"""In nanoseconds, a time after 2262 would wrap round."""


def read_parquet(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    file = pq.ParquetFile(source, **_INT96)
    schema, metadata = file.schema_arrow, file.metadata
    enforce_shape(metadata.num_rows, len(schema), limits, in_batches=True)
    # A column chunk's metadata is left alone: if it is damaged, pyarrow aborts the process on reading it.
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    enforce_size(
        sum(max(group.total_byte_size, 8 * group.num_rows * len(schema)) for group in groups), limits
    )
    headings = _headings(schema)
    return Grid(headings, _batches(_flat_batches(source, file), schema, headings, limits))


def _flat_batches(source: BinaryIO, file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """The columns that are not nested. Text stays in a dictionary, if it can, until its size is known."""
    flat = [at for at, path in enumerate(file.reader.column_paths) if len(path) == 1]
    groups = range(file.num_row_groups)

    def batches(coded: list[int], columns: list[int], rows: int) -> Iterator[pa.RecordBatch]:
        opened = pq.ParquetFile(
            source, metadata=file.metadata, read_dictionary=coded, pre_buffer=False, **_INT96
        )
        yield from opened.reader.iter_batches(rows, groups, column_indices=columns, use_threads=False)

    def can_be_coded(column: int) -> bool:
        try:
            next(batches([column], [column], 1), None)
        except (OSError, pa.ArrowNotImplementedError):  # The delta encodings cannot.
            return False
        return True

    text = [at for at in flat if file.schema.column(at).physical_type == "BYTE_ARRAY"]
    rows = max(1024, BATCH_BYTES // (8 * len(flat) or 1))
    for batch in batches(list(filter(can_be_coded, text)), flat, rows):
        for place, at in enumerate(flat):
            if file.schema.column(at).converted_type == "INTERVAL":
                batch = batch.set_column(place, batch.schema.names[place], _durations(batch[place]))
        yield batch


def _durations(intervals: pa.Array) -> pa.Array:
    """Arrow leaves an interval's months, days and milliseconds as bytes. A month is 30 days, as in DuckDB."""
    fields = np.frombuffer(b"".join(intervals.fill_null(bytes(12)).to_pylist()), "<u4").reshape(-1, 3)
    seconds = fields @ [30 * 86_400, 86_400, 1e-3]
    return as_times(np.where(intervals.is_valid(), seconds, np.nan), pa.duration("us"))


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
            levels={} if _is_a_factor(field) or field.name in factors else None,
        )
        for field in schema
    ]


def _is_a_factor(field: pa.Field) -> bool:
    """The order of polars' Categorical, unlike its Enum's, is only that in which the labels were met."""
    by_chance = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    return pa.types.is_dictionary(field.type) and not by_chance


def _batches(
    flat: Iterator[pa.RecordBatch], schema: pa.Schema, headings: list[Heading], limits: Limits
) -> Iterator[Batch]:
    total = 0
    for batch in flat:
        batch.validate(full=True)
        size = sum(map(_full_size, batch.columns))
        total += size
        enforce_size(total, limits)
        found = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns = [found.get(name, pa.nulls(len(batch), NESTED)) for name in schema.names]
        for heading, values in zip(headings, columns, strict=True):
            if heading.levels is not None and pa.types.is_dictionary(values.type):
                heading.levels.update(dict.fromkeys(values.dictionary.cast(pa.string()).to_pylist()))
        step = max(1, len(batch) * BATCH_BYTES // max(size, 1))
        for start in range(0, len(batch), step):
            yield list(map(_plain, headings, schema, (values[start : start + step] for values in columns)))


def _full_size(values: pa.Array) -> int:
    if not pa.types.is_dictionary(values.type):
        return int(values.nbytes)
    lengths = pc.binary_length(values.dictionary).take(values.indices)
    return int(pc.sum(lengths, min_count=0).as_py()) + 4 * len(values)


def _plain(heading: Heading, field: pa.Field, values: pa.Array) -> pa.Array:
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if frequency := _period(field):
        import pandas as pd

        ordinals = values.fill_null(pd.NaT.value).to_numpy()
        return pa.array(pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp())
    if heading.levels is not None or values.type in (pa.large_string(), pa.string_view()):
        values = values.cast(pa.string())
    return values if heading.typed else pc.utf8_trim(values.fill_null(""), PADDING)


def _period(field: pa.Field) -> str | None:
    """The frequency of pandas' periods, whose type Arrow knows only once pandas has used it."""
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return getattr(field.type, "freq", None)
