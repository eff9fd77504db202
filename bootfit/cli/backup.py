"""`bootfit backup`"""

from pathlib import Path

import click

from bootfit.cli.commands import Command


@click.command(cls=Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Copy the SQLite database to a new FILE, safely while the service runs."""
    from bootfit.cli.opening import read_settings
    from bootfit.store.backup import back_up
    from bootfit.store.database import Database

    back_up(Database(read_settings()), file)
    click.echo(f"Wrote {file}. To restore it, copy it to bootfit.sqlite in an empty BOOTFIT_HOME.")
