"""Connections and transactions, alike on SQLite and Postgres."""

import math
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from bootfit.errors import BootfitError
from bootfit.settings import Settings

UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
"""What a database raises when it is down, full or too busy, or has ended an idle transaction."""

CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400)",
    "postgresql": "date_part('epoch', clock_timestamp())",
}

_OLDEST_SQLITE = (3, 35)  # For RETURNING.
_POSTGRES_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?://")
_POSTGRES_DISK_FULL = "53100"
_WORKER = "bootfit worker"
_EVICT = sa.text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user AND application_name = :name"
    " AND state = 'active' AND wait_event = 'ClientRead' AND backend_xid IS NOT NULL"
    " AND query_start < now() - make_interval(secs => :seconds)"
)


class Database:
    """`now` is the database's clock, which leases use so that the workers' clocks need not agree."""

    def __init__(self, settings: Settings, *, for_worker: bool = False) -> None:
        self.is_sqlite = not _POSTGRES_URL.match(settings.database_url or "")
        if self.is_sqlite:
            self.engine = self._reader = _sqlite_engine(_sqlite_url(settings), for_worker)
        else:
            # One read needs no transaction, which would cost two more round trips.
            self._reader = _postgres_engine(settings.database_url or "")
            self.engine = _with_transactions(self._reader, settings.lease_seconds, for_worker)
        self.now = clock(self.engine.dialect)
        self._sqlite_writer = threading.Lock()

    def read(self, query: sa.Executable, **parameters: object) -> Sequence[Any]:
        """Every request begins with one, so this is where connections that a restart broke are dropped.

        That spares each query the round trip of a ping.
        """
        try:
            return self._rows(query, parameters)
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
        return self._rows(query, parameters)

    def _rows(self, query: sa.Executable, parameters: dict[str, object]) -> Sequence[Any]:
        with self._reader.connect() as connection:
            return connection.execute(query, parameters).all()

    def change(self, statement: sa.Executable) -> Sequence[Any]:
        """One statement that writes and returns rows."""
        with self.write() as connection:
            return connection.execute(statement).all()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                yield connection
            return
        # SQLite's own wait for its lock is a sleep and a retry, so this process's threads queue here.
        with self._sqlite_writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def page(
        self, table: sa.Table, which: sa.ColumnElement[bool], cursor: int | None, limit: int
    ) -> tuple[Sequence[Any], str | None]:
        """The newest rows from `cursor` on, and the cursor of those after them."""
        query = table.select().where(which).order_by(table.c.serial.desc()).limit(limit + 1)
        rows = self.read(query if cursor is None else query.where(table.c.serial <= cursor))
        return rows[:limit], str(rows[limit].serial) if len(rows) > limit else None

    def evict_frozen_workers(self, seconds: float) -> None:
        """End the sessions of workers that froze halfway through sending a statement.

        Postgres counts such a session as active, so no timeout frees the job that it has locked.
        """
        if not self.is_sqlite:
            self.read(_EVICT.bindparams(name=_WORKER, seconds=seconds))


def clock(dialect: sa.Dialect) -> sa.ColumnElement[float]:
    return sa.literal_column(CLOCKS[dialect.name], sa.Double)


def upsert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def make_durable(connection: sa.Connection) -> None:
    """Have a worker's transaction wait for Postgres's disk, as all others do."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL synchronous_commit = on")


def is_disk_full(error: Exception) -> bool:
    cause = getattr(error, "orig", None)
    by_sqlite = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return by_sqlite or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL


@lru_cache(maxsize=1024)
def owned(table: sa.Table, workspace: int | None) -> sa.ColumnElement[bool]:
    """The rows that a workspace may see. A worker has none, and sees them all."""
    return sa.true() if workspace is None else table.c.workspace == workspace


def equals(column: sa.ColumnElement[str], text: str) -> sa.ColumnElement[bool]:
    """Compare with a user's text. Only printable text is stored, and Postgres cannot be sent a NUL."""
    return column == text if text.isprintable() else sa.false()


def _sqlite_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return sa.URL.create("sqlite", database=str(settings.home / "bootfit.sqlite"))
    if re.match(r"sqlite(\+\w+)?://", settings.database_url):
        url = sa.make_url(settings.database_url)
        if url.database not in (None, "", ":memory:"):
            return url
    raise BootfitError("BOOTFIT_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")


def _sqlite_engine(url: sa.URL, for_worker: bool) -> sa.Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed = ".".join(map(str, _OLDEST_SQLITE))
        cause = f"This Python has SQLite {sqlite3.sqlite_version}, and bootfit needs {needed} or later."
        raise BootfitError(cause, hint="Use a newer Python build, or set BOOTFIT_DATABASE_URL to a Postgres.")
    options = {"timeout": 120, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, pool_size=16, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
        # A power cut may undo a worker's last commits, which are then computed again; never a submission.
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if for_worker else 'FULL'}")

    return engine


def _postgres_engine(url: str) -> sa.Engine:
    """It sets nothing on a session, which a pooler such as PgBouncer shares with other clients."""
    defaults = {"connect_timeout": 5, "fallback_application_name": "bootfit"}
    engine = sa.create_engine(
        "postgresql+psycopg://",
        connect_args=defaults | _libpq_parameters(url) | {"client_encoding": "UTF8"},
        isolation_level="AUTOCOMMIT",
        pool_size=20,
        max_overflow=0,  # An overflow is closed after each use, and Postgres forks to open it again.
        pool_use_lifo=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect", insert=True)
    def prepare_only_without_a_pooler(connection: Any, _: object) -> None:
        # A pooler greets its client with a made-up process id, having no one backend to name.
        (backend,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        connection.rollback()
        if backend != connection.info.backend_pid:
            connection.prepare_threshold = None

    return engine


def _libpq_parameters(url: str) -> dict[str, Any]:
    import psycopg  # Slow to import, and of no use with SQLite.

    try:
        return psycopg.conninfo.conninfo_to_dict(_POSTGRES_URL.sub("postgresql://", url, count=1))
    except (psycopg.ProgrammingError, UnicodeError):
        # libpq's own message may quote the password.
        hint = "Check its parameters' names, and percent-encode any %, /, @ or space in a name or password."
        raise BootfitError("BOOTFIT_DATABASE_URL is not a URL that Postgres can read.", hint=hint) from None


def _with_transactions(autocommitting: sa.Engine, lease_seconds: float, for_worker: bool) -> sa.Engine:
    """The same pool, where a transaction begins and takes its settings in one round trip."""
    patience = lease_seconds if for_worker else max(lease_seconds, 60)
    statements = [
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        # A process that freezes inside a transaction would keep its job's row locked against all others.
        f"SET LOCAL idle_in_transaction_session_timeout = {math.ceil(1000 * patience)}",
    ]
    if for_worker:
        # A crash may undo a worker's last leases and chunks, which are then computed again.
        statements.append("SET LOCAL synchronous_commit = off")
        # `evict_frozen_workers` goes by this name, so a pooler's next client must not inherit it.
        statements.append(f"SET LOCAL application_name = '{_WORKER}'")
    engine = autocommitting.execution_options()

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        connection.exec_driver_sql("; ".join(statements))

    return engine
