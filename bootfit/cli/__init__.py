"""The `bootfit` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import io
import sys
from typing import Any

import click

from bootfit.cli.backup import backup
from bootfit.cli.fit import describe, fit
from bootfit.cli.hooks import hooks
from bootfit.cli.keys import keys
from bootfit.cli.prune import prune
from bootfit.cli.remote import datasets, jobs
from bootfit.cli.schedules import schedules
from bootfit.cli.serve import serve, worker
from bootfit.errors import BootfitError, FormulaError
from bootfit.version import __version__


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BootfitError as error:
            raise click.ClickException(_message(error)) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory for this job.") from None
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(str(error)) from None


def _message(error: BootfitError) -> str:
    from bootfit.presentation.display import plain

    if not isinstance(error, FormulaError):
        return plain(str(error))
    start = max(0, error.position - 60)
    before, after = plain(error.text[start : error.position]), plain(error.text[error.position :][:60])
    return f"{plain(str(error))}\n  {before}{after}\n  {' ' * len(before)}^"


@click.group(
    cls=_Commands,
    commands=[fit, describe, jobs, datasets, schedules, hooks, serve, worker, keys, backup, prune],
)
@click.version_option(__version__)
def main() -> None:
    """Bootstrap inference on regressions."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has σ.
