"""The `bootfit` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

from typing import Any

import click

from bootfit import __version__
from bootfit.cli.backup import backup
from bootfit.cli.fit import describe, fit
from bootfit.cli.keys import keys
from bootfit.cli.prune import prune
from bootfit.cli.serve import serve, worker
from bootfit.errors import BootfitError, FormulaError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except FormulaError as error:
            raise click.ClickException(f"{error}\n  {error.text}\n  {' ' * error.position}^") from None
        except BootfitError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, commands=[fit, describe, serve, worker, keys, backup, prune])
@click.version_option(__version__)
def main() -> None:
    """Bootstrap inference on regressions."""
