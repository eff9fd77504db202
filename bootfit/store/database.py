"""Connections and transactions, alike on SQLite and Postgres."""

import math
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
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = (
            _sqlite_engine(url, for_worker) if self.is_sqlite else _postgres_engine(url, settings, for_worker)
        )
        self.now = sa.literal_column(CLOCKS[url.get_backend_name()], sa.Double)
        self._sqlite_writer = threading.Lock()
        # One statement needs no transaction, which on Postgres would cost two more round trips.
        alone = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._reader = self.engine if self.is_sqlite else alone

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
        with self.write() if self.is_sqlite else self._reader.connect() as connection:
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


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return sa.URL.create("sqlite", database=str(settings.home / "bootfit.sqlite"))
    scheme = settings.database_url.partition("://")[0].partition("+")[0]
    if scheme in ("postgres", "postgresql"):
        return sa.make_url(settings.database_url).set(drivername="postgresql+psycopg")
    if scheme == "sqlite" and (url := sa.make_url(settings.database_url)).database not in (
        None,
        "",
        ":memory:",
    ):
        return url
    raise BootfitError("BOOTFIT_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")


def _sqlite_engine(url: sa.URL, for_worker: bool) -> sa.Engine:
    options = {"timeout": 120, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, pool_size=16, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
        # A power cut may undo a worker's last commits, which are then computed again; never a submission.
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if for_worker else 'FULL'}")

    return engine


def _postgres_engine(url: sa.URL, settings: Settings, for_worker: bool) -> sa.Engine:
    engine = sa.create_engine(
        url,
        connect_args={"connect_timeout": 5, "application_name": _WORKER if for_worker else "bootfit"},
        pool_size=20,
        max_overflow=0,  # An overflow is closed after each use, and Postgres forks to open it again.
        pool_use_lifo=True,
        hide_parameters=True,
    )
    patience = settings.lease_seconds if for_worker else max(settings.lease_seconds, 60)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A process that freezes inside a transaction would keep its job's row locked against all others.
        connection.execute(f"SET idle_in_transaction_session_timeout = {math.ceil(1000 * patience)}")
        if for_worker:
            # A crash may undo a worker's last leases and chunks, which are then computed again.
            connection.execute("SET synchronous_commit = off")
        connection.commit()

    return engine
