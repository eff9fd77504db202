"""A data frame as Parquet, so that it takes the same path as a file."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bootfit.errors import TableError
from bootfit.tables.grid import Heading, cell_text
from bootfit.tables.header import name_columns
from bootfit.tables.parquet import CELLS, ROW_NAMES


def frame_to_parquet(frame: Any) -> bytes:
    """From pandas, or from anything with Arrow's stream interface."""
    sink = pa.BufferOutputStream()
    try:
        table = _from_pandas(frame) if hasattr(frame, "iloc") else _from_stream(frame)
        name_columns([Heading(name) for name in table.column_names])
        # A dictionary of doubles is slow to build, and is mostly given up.
        coded = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        pq.write_table(table, sink, use_dictionary=coded, write_statistics=False)
    except (pa.ArrowException, OSError, OverflowError) as error:
        raise TableError(
            f"The data frame cannot be stored: {error}.", hint="Leave that column out."
        ) from None
    return bytes(sink.getvalue())


def _from_stream(frame: Any) -> pa.Table:
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):  # Parquet keeps the order of plain strings only
            kind = pa.dictionary(pa.int32(), pa.string())
            table = table.set_column(at, field.with_type(kind), table[at].cast(kind))
        elif pa.types.is_interval(field.type):  # DuckDB's durations, which Parquet cannot hold
            durations = pa.array(map(_microseconds, table[at].to_pylist()), pa.duration("us"))
            table = table.set_column(at, field.name, durations)
    return table


def _microseconds(interval: Any) -> int | None:
    """A month counts as 30 days, as it does in DuckDB."""
    if interval is None:
        return None
    return int((30 * interval.months + interval.days) * 86_400 * 10**6 + interval.nanoseconds // 1000)


def _from_pandas(frame: Any) -> pa.Table:
    """A named index becomes a column that `.` leaves out; an unnamed one is left behind."""
    columns = [(_name(label), *_values(column)) for label, column in frame.items()]
    taken = {name for name, _, _ in columns}
    index = [
        (_name(label), _values(frame.index.get_level_values(at).to_series())[0], ROW_NAMES)
        for at, label in enumerate(frame.index.names)
        if label is not None and _name(label) not in taken
    ]
    schema = pa.schema([pa.field(name, values.type, metadata=role) for name, values, role in index + columns])
    return pa.table([values for _, values, _ in index + columns], schema=schema)


def _name(label: object) -> str:
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _values(column: Any) -> tuple[pa.Array, dict[bytes, bytes] | None]:
    if column.dtype.name == "category":
        codes = column.cat.codes.to_numpy("int32")
        labels = pa.array([_label(each) for each in column.cat.categories], pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), labels), None
    if column.dtype.name.startswith("Sparse"):
        column = column.sparse.to_dense()
    try:
        return pa.array(column, from_pandas=True), None
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        # Values of mixed kinds are like a spreadsheet's cells, and get the same typing rule.
        cells = [
            "" if absent else cell_text(each) for each, absent in zip(column, column.isna(), strict=True)
        ]
        return pa.array(cells, pa.string()), CELLS


def _label(category: object) -> str:
    return str(category).removesuffix(".0") if isinstance(category, float) else cell_text(category)
