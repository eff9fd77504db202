"""`bootfit hooks`: a server's hooks, and its schedules' calls to them."""

from itertools import islice
from typing import TYPE_CHECKING

import click

from bootfit.cli.commands import Group
from bootfit.cli.remote import (
    add_action,
    id_argument,
    json_option,
    limit_option,
    local_time,
    on_server,
    print_found,
    word_sheet,
)

if TYPE_CHECKING:
    from bootfit.client import Client


@click.group(cls=Group)
def hooks() -> None:
    """List a server's hooks, test a schedule's, and see what it was sent."""


@hooks.command("list")
@on_server
def list_hooks(client: "Client") -> None:
    """The names that --notify takes."""
    for name in client.hooks():
        click.echo(name)


@hooks.command("deliveries")
@on_server
@id_argument
@limit_option
@json_option
def deliveries(client: "Client", reference: str, limit: int, as_json: bool) -> None:
    """Those of the schedule ID, the newest first."""
    found = list(islice(client.deliveries(reference), limit))
    rows = [
        (
            local_time(each.created_at),
            each.event.type,
            each.state,
            str(each.attempts),
            each.last_answer or "",
            local_time(each.next_try_at),
        )
        for each in found
    ]
    headings = ("made", "type", "state", "attempts", "last answer", "next try")
    print_found(found, as_json, word_sheet("Deliveries", headings, rows))


add_action(hooks, "test", "send_test", "Send a test to each of these schedules' hooks.")
