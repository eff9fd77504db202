"""Writes a source's table as Parquet. Rows go to disk in batches, then one column at a time is sorted."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa

from bootfit.errors import TableError, UnavailableError
from bootfit.settings import Limits
from bootfit.sources import mysql
from bootfit.sources.catalogue import find_columns, find_table
from bootfit.sources.columns import TEXT, Column
from bootfit.sources.connecting import Session, reading
from bootfit.sources.ordering import canonical, sorted_rows
from bootfit.tables.grid import BATCH_BYTES, enforce_shape
from bootfit.tables.spool import Spool, temporary

_FIRST_FETCH_ROWS = 16
_FETCH_BYTES = 2**20


def export(
    url: str,
    name: str,
    limits: Limits,
    seconds: float,
    sink: BinaryIO,
    on_connect: Callable[[Session], None] = lambda _: None,
) -> None:
    """The bytes depend only on which rows the table holds."""
    with ExitStack() as files:
        fetched = Spool(temporary(files))
        with reading(url, seconds) as session:
            on_connect(session)
            table = find_table(sa.inspect(session.connection), name)
            columns = find_columns(session.connection, table)
            enforce_shape(0, len(columns), limits)
            rows, size = _fetch(session, table, columns, fetched, limits) if columns else (0, 0)
        if not rows:
            raise TableError(f"The table {name!r:.80} has no rows.")
        group_rows = max(1, rows * BATCH_BYTES // size)
        _write_sorted(columns, fetched, rows, group_rows, Spool(temporary(files)), sink)


def _fetch(
    session: Session, table: sa.TableClause, columns: list[Column], spool: Spool, limits: Limits
) -> tuple[int, int]:
    """Gives the count of rows, and their bytes."""
    # With no type, SQLAlchemy hands over the driver's values as they are.
    untyped = (sa.type_coerce(each.selected, sa.types.NULLTYPE) for each in columns)
    query = sa.select(*(each.label(f"c{at}") for at, each in enumerate(untyped)))
    rows, size, wanted = 0, 0, _FIRST_FETCH_ROWS
    with _streamed(session, query.select_from(table)) as result:
        while records := result.fetchmany(wanted):
            cells = zip(*records, strict=True)
            batch = [column.batch(values) for column, values in zip(columns, cells, strict=True)]
            batch_size = sum(map(_size, batch))
            rows, size = rows + len(records), size + batch_size
            enforce_shape(rows, len(columns), limits, in_batches=True)
            limits.enforce("max_upload_bytes", size, f"The table holds at least {size:,} bytes.")
            for at, values in enumerate(batch):
                spool.append(at, values)
            wanted = min(4 * wanted, max(_FIRST_FETCH_ROWS, len(records) * _FETCH_BYTES // batch_size))
    return rows, size


@contextmanager
def _streamed(session: Session, query: sa.Executable) -> Iterator[sa.Result[Any]]:
    if session.is_stopped:
        raise UnavailableError("The reading of the source was stopped.")
    with session.connection.execute(query.execution_options(stream_results=True)) as result:
        try:
            yield result
        except Exception:
            if session.connection.dialect.name in mysql.DIALECTS:
                session.stop()
                session.connection.invalidate()  # Or, to close the result, the driver waits for the rest.
            raise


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
        fields.append(field)
    schema = pa.schema(fields)
    with pq.ParquetWriter(sink, schema) as writer:
        for group in range(len(starts)):
            arrays = [columns[at].stored(groups.chunk(at, group)) for at in positions]
            writer.write_batch(pa.record_batch(arrays, schema=schema))
