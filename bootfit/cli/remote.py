"""`bootfit jobs` and `datasets`: what a server holds."""

import functools
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bootfit.cli.commands import Group

if TYPE_CHECKING:
    from bootfit.client import Client
    from bootfit.contract.results import Answer, Note
    from bootfit.exports import Uncertainty
    from bootfit.presentation.display import Sheet

key_option = click.option(
    "--key",
    envvar="BOOTFIT_KEY",
    show_envvar=True,
    help="The server's API key. Your own `bootfit serve` needs none.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option(
    "--limit", default=20, show_default=True, type=click.IntRange(1), help="The most to list."
)
search_option = click.option(
    "--q", "--search", "-q", metavar="TEXT", help="Only those with this in their name or spec."
)
id_argument = click.argument("reference", metavar="ID")
_ids = click.argument("references", metavar="ID...", nargs=-1, required=True)


def _are_tables(
    _context: click.Context, _option: click.Parameter, paths: tuple[Path, ...]
) -> tuple[Path, ...]:
    for path in paths:
        from bootfit.exports import format_of

        format_of(path)
    return paths


table_option = click.option(
    "--table",
    "tables",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_are_tables,
    help="Write the results there: a paper's table in .md, .tex or .xlsx, or a row a quantity in .csv.",
)
uncertainty_option = click.option(
    "--table-uncertainty",
    type=click.Choice(["interval", "sd"]),
    help="What stands under each estimate in a paper's table.  [default: interval]",
)


def check_uncertainty(tables: Sequence[Path], uncertainty: str | None) -> None:
    if uncertainty and (not tables or any(path.suffix.lower() == ".csv" for path in tables)):
        raise click.UsageError("--table-uncertainty needs each --table to be .md, .tex or .xlsx.")


def on_server(command: Callable[..., None]) -> Callable[..., None]:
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
    """List, show, pull and remove a server's datasets."""


@jobs.command("list")
@on_server
@limit_option
@click.option("--status", help="queued, running, succeeded, failed or cancelled.")
@click.option("--dataset", help="Its id or name.")
@click.option("--schedule", help="Its id.")
@search_option
@json_option
def list_jobs(client: "Client", limit: int, as_json: bool, **filters: Any) -> None:
    """The newest first."""
    found = list(islice(client.jobs(**filters), limit))
    rows = [(each.id, each.status, local_time(each.created_at), each.spec.title) for each in found]
    print_found(found, as_json, word_sheet("Jobs", ("id", "status", "submitted", "formula"), rows))


@jobs.command("show")
@on_server
@id_argument
@json_option
@table_option
@uncertainty_option
@click.option(
    "--details", is_flag=True, help="Also print the other rows, every interval and the diagnostics."
)
def show_job(
    client: "Client",
    reference: str,
    as_json: bool,
    details: bool,
    tables: tuple[Path, ...],
    table_uncertainty: "Uncertainty | None",
) -> None:
    """Its result, its progress or its error."""
    from bootfit.presentation.display import plain
    from bootfit.presentation.terminal import print_result

    check_uncertainty(tables, table_uncertainty)
    if as_json and details:
        raise click.UsageError("Choose one of --json and --details.")
    for path in tables:
        client.wait(reference).save_table(path, uncertainty=table_uncertainty or "interval")
    job = client.job(reference)
    if as_json:
        click.echo(job.model_dump_json(indent=2))
    elif job.result:
        click.echo(plain(job.spec.title))
        print_result(job.result, job.spec, details=details)
    else:
        progress = f"{job.progress.done:,} of {job.progress.total:,} replicates were drawn."
        click.echo(plain(f"{job.spec.title}: {job.status}. {job.error.detail if job.error else progress}"))


@datasets.command("list")
@on_server
@limit_option
@search_option
@json_option
def list_datasets(client: "Client", limit: int, q: str | None, as_json: bool) -> None:
    """The newest first."""
    found = list(islice(client.datasets(q=q), limit))
    rows = [
        (
            each.id,
            each.name or each.filename,
            str(each.version),
            f"{each.rows:,}",
            local_time(each.created_at),
        )
        for each in found
    ]
    print_found(found, as_json, word_sheet("Datasets", ("id", "name", "version", "rows", "uploaded"), rows))


@datasets.command("show")
@on_server
@id_argument
@json_option
def show_dataset(client: "Client", reference: str, as_json: bool) -> None:
    """Its columns, as they were understood. A name means its newest version."""
    from bootfit.presentation.display import reading

    dataset = client.dataset(reference)
    title = f"{dataset.name or dataset.filename}, version {dataset.version}: {dataset.rows:,} rows"
    title += f". {reading(dataset)}" * bool(reading(dataset))
    rows = [(each.name, each.type, f"{each.missing:,}", each.problem or "") for each in dataset.columns]
    notes = list(dict.fromkeys(note for each in dataset.columns for note in each.notes))
    print_found(dataset, as_json, word_sheet(title, ("column", "type", "missing", "problem"), rows), notes)


@datasets.command("sources")
@on_server
def list_sources(client: "Client") -> None:
    """Print the names of the databases that may be pulled from."""
    for name in client.sources():
        click.echo(name)


@datasets.command("pull")
@on_server
@click.argument("source")
@click.argument("table")
@click.option("--name", help="The dataset's. The same name again makes its next version, if the rows differ.")
def pull_dataset(client: "Client", source: str, table: str, name: str | None) -> None:
    """Read a TABLE or view of a SOURCE, and print the dataset's id."""
    click.echo(client.pull(source, table, name).id)


def add_action(group: click.Group, name: str, method: str, summary: str) -> None:
    @group.command(name, help=summary)
    @on_server
    @_ids
    def act(client: "Client", references: tuple[str, ...]) -> None:
        for reference in references:
            getattr(client, method)(reference)


add_action(jobs, "cancel", "cancel", "Stop them.")
add_action(jobs, "remove", "delete_job", "Delete them and their replicates.")
add_action(datasets, "remove", "delete_dataset", "Delete them. Their jobs' results stay.")


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def word_sheet(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> "Sheet":
    from bootfit.presentation.display import Sheet

    return Sheet(title, headings, list(rows), range(len(headings)))


def print_found(
    found: "Answer | Sequence[Answer]", as_json: bool, sheet: "Sheet", notes: Sequence["Note"] = ()
) -> None:
    from pydantic_core import to_json

    from bootfit.presentation.terminal import print_sheets

    if as_json:
        click.echo(to_json(found, indent=2))
    else:
        print_sheets([sheet], notes)
