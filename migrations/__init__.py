"""Brings a database to the newest schema."""

import time

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from bootfit.errors import BootfitError, ConflictError
from bootfit.store.database import Database

ADVISORY_LOCK = int.from_bytes(b"bootfit")


def upgrade(database: Database) -> None:
    """Safe when several processes start at once: one migrates, in one transaction, and the rest wait."""
    config = Config()
    config.set_main_option("script_location", "bootfit:migrations")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.engine.connect() as connection:
        _refuse_newer(connection, known)
        if database.is_sqlite:
            _set_file_modes(connection)
        else:
            _refuse_other_encodings(connection)
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(ADVISORY_LOCK)))
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _refuse_newer(connection: sa.Connection, known: set[str]) -> None:
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in known:
        cause = f"The database has the schema {revision!r}, from a newer bootfit, and was left untouched."
        raise ConflictError(cause, hint="Upgrade bootfit.")


def _refuse_other_encodings(connection: sa.Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding != "UTF8":
        hint = "Make one with `createdb --encoding UTF8 --locale C --template template0 NAME`."
        raise BootfitError(f"The database's encoding is {encoding}, and bootfit needs UTF8.", hint=hint)


def _set_file_modes(connection: sa.Connection, tries: int = 100) -> None:
    """Give freed pages back to the disk, and let readers pass a writer. Both modes stay with the file."""
    try:
        connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
        connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
    except sa.exc.OperationalError:
        # When two processes change the journal's mode at once, SQLite refuses one instead of making it wait.
        if not tries:
            raise
        time.sleep(0.05)
        _set_file_modes(connection, tries - 1)
