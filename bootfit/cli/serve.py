"""`bootfit serve` and `bootfit worker`. The servers are imported late, so that other commands start fast."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import click

from bootfit.cli.commands import Command

if TYPE_CHECKING:
    from bootfit.service.operations import Service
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
    from bootfit.service.http import access, server
    from bootfit.service.operations import Service
    from bootfit.service.schedules import scheduler
    from bootfit.store.keys import Keys
    from bootfit.workers.broker import Bell
    from bootfit.workers.supervisor import Supervisor

    with _started() as (settings, database), ExitStack() as stack:
        if not access.is_loopback(host) and not Keys(database).ever_made():
            raise click.ClickException(
                f"With no key, bootfit listens only on loopback, not {host}. {access.MAKE_A_KEY}"
            )
        listener = stack.enter_context(server.listen(host, port))
        bell = (
            Bell(settings.broker_url)
            if settings.broker_url
            else stack.enter_context(Supervisor(settings, database))
        )
        service = Service(database, settings, bell.ring)
        stack.enter_context(scheduler.running(service))
        announcement = (service, server.address(listener), example)
        threading.Thread(target=_announce, args=announcement, daemon=True).start()
        server.run(service, listener)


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


def _announce(service: "Service", address: str, example: bool) -> None:
    try:
        if example:
            _show_example(service, address)
    finally:
        click.echo(f"Serving at {address} (open it in a browser; the API's page is /docs). Ctrl-C stops it.")


def _show_example(service: "Service", address: str) -> None:
    from bootfit.resources import UNFINISHED
    from bootfit.terminal import print_result

    job = service.job(service.submit_example())
    if job.status in UNFINISHED:
        click.echo(f"Running the example: {job.spec.title}")
    while job.status in UNFINISHED:
        job = service.job(job.id, wait=60)
    if job.result:
        print_result(job.result, job.spec)
    click.echo(
        f"The example job ({job.status}) is at {address}/jobs/{job.id}, and as JSON at /v1/jobs/{job.id}"
    )
