"""`bootfit schedules`: make, follow and change a server's schedules."""

from itertools import islice
from typing import TYPE_CHECKING

import click

from bootfit.cli.commands import Group
from bootfit.cli.fit import flags, parsed
from bootfit.cli.remote import (
    add_action,
    id_argument,
    json_option,
    limit_option,
    local_time,
    on_server,
    print_found,
    search_option,
    word_sheet,
)
from bootfit.contract.resources import Run, Schedule, ScheduleFields
from bootfit.contract.spec import Spec

if TYPE_CHECKING:
    from bootfit.client import Client


@click.group(cls=Group)
def schedules() -> None:
    """Make, list, show, edit, pause, run and remove a server's schedules."""


@schedules.command("create")
@on_server
@flags(ScheduleFields)
@flags(Spec)
def create(client: "Client", **given: tuple[str, ...]) -> None:
    """Print the new schedule's id. It needs --dataset, and --cron or --on-new-version true."""
    spec = parsed(Spec, given)
    click.echo(client.create_schedule(spec.pop("dataset", None), **spec, **parsed(ScheduleFields, given)).id)


@schedules.command("edit")
@on_server
@id_argument
@flags(ScheduleFields)
@flags(Spec)
def edit(client: "Client", reference: str, **given: tuple[str, ...]) -> None:
    """Change the fields that are given, and keep its history. An empty value clears one."""
    cleared = {name: None for name, texts in given.items() if texts == ("",)}
    given = {name: texts for name, texts in given.items() if texts and name not in cleared}
    if not (given or cleared):
        raise click.UsageError("Give a field to change, such as --cron.")
    spec = Spec.from_text({name: given[name] for name in given.keys() & Spec.model_fields.keys()})
    client.edit_schedule(reference, **spec, **parsed(ScheduleFields, given), **cleared)


@schedules.command("list")
@on_server
@limit_option
@search_option
@json_option
def list_schedules(client: "Client", limit: int, q: str | None, as_json: bool) -> None:
    """The newest first."""
    found = list(islice(client.schedules(q=q), limit))
    headings = ("id", "name", "when", "next", "formula", "last run", "decisions")
    print_found(found, as_json, word_sheet("Schedules", headings, map(_listed, found)))


def _listed(each: Schedule) -> tuple[str, ...]:
    from bootfit.presentation.display_runs import standing

    when, following = (
        each.cron or "each new version",
        "paused" if each.paused else local_time(each.next_run_at),
    )
    return (
        each.id,
        each.name or "",
        when,
        following,
        each.spec.title,
        each.last_status or "",
        standing(each.anytime or {}, local_time),
    )


@schedules.command("show")
@on_server
@id_argument
@limit_option
@json_option
def show(client: "Client", reference: str, limit: int, as_json: bool) -> None:
    """What is contradicted or decided, and its latest runs."""
    from bootfit.presentation.display import plain
    from bootfit.presentation.display_runs import contradictions, evidence
    from bootfit.presentation.terminal import print_sheets

    schedule = client.schedule(reference)
    runs = list(islice(client.runs(schedule), limit))
    if not as_json and schedule.anytime:
        if schedule.contradicted:
            click.echo(plain(f"Contradicted: {contradictions(schedule.anytime, local_time)}.") + "\n")
        print_sheets([evidence(schedule.anytime, local_time)])
    title = f"{schedule.name or schedule.id}: {schedule.spec.title} on {schedule.spec.dataset}"
    title += f", pulled from {schedule.pull.label}" if schedule.pull else ""
    print_found(schedule, as_json, word_sheet(title, ("due", "status", "job", "outcome"), map(_run, runs)))


def _run(run: Run) -> tuple[str, ...]:
    from bootfit.presentation.display_runs import news, outcome, standing

    line = f"{standing(news(run), local_time)} {outcome(run)}".strip()
    return local_time(run.scheduled_for), run.status, run.job or "", line


add_action(schedules, "pause", "pause", "Stop them from firing.")
add_action(schedules, "resume", "resume", "Let them fire again.")
add_action(schedules, "run", "run_now", "Run them now.")
add_action(schedules, "remove", "delete_schedule", "Delete them and their history. Their jobs stay.")
