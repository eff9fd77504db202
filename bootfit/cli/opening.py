"""The settings and the database, for the commands that work on them directly."""

from typing import Any

import click
from kombu.utils.url import parse_url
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
    try:
        parse_url(settings.broker_url or "")
    except KeyError:
        cause = "In BOOTFIT_BROKER_URL, ssl_cert_reqs must be required, optional or none."
        raise click.ClickException(cause) from None
    except ValueError:
        hint = "Percent-encode its password, or give that in BOOTFIT_BROKER_PASSWORD."
        raise click.ClickException(f"BOOTFIT_BROKER_URL cannot be read.\n{hint}") from None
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
