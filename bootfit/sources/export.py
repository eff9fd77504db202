"""Writes a source's table as Parquet. Rows go to disk in batches, then one column at a time is sorted."""

from contextlib import ExitStack
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa

from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.sources.catalogue import find_table
from bootfit.sources.columns import TEXT, Column, column_of
from bootfit.sources.connecting import reading
from bootfit.sources.ordering import canonical, sorted_rows
from bootfit.tables.grid import BATCH_BYTES, enforce_shape
from bootfit.tables.spool import Spool, temporary

_FIRST_FETCH_ROWS = 16
_FETCH_BYTES = 2**20


def export(url: str, name: str, limits: Limits, seconds: float, sink: BinaryIO) -> None:
    """The bytes depend only on which rows the table holds."""
    with ExitStack() as files:
        fetched = Spool(temporary(files))
        with reading(url, seconds) as connection:
            inspector = sa.inspect(connection)
            table = find_table(inspector, name)
            declared = inspector.get_columns(table.name, table.schema)
            enforce_shape(0, len(declared), limits)
            columns = [column_of(each["name"], each["type"], connection.dialect.name) for each in declared]
            rows, size = _fetch(connection, table, columns, fetched, limits) if columns else (0, 0)
        if not rows:
            raise TableError(f"The table {name!r:.80} has no rows.")
        group_rows = max(1, rows * BATCH_BYTES // size)
        _write_sorted(columns, fetched, rows, group_rows, Spool(temporary(files)), sink)


def _fetch(
    connection: sa.Connection, table: sa.TableClause, columns: list[Column], spool: Spool, limits: Limits
) -> tuple[int, int]:
    """Gives the count of rows, and their bytes."""
    # With no type, SQLAlchemy hands over the driver's values as they are.
    untyped = (sa.type_coerce(each.selected, sa.types.NULLTYPE) for each in columns)
    query = sa.select(*(each.label(f"c{at}") for at, each in enumerate(untyped)))
    rows, size, wanted = 0, 0, _FIRST_FETCH_ROWS
    with connection.execute(query.select_from(table).execution_options(stream_results=True)) as result:
        while records := result.fetchmany(wanted):
            cells = zip(*records, strict=True)
            batch = [column.batch(values) for column, values in zip(columns, cells, strict=True)]
            batch_size = sum(map(_size, batch))
            rows, size = rows + len(records), size + batch_size
            enforce_shape(rows, len(columns), limits)
            limits.enforce("max_upload_bytes", size, f"The table holds at least {size:,} bytes.")
            for at, values in enumerate(batch):
                spool.append(at, values)
            wanted = min(4 * wanted, max(_FIRST_FETCH_ROWS, len(records) * _FETCH_BYTES // batch_size))
    return rows, size


def _size(values: pa.Array) -> int:
    """Unlike `nbytes`, its sum does not depend on where the batches were cut."""
    characters = pc.sum(pc.binary_length(values), min_count=0).as_py() if values.type == TEXT else 0
    return 8 * len(values) + int(characters)


def _write_sorted(
    columns: list[Column], fetched: Spool, rows: int, group_rows: int, groups: Spool, sink: BinaryIO
) -> None:
    def typed(at: int) -> tuple[pa.Field, pa.ChunkedArray]:
        field, values = columns[at].whole(fetched.column(at))
        return field, canonical(values)

    positions, starts = range(len(columns)), range(0, rows, group_rows)
    order = sorted_rows((typed(at)[1] for at in positions), rows)
    fields = []
    for at in positions:
        field, values = typed(at)
        values = values.take(order).combine_chunks()
        for start in starts:
            groups.append(at, values[start : start + group_rows])
        fields.append(
            field.with_type(pa.dictionary(pa.int32(), pa.string())) if columns[at].levels else field
        )
    schema = pa.schema(fields)
    with pq.ParquetWriter(sink, schema) as writer:
        for group in range(len(starts)):
            arrays = [_with_levels(columns[at], groups.chunk(at, group)) for at in positions]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def _with_levels(column: Column, values: pa.Array) -> pa.Array:
    """An enum keeps its order, so its first label is the baseline."""
    if not column.levels:
        return values
    levels = pa.array(column.levels, pa.string())
    return pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels)
