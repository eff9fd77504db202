"""A connection to a source that only reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import sqlalchemy as sa

from bootfit.errors import BootfitError

_HAVE_READ_ONLY_TRANSACTIONS = ("postgresql", "mysql", "mariadb", "oracle")
_LONGEST_TIMEOUT_MS = 2**31 - 1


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
    try:
        _with_driver(url).get_dialect().import_dbapi()
    except (sa.exc.NoSuchModuleError, ImportError, ValueError):
        cause = f"{about} needs a driver for {url.drivername}, and none is installed."
        raise BootfitError(cause, hint="Install SQLAlchemy's driver for that database.") from None


@contextmanager
def reading(text: str, seconds: float) -> Iterator[sa.Connection]:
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
        if connection.dialect.name in _HAVE_READ_ONLY_TRANSACTIONS:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
        if connection.dialect.name == "postgresql":
            _configure_postgres(connection, seconds)
        yield connection


def _with_driver(url: sa.URL) -> sa.URL:
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _read_only_file(url: sa.URL) -> sa.URL:
    """SQLite takes a mode only in a URI. Without one it would create a file that is missing."""
    path = str(url.database)
    is_uri = "uri" in url.query and path.startswith("file:")
    as_uri = url if is_uri else url.set(database=f"file:{quote(path)}")
    return as_uri.update_query_dict({"uri": "true", "mode": "ro"})


def _configure_postgres(connection: sa.Connection, seconds: float) -> None:
    # Postgres goes on with a query whose client has gone, so it gets the time limit too.
    timeout = min(int(1000 * seconds) + 1, _LONGEST_TIMEOUT_MS)
    settings = {
        "statement_timeout": timeout,
        "idle_in_transaction_session_timeout": timeout,
        "DateStyle": "ISO",  # psycopg reads zones and intervals in these styles only.
        "IntervalStyle": "postgres",
        "extra_float_digits": 3,
        "cursor_tuple_fraction": 1,  # Plan for all the rows, and not for the first tenth.
    }
    for name, value in settings.items():
        connection.exec_driver_sql(f"SET LOCAL {name} = {value}")
