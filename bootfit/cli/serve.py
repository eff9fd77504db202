"""`bootfit serve` and `bootfit worker`. The servers are imported late, so that other commands start fast."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from bootfit.cli.commands import Command
from bootfit.home import Home, is_loopback

if TYPE_CHECKING:
    from bootfit.settings import Settings
    from bootfit.store.database import Database


@click.command(cls=Command)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one."
)
@click.option("--example", is_flag=True, help="Run the example job, the first time, and print its table.")
def serve(host: str, port: int, example: bool) -> None:
    """Serve the API and the dashboard, and fire the schedules. With no broker set, run a worker too."""
    from bootfit.cli.welcome import welcome
    from bootfit.service.http import server
    from bootfit.service.operations import Service
    from bootfit.service.schedules import scheduler
    from bootfit.workers.broker import Bell
    from bootfit.workers.supervisor import Supervisor

    with _started() as (settings, database), ExitStack() as stack:
        local_key = _settle_access(settings, database, host)
        listener = stack.enter_context(server.listen(host, port))
        bell = (
            Bell(settings.broker_url)
            if settings.broker_url
            else stack.enter_context(Supervisor(settings, database))
        )
        service = Service(database, settings, bell.ring)
        stack.enter_context(scheduler.running(service))
        record = stack.enter_context(ExitStack())
        if local_key:
            record.enter_context(Home(settings.home).recording(*listener.getsockname()[:2]))
        arguments = (service, server.address(listener) + settings.path_prefix, local_key, example)
        threading.Thread(target=welcome, args=arguments, daemon=True).start()
        server.run(service, listener, before_closing=record.close)


@click.command(cls=Command)
@click.option(
    "--concurrency", type=click.IntRange(1), help="Threads that compute.  [default: the usable cores]"
)
def worker(concurrency: int | None) -> None:
    """Compute the jobs of a service that has a broker."""
    from bootfit.workers.supervisor import Supervisor

    with _started(**({"concurrency": concurrency} if concurrency else {})) as (settings, database):
        if settings.broker_url is None:
            raise click.ClickException(
                "Set BOOTFIT_BROKER_URL. With no broker, `bootfit serve` is its own worker."
            )
        with Supervisor(settings, database):
            click.echo(f"Working with a concurrency of {settings.concurrency}.")
            threading.Event().wait()


@contextmanager
def _started(**overrides: Any) -> Iterator[tuple["Settings", "Database"]]:
    """The settings and the migrated database, for a command that SIGTERM or Ctrl-C ends cleanly."""
    from bootfit.cli.opening import open_database, read_settings
    from bootfit.workers.logs import start_logging

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = read_settings(**overrides)
    start_logging(settings)
    with suppress(KeyboardInterrupt):
        yield settings, open_database(settings)


def _settle_access(settings: "Settings", database: "Database", host: str) -> str | None:
    """Gives the local key if this service uses it, and refuses to start one that lacks a key it needs."""
    from bootfit.service.http.access import MAKE_A_KEY
    from bootfit.store.keys import Keys

    keys = Keys(database)
    if keys.ever_made():
        return None
    if not is_loopback(host):
        raise click.ClickException(f"To listen on {host}, beyond loopback, bootfit needs a key. {MAKE_A_KEY}")
    if not settings.require_key:
        return None
    if settings.database_url:
        raise click.ClickException(f"With BOOTFIT_DATABASE_URL set, bootfit needs a key. {MAKE_A_KEY}")
    return keys.ensure_local(Home(settings.home))
