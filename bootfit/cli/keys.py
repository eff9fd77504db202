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
    """Print the local key, or make, list and revoke API keys."""


@keys.command()
def local() -> None:
    """Print the key that `bootfit serve` made for you. If its file is lost, make another."""
    from bootfit.cli.opening import open_database, read_settings
    from bootfit.home import Home
    from bootfit.store.keys import Keys

    settings = read_settings()
    if settings.database_url:
        raise click.ClickException(
            "With BOOTFIT_DATABASE_URL set, there is no local key. `bootfit keys create NAME` makes a key."
        )
    stored = Keys(open_database(settings))
    if not stored.all():
        raise click.ClickException(f"There is no local key in {settings.home} yet. `bootfit serve` makes it.")
    if not (key := stored.ensure_local(Home(settings.home))):
        raise click.ClickException(
            "This service has keys of your own making, and so no local key. `bootfit keys list` names them."
        )
    click.echo(key)


@keys.command()
@click.argument("name")
@click.option("--workspace", help="The workspace that it opens.  [default: one named after the key]")
@click.option("--read-only", is_flag=True, help="It may look, but not submit or delete.")
def create(name: str, workspace: str | None, read_only: bool) -> None:
    """Print a new key. It cannot be shown again. The first one takes the place of the local key."""
    stored = _keys()
    earlier = stored.all()
    known = list(dict.fromkeys(key.workspace_name for key in earlier if not key.is_local))
    if known and (workspace or name) not in known:
        others = did_you_mean(workspace or name, known) or f"The others are {', '.join(known):.200}."
        click.echo(f"This makes the new, empty workspace {workspace or name!r}. {others}", err=True)
        if workspace and sys.stdin.isatty():
            click.confirm("Go on?", abort=True, err=True)
    click.echo(stored.create(name, workspace, read_only=read_only))
    if any(key.is_local for key in earlier):
        click.echo(
            f"What is stored is now in the workspace {workspace or name!r}, and the local key no longer "
            "works. A hook or a source now needs that name in its `workspaces`.",
            err=True,
        )


@keys.command("list")
def list_keys() -> None:
    """List the keys' names and workspaces."""
    from bootfit.presentation.display import Sheet
    from bootfit.presentation.terminal import print_sheets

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
