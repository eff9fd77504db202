"""`bootfit keys`: run where the service's database can be reached."""

import sys
import time
from typing import TYPE_CHECKING

import click

from bootfit.cli.commands import Group
from bootfit.errors import did_you_mean

if TYPE_CHECKING:
    from bootfit.store.keys import Keys


@click.group(cls=Group)
def keys() -> None:
    """Make, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--workspace", help="The workspace that it opens.  [default: one named after the key]")
@click.option("--read-only", is_flag=True, help="It may look, but not submit or delete.")
def create(name: str, workspace: str | None, read_only: bool) -> None:
    """Print a new key. It cannot be shown again, and from the first key on, every call needs one."""
    stored = _keys()
    known = list(dict.fromkeys(key.workspace_name for key in stored.all()))
    if known and (workspace or name) not in known:
        others = did_you_mean(workspace or name, known) or f"The others are {', '.join(known):.200}."
        click.echo(f"This makes the new, empty workspace {workspace or name!r}. {others}", err=True)
        if workspace and sys.stdin.isatty():
            click.confirm("Go on?", abort=True, err=True)
    click.echo(stored.create(name, workspace, read_only=read_only))


@keys.command("list")
def list_keys() -> None:
    """List the keys' names and workspaces."""
    from bootfit.display import Sheet
    from bootfit.terminal import print_sheets

    def day(seconds: float | None) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(seconds)) if seconds else ""

    rows = [
        (
            key.name,
            key.workspace_name,
            "read-only" if key.read_only else "full",
            day(key.created_at),
            day(key.revoked_at),
        )
        for key in _keys().all()
    ]
    print_sheets([Sheet("Keys", ("name", "workspace", "access", "created", "revoked"), rows, range(5))])


@keys.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Stop a key at once. Its workspace stays, and the service stays closed."""
    _keys().revoke(name)


def _keys() -> "Keys":
    from bootfit.cli.opening import open_database, read_settings
    from bootfit.store.keys import Keys

    return Keys(open_database(read_settings()))
