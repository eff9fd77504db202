"""`bootfit fit`: one job from the terminal."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bootfit.spec import ReadOptions, Request, Spec


def _flags(model: type[Request], *, without: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """A flag for each of the model's fields. The model parses their text, as it does a form's."""

    def decorate(command: Any) -> Any:
        for name, field in reversed(model.model_fields.items()):
            if name not in without:
                default = "" if field.default is None else f"  [default: {field.default}]"
                command = click.option(f"--{name.replace('_', '-')}", help=f"{field.description}{default}")(
                    command
                )
        return command

    return decorate


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("formula")
@_flags(Spec, without=("dataset", "formula"))
@_flags(ReadOptions)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--details", is_flag=True, help="Also print every interval, collinearity and influence.")
def fit(file: Path, as_json: bool, details: bool, **flags: str | None) -> None:
    """Bootstrap the regression FORMULA on the table in FILE."""
    from bootfit import local, tables
    from bootfit.cli.show import print_result
    from bootfit.settings import Settings

    given = {name: text for name, text in flags.items() if text is not None}
    options = ReadOptions.parse_text(
        {name: given.pop(name) for name in ReadOptions.model_fields if name in given}
    )
    spec, settings = Spec.parse_text(given), Settings()
    finished = local.run_job(spec, tables.read(file, options, settings), settings)
    if as_json:
        click.echo(finished.summary.result.model_dump_json(indent=2))
    else:
        print_result(finished.summary.result, finished.spec, details=details)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@_flags(ReadOptions)
@click.option("--json", "as_json", is_flag=True, help="Print it all as JSON.")
def describe(file: Path, as_json: bool, **flags: str | None) -> None:
    """Summarise each column of the table in FILE."""
    from bootfit import display, tables
    from bootfit.cli.show import print_sheets
    from bootfit.settings import Limits
    from bootfit.stats import description

    options = ReadOptions.parse_text({name: text for name, text in flags.items() if text is not None})
    table = tables.read(file, options, Limits())
    found = description.describe(table.profile, table.only)
    if as_json:
        click.echo(found.model_dump_json(indent=2))
    else:
        print_sheets(display.described(found), found.notes)
