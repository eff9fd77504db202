"""A connection to a source that only reads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

import sqlalchemy as sa

from bootfit.errors import BootfitError
from bootfit.sources import mysql, postgres

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}


@dataclass
class Session:
    connection: sa.Connection
    stop_query: Callable[[], None] | None = None
    is_stopped: bool = False

    def stop(self) -> None:
        """From any thread. If the server cannot be told, its own time limit ends the query."""
        self.is_stopped = True
        if self.stop_query:
            with suppress(Exception):
                self.stop_query()


def check_url(name: str, text: str) -> None:
    """Without connecting. The parser's own messages may quote the password."""
    about = f"In BOOTFIT_SOURCES, the url of {name!r}"
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or "") or (url.host and "@" in (url.database or "")):
        hint = "Give one such as postgresql://USER:PASSWORD@HOST/NAME, and percent-encode the password."
        raise BootfitError(f"{about} cannot be read.", hint=hint)
    if url.get_backend_name() == "sqlite" and (url.host or url.database in (None, "", ":memory:")):
        raise BootfitError(f"{about} names no file.", hint="Give one such as sqlite:////data/sales.db.")
    if url.get_backend_name() == "duckdb":
        hint = "Upload the table as Parquet, or give Python's bootfit.fit the relation itself."
        raise BootfitError(f"{about} is for DuckDB, which cannot be a source.", hint=hint)
    try:
        _with_driver(url).get_dialect().import_dbapi()
    except (sa.exc.NoSuchModuleError, ImportError, ValueError):
        cause = f"{about} needs a driver for {url.drivername}, and none is installed."
        raise BootfitError(cause, hint="Install SQLAlchemy's driver for that database.") from None


@contextmanager
def reading(text: str, seconds: float) -> Iterator[Session]:
    """One transaction, which is never committed."""
    url = _with_driver(sa.make_url(text))
    if url.get_backend_name() == "sqlite":
        url = _read_only_file(url)
    # A pooler such as PgBouncer would keep a prepared statement for its next client.
    options = {"client_encoding": "UTF8", "prepare_threshold": None}
    engine = sa.create_engine(
        url, poolclass=sa.NullPool, connect_args=options if url.get_driver_name() == "psycopg" else {}
    )
    with engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            yield Session(connection, postgres.begin(connection, seconds))
        elif connection.dialect.name in mysql.DIALECTS:
            yield Session(connection, mysql.begin(connection, seconds))
        else:
            if connection.dialect.name == "oracle":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            yield Session(connection)


def _with_driver(url: sa.URL) -> sa.URL:
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def _read_only_file(url: sa.URL) -> sa.URL:
    """SQLite takes a mode only in a URI. Without one it would create a file that is missing."""
    path = str(url.database)
    is_uri = "uri" in url.query and path.startswith("file:")
    as_uri = url if is_uri else url.set(database=f"file:{quote(path)}")
    return as_uri.update_query_dict({"uri": "true", "mode": "ro"})
