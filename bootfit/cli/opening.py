"""The settings and the database, for the commands that work on them directly."""

from typing import Any

import click
from sqlalchemy.exc import DBAPIError

from bootfit.migrations import upgrade
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.keys import Keys
from bootfit.workers.logs import redact


def read_settings(**overrides: Any) -> Settings:
    settings = Settings.read(**overrides)
    if settings.broker_url and not settings.broker_url.startswith(("redis://", "rediss://")):
        raise click.ClickException("BOOTFIT_BROKER_URL must start with redis:// or rediss://.")
    return settings


def open_database(settings: Settings) -> Database:
    """Brought to the newest schema, and with the initial key if no key was ever made."""
    try:
        database = Database(settings)
        upgrade(database)
        if settings.initial_key:
            Keys(database).adopt("initial", settings.initial_key)
    except (DBAPIError, OSError, ValueError) as error:
        reason = redact(str(error.orig if isinstance(error, DBAPIError) else error), settings)
        hint = "Check BOOTFIT_DATABASE_URL, or BOOTFIT_HOME if that is not set."
        raise click.ClickException(f"The database cannot be opened: {reason}\n{hint}") from None
    return database
