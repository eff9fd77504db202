"""Finds a table by its name. A caller's text is only ever compared with the source's own names."""

from contextlib import suppress

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGInspector

from bootfit.errors import NotFoundError, did_you_mean
from bootfit.sources import mysql, postgres
from bootfit.sources.columns import TEXT, Column, LooseColumn

_SYSTEM_SCHEMAS = {"information_schema", "mysql", "performance_schema", "sys"}
"""SQLAlchemy already leaves out Postgres's pg_* and SQLite's sqlite_*."""


def find_table(inspector: sa.Inspector, name: str) -> sa.TableClause:
    """`name` is TABLE or SCHEMA.TABLE, spelt as the source stores it, with no quotes."""
    known: dict[str, tuple[str | None, str]] = {}
    schemas = [each for each in inspector.get_schema_names() if each.lower() not in _SYSTEM_SCHEMAS]
    for schema in schemas:
        if name.casefold().startswith(f"{schema}.".casefold()):
            known |= {f"{schema}.{table}": (schema, table) for table in _tables(inspector, schema)}
    if inspector.default_schema_name or inspector.dialect.name not in mysql.DIALECTS:
        known |= {table: (None, table) for table in _tables(inspector, None)}
    if name not in known:
        hint = f"{did_you_mean(name, known)} Outside the default schema, give SCHEMA.TABLE."
        raise NotFoundError(f"The source has no table or view {name!r:.80}.", hint=hint.strip())
    found_schema, table = known[name]
    return sa.table(table, schema=found_schema)


def find_columns(connection: sa.Connection, table: sa.TableClause) -> list[Column]:
    if connection.dialect.name in mysql.DIALECTS:
        return mysql.columns_of(connection, table)
    found = sa.inspect(connection).get_columns(table.name, table.schema)
    if connection.dialect.name == "postgresql":
        return [postgres.column_of(each["name"], each["type"]) for each in found]
    return [LooseColumn(each["name"], sa.column(each["name"]), TEXT, declared=each["type"]) for each in found]


def _tables(inspector: sa.Inspector, schema: str | None) -> list[str]:
    names = inspector.get_table_names(schema) + inspector.get_view_names(schema)
    with suppress(NotImplementedError):
        names += inspector.get_materialized_view_names(schema)
    if isinstance(inspector, PGInspector):
        names += inspector.get_foreign_table_names(schema)
    return names
