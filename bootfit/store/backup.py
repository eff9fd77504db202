"""A consistent copy of a SQLite file that is in use."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from bootfit.errors import BootfitError, ConflictError, NotFoundError
from bootfit.store.database import Database


def back_up(database: Database, target: Path) -> None:
    """`target` appears whole or not at all, and only its owner may read it."""
    if not database.is_sqlite:
        raise BootfitError("The database is Postgres.", hint="Back it up with `pg_dump --format custom`.")
    source = Path(str(database.engine.url.database))
    if not source.is_file():
        raise NotFoundError(
            f"There is no database at {source}.", hint="Set BOOTFIT_HOME as the service does."
        )
    if target.exists():
        raise ConflictError(f"{target} already exists.", hint="Name a new file.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            partial = Path(folder, target.name)
            partial.touch(0o600)
            _copy(source, partial)
            partial.rename(target)
    except (OSError, sqlite3.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise BootfitError(f"The backup cannot be written to {target}: {reason}.") from None


def _copy(source: Path, target: Path) -> None:
    """In one step, which reads one snapshot. With a write-ahead log that holds up no writer."""
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)
