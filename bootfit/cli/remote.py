"""`bootfit jobs`, `datasets` and `schedules`: what a server holds."""

import functools
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from bootfit.cli.commands import Group

if TYPE_CHECKING:
    from bootfit.client import Client
    from bootfit.display import Sheet
    from bootfit.results import Answer, Note

key_option = click.option("--key", envvar="BOOTFIT_KEY", show_envvar=True, help="The server's API key.")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_limit = click.option(
    "--limit", default=20, show_default=True, type=click.IntRange(1), help="The most to list."
)
_q = click.option("--q", "--search", "-q", metavar="TEXT", help="Only those with this in their name or spec.")
_id = click.argument("reference", metavar="ID")
_ids = click.argument("references", metavar="ID...", nargs=-1, required=True)


def _on_server(command: Callable[..., None]) -> Callable[..., None]:
    @click.option(
        "--server",
        envvar="BOOTFIT_SERVER",
        default="http://127.0.0.1:8000",
        show_default=True,
        show_envvar=True,
        metavar="URL",
    )
    @key_option
    @functools.wraps(command)
    def connected(server: str, key: str | None, **arguments: Any) -> None:
        from bootfit.client import Client

        with Client(server, key) as client:
            command(client, **arguments)

    return connected


@click.group(cls=Group)
def jobs() -> None:
    """List, show, cancel and remove a server's jobs."""


@click.group(cls=Group)
def datasets() -> None:
    """List, show and remove a server's datasets."""


@click.group(cls=Group)
def schedules() -> None:
    """List, show, pause, run and remove a server's schedules."""


@jobs.command("list")
@_on_server
@_limit
@click.option("--status", help="queued, running, succeeded, failed or cancelled.")
@click.option("--dataset", help="Its id or name.")
@click.option("--schedule", help="Its id.")
@_q
@_json
def list_jobs(client: "Client", limit: int, as_json: bool, **filters: Any) -> None:
    """The newest first."""
    found = list(islice(client.jobs(**filters), limit))
    rows = [(each.id, each.status, _time(each.created_at), each.spec.title) for each in found]
    _print(found, as_json, _sheet("Jobs", ("id", "status", "submitted", "formula"), rows))


@jobs.command("show")
@_on_server
@_id
@_json
def show_job(client: "Client", reference: str, as_json: bool) -> None:
    """Its result, its progress or its error."""
    from bootfit.display import plain
    from bootfit.terminal import print_result

    job = client.job(reference)
    if as_json:
        click.echo(job.model_dump_json(indent=2))
    elif job.result:
        click.echo(plain(job.spec.title))
        print_result(job.result, job.spec)
    else:
        progress = f"{job.progress.done:,} of {job.progress.total:,} replicates were drawn."
        click.echo(plain(f"{job.spec.title}: {job.status}. {job.error.detail if job.error else progress}"))


@datasets.command("list")
@_on_server
@_limit
@_q
@_json
def list_datasets(client: "Client", limit: int, q: str | None, as_json: bool) -> None:
    """The newest first."""
    found = list(islice(client.datasets(q=q), limit))
    rows = [
        (each.id, each.name or each.filename, str(each.version), f"{each.rows:,}", _time(each.created_at))
        for each in found
    ]
    _print(found, as_json, _sheet("Datasets", ("id", "name", "version", "rows", "uploaded"), rows))


@datasets.command("show")
@_on_server
@_id
@_json
def show_dataset(client: "Client", reference: str, as_json: bool) -> None:
    """Its columns, as they were understood. A name means its newest version."""
    from bootfit.display import reading

    dataset = client.dataset(reference)
    title = f"{dataset.name or dataset.filename}, version {dataset.version}: {dataset.rows:,} rows"
    title += f". {reading(dataset)}" * bool(reading(dataset))
    rows = [(each.name, each.type, f"{each.missing:,}", each.problem or "") for each in dataset.columns]
    notes = list(dict.fromkeys(note for each in dataset.columns for note in each.notes))
    _print(dataset, as_json, _sheet(title, ("column", "type", "missing", "problem"), rows), notes)


@schedules.command("list")
@_on_server
@_limit
@_q
@_json
def list_schedules(client: "Client", limit: int, q: str | None, as_json: bool) -> None:
    """The newest first."""
    found = list(islice(client.schedules(q=q), limit))
    rows = [
        (
            each.id,
            each.name or "",
            each.cron or "each new version",
            "paused" if each.paused else _time(each.next_run_at),
            each.spec.title,
        )
        for each in found
    ]
    _print(found, as_json, _sheet("Schedules", ("id", "name", "when", "next", "formula"), rows))


@schedules.command("show")
@_on_server
@_id
@_limit
@_json
def show_schedule(client: "Client", reference: str, limit: int, as_json: bool) -> None:
    """Its latest runs, and what each changed."""
    from bootfit.display import outcome

    schedule = client.schedule(reference)
    rows = [
        (_time(run.scheduled_for), run.status, run.job or "", outcome(run))
        for run in islice(client.runs(schedule), limit)
    ]
    title = f"{schedule.name or schedule.id}: {schedule.spec.title} on {schedule.spec.dataset}"
    _print(schedule, as_json, _sheet(title, ("due", "status", "job", "outcome"), rows))


def _action(group: click.Group, name: str, method: str, summary: str) -> None:
    @group.command(name, help=summary)
    @_on_server
    @_ids
    def act(client: "Client", references: tuple[str, ...]) -> None:
        for reference in references:
            getattr(client, method)(reference)


_action(jobs, "cancel", "cancel", "Stop them.")
_action(jobs, "remove", "delete_job", "Delete them and their replicates.")
_action(datasets, "remove", "delete_dataset", "Delete them. Their jobs' results stay.")
_action(schedules, "pause", "pause", "Stop them from firing.")
_action(schedules, "resume", "resume", "Let them fire again.")
_action(schedules, "run", "run_now", "Run them now.")
_action(schedules, "remove", "delete_schedule", "Delete them and their history. Their jobs stay.")


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def _sheet(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> "Sheet":
    from bootfit.display import Sheet

    return Sheet(title, headings, list(rows), range(len(headings)))


def _print(
    found: "Answer | Sequence[Answer]", as_json: bool, sheet: "Sheet", notes: Sequence["Note"] = ()
) -> None:
    from pydantic_core import to_json

    from bootfit.terminal import print_sheets

    if as_json:
        click.echo(to_json(found, indent=2))
    else:
        print_sheets([sheet], notes)
