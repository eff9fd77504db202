"""What is particular to MySQL and MariaDB: their session's settings and their types."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from bootfit.sources.columns import TEXT, Column, EnumColumn, LooseColumn

DIALECTS = ("mysql", "mariadb")
_TIMES = {
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
    "time": pa.duration("us"),
}
_INTEGERS = ("tinyint", "smallint", "mediumint", "int", "year")
_LONGEST_TIMEOUT_SECONDS = 2**31 // 1000
_SERVER = "SELECT @@hostname, @@port, @@server_id"


def begin(connection: sa.Connection, seconds: float) -> Callable[[], None]:
    """Gives a function that stops the connection's query, from any thread."""
    connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
    seconds = min(seconds, _LONGEST_TIMEOUT_SECONDS)
    settings: dict[str, object] = {
        "time_zone": "'+00:00'",
        "sql_select_limit": 2**64 - 1,  # A lower default would drop rows without a word.
        "lock_wait_timeout": math.ceil(seconds),
    }
    if getattr(connection.dialect, "is_mariadb", False):
        settings["max_statement_time"] = f"{seconds + 0.001:.3f}"
    else:
        settings["max_execution_time"] = int(1000 * seconds) + 1
    for name, value in settings.items():
        connection.exec_driver_sql(f"SET SESSION {name} = {value}")
    session = connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one()
    server = connection.exec_driver_sql(_SERVER).one()

    def stop() -> None:
        with connection.engine.connect() as other:
            # A balancer may lead to another server, where the number is someone else's.
            if other.exec_driver_sql(_SERVER).one() == server:
                other.exec_driver_sql(f"KILL CONNECTION {session:d}")

    return stop


def columns_of(connection: sa.Connection, table: sa.TableClause) -> list[Column]:
    """Unlike SQLAlchemy's reflection, this serves a user who may read only some columns."""
    quoted = connection.dialect.identifier_preparer.format_table(table)
    return [_column_of(row[0], row[1]) for row in connection.exec_driver_sql(f"SHOW COLUMNS FROM {quoted}")]


def _column_of(name: str, declared: str) -> Column:
    column: sa.ColumnElement[Any] = sa.column(name)
    as_number = column + sa.literal_column("0")
    kind = declared.replace("(", " ").split()[0]
    if declared.startswith(("tinyint(1)", "bit(1)")):  # The first is what BOOLEAN stands for.
        return LooseColumn(name, as_number, TEXT, declared=sa.Boolean())
    if kind in _INTEGERS:
        return Column(name, column, pa.int64())
    if kind in ("bigint", "bit", "decimal"):
        return LooseColumn(name, as_number, TEXT)
    if kind == "double":
        return Column(name, column, pa.float64())
    if kind == "float":
        return _FloatColumn(name, column + sa.literal_column("0e0"), pa.float64())
    if kind in _TIMES:
        return _TimeColumn(name, column, _TIMES[kind])
    if kind == "enum":
        return _NumberedEnumColumn(name, sa.func.concat(as_number, " ", column), TEXT)
    return LooseColumn(name, column, TEXT, declared=sa.String())


class _FloatColumn(Column):
    """The server prints six digits of a FLOAT, so it is fetched as a double. 0.3 must still be 0.3."""

    def batch(self, values: Sequence[Any]) -> pa.Array:
        return pa.array(values, pa.float32()).cast(pa.string()).cast(self.kind)


class _TimeColumn(Column):
    """The driver gives text for a date that does not exist, such as 0000-00-00."""

    def batch(self, values: Sequence[Any]) -> pa.Array:
        return super().batch([None if isinstance(value, str) else value for value in values])


class _NumberedEnumColumn(EnumColumn):
    """Each label comes after its place, since the catalogue garbles some. Place 0 marks a refused value."""

    def batch(self, values: Sequence[Any]) -> pa.Array:
        labels = {}
        for value in set(values) - {None}:
            place, _, label = (value.decode() if isinstance(value, bytes) else value).partition(" ")
            if int(place):
                labels[value], self.places[label] = label, int(place)
        return super().batch([labels.get(value) for value in values])
