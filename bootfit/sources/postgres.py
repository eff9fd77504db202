"""What is particular to Postgres: its session's settings and its types."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from bootfit.sources.columns import TEXT, Column, EnumColumn, LooseColumn

_PLAIN = {sa.Boolean: pa.bool_(), sa.Integer: pa.int64(), sa.Float: pa.float64()}
_LONGEST_TIMEOUT_MS = 2**31 - 1
_MOST_SECONDS = 9 * 10**12
"""Of a time that Arrow can count in microseconds."""


def begin(connection: sa.Connection, seconds: float) -> Callable[[], None]:
    """Gives a function that stops the connection's query, from any thread."""
    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    timeout = min(int(1000 * seconds) + 1, _LONGEST_TIMEOUT_MS)
    settings = {
        "statement_timeout": timeout,
        "idle_in_transaction_session_timeout": timeout,
        "DateStyle": "ISO",  # Arrays and ranges are read as text, whose spelling must not vary.
        "IntervalStyle": "postgres",
        "extra_float_digits": 3,
        "cursor_tuple_fraction": 1,  # Plan for all the rows, and not for the first tenth.
    }
    for name, value in settings.items():
        connection.exec_driver_sql(f"SET LOCAL {name} = {value}")
    # Or a query goes on when its client has gone. Servers before 14, and on Windows, lack the setting.
    with suppress(sa.exc.DBAPIError), connection.begin_nested():
        connection.exec_driver_sql("SET LOCAL client_connection_check_interval = 1000")
    driver: Any = connection.connection.driver_connection
    return getattr(driver, "cancel_safe", lambda: None)


def column_of(name: str, declared: sa.types.TypeEngine[Any]) -> Column:
    """Times come as counts, since Python's types hold no date BC or after 9999, and no 24:00."""
    column: sa.ColumnElement[Any] = sa.column(name)
    while isinstance(declared, postgresql.DOMAIN):
        declared = declared.data_type
    for sql_type, kind in _PLAIN.items():
        if isinstance(declared, sql_type):
            return Column(name, column, kind)
    if isinstance(declared, sa.Numeric | postgresql.MONEY):
        return LooseColumn(name, sa.cast(column, sa.Numeric), TEXT, declared=declared)
    if isinstance(declared, sa.Date):
        days = column - sa.literal_column("DATE '1970-01-01'")
        return Column(name, sa.case((sa.func.isfinite(column), days)), pa.date32())
    if isinstance(declared, sa.DateTime):
        kind = pa.timestamp("us", "UTC" if declared.timezone else None)
        return Column(name, _microseconds(sa.extract("epoch", column)), kind)
    if isinstance(declared, sa.Time):
        in_utc = sa.func.timezone("UTC", column) if declared.timezone else column
        return Column(name, _microseconds(sa.extract("epoch", in_utc)), pa.duration("us"))
    if isinstance(declared, postgresql.INTERVAL):
        # A year is 365 days, where Postgres's epoch counts six hours more.
        seconds = sa.extract("epoch", column) - sa.extract("year", column) * (6 * 3600)
        return Column(name, _microseconds(seconds), pa.duration("us"))
    if isinstance(declared, sa.Enum):
        places = {label: place for place, label in enumerate(declared.enums)}
        return EnumColumn(name, sa.cast(column, sa.Text), TEXT, places)
    return Column(name, sa.cast(column, sa.Text), TEXT)


def _microseconds(seconds: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    return sa.case((sa.func.abs(seconds) < _MOST_SECONDS, sa.cast(seconds * 10**6, sa.BigInteger)))
