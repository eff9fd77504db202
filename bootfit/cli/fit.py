"""`bootfit fit` and `bootfit describe`: one table from the terminal."""

import atexit
import gc
import json
import pkgutil
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bootfit.cli.commands import Command
from bootfit.cli.remote import check_uncertainty, key_option, table_option, uncertainty_option
from bootfit.contract.request import Request, given_twice
from bootfit.contract.spec import ReadOptions, Spec

if TYPE_CHECKING:
    from bootfit.analysis import Analysis
    from bootfit.contract.results import Result
    from bootfit.exports import Uncertainty


def flags(model: type[Request], *, without: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """A flag for each of the model's fields. The model parses their text, as it does a form's."""

    def decorate(command: Any) -> Any:
        for name, field in reversed(model.model_fields.items()):
            if name not in without:
                choices = f" One of: {', '.join(words)}." if len(words := model.choices(name)) > 1 else ""
                default = "" if field.default is None else f"  [default: {field.default}]"
                option = click.option(
                    f"--{name.replace('_', '-')}",
                    multiple=True,
                    help=f"{field.description}{choices}{default}",
                )
                command = option(command)
        return command

    return decorate


def parsed(model: type[Request], given: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    texts = {name: given[name] for name in model.model_fields if given.get(name)}
    return model.parse_text(texts).model_dump(exclude_unset=True)


@click.command(cls=Command)
@click.argument("arguments", nargs=-1, metavar="FILE [FORMULA]")
@flags(Spec, without=("formula",))
@flags(ReadOptions)
@click.option(
    "--function",
    "functions",
    multiple=True,
    metavar="NAME=FILE:FUNCTION",
    help="A function of your own, in a .py file or a module.",
)
@click.option("--server", metavar="URL", help="Run it there, and not in this process.")
@key_option
@click.option("--notify", multiple=True, metavar="HOOK", help="With --server: the hook to call when it ends.")
@click.option(
    "--details", is_flag=True, help="Also print the other rows, every interval and the diagnostics."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--csv", "as_csv", is_flag=True, help="Print the estimates as CSV, and the notes on standard error."
)
@click.option(
    "--report", type=click.Path(dir_okay=False, path_type=Path), help="Also write an HTML report there."
)
@table_option
@uncertainty_option
def fit(
    arguments: tuple[str, ...],
    functions: tuple[str, ...],
    server: str | None,
    key: str | None,
    notify: tuple[str, ...],
    details: bool,
    as_json: bool,
    as_csv: bool,
    report: Path | None,
    tables: tuple[Path, ...],
    table_uncertainty: "Uncertainty | None",
    **given: tuple[str, ...],
) -> None:
    """Bootstrap the regression FORMULA on the table in FILE. With --server and --dataset, leave FILE out.

    A list takes commas, as in --intervals bca,basic, or its flag again.
    --derived, --columns, --models and --calibrate take NAME=TEXT, as often as needed.
    Those, --effects, --tests, --predict, --propensity and --replicate-weights take JSON.
    With --models, or statistics in --derived, leave FORMULA out.
    """
    from bootfit.presentation.terminal import print_result

    file, *formula = ("", *arguments) if given["dataset"] else arguments or ("",)
    lacks_formula = not (formula or given["models"] or given["derived"] or functions)
    if lacks_formula or len(formula) > 1 or not (server if given["dataset"] else file):
        raise click.UsageError(
            "Give a FILE and a quoted FORMULA; or --server, --dataset and a FORMULA. "
            "--models, or statistics in --derived, can take the FORMULA's place."
        )
    if as_json + as_csv + details > 1:
        raise click.UsageError("Choose one of --json, --csv and --details.")
    for what, path in [("report", report), *(("table", each) for each in tables)]:
        if path and (not path.parent.is_dir() or path.resolve() == Path(file).resolve()):
            raise click.UsageError(f"The {what} cannot be written to {path}.")
    check_uncertainty(tables, table_uncertainty)
    if notify and not server:
        raise click.UsageError("Hooks are a server's, so --notify needs --server.")
    if len(notify) > 1:
        raise given_twice("notify")
    if functions and server:
        raise click.UsageError(
            "A server runs only the functions that it names. Call one in --derived, as JSON."
        )
    own = _load_functions(functions)
    calls = (json.dumps({name: {"function": name} for name in own}),) if own else ()
    fields = parsed(Spec, given | {"formula": tuple(formula), "derived": (*calls, *given["derived"])})
    fields |= parsed(ReadOptions, given) | ({"derived": fields["derived"] | own} if own else {})
    analysis = _analyse(file, server, key, fields | ({"notify": notify[0]} if notify else {}))
    if as_json:
        click.echo(analysis.result.model_dump_json(indent=2))
    elif as_csv:
        _print_csv(analysis.result, analysis.spec)
    else:
        print_result(analysis.result, analysis.spec, details=details)
    if report:
        analysis.report(report)
    for path in tables:
        analysis.save_table(path, uncertainty=table_uncertainty or "interval")


def _load_functions(flags: tuple[str, ...]) -> dict[str, Callable[..., Any]]:
    functions = {}
    for flag in flags:
        name, _, target = flag.partition("=")
        source, _, function = target.rpartition(":")
        if not (name and source and function) or name in functions:
            raise click.UsageError("Give each function once, as in --function gap=metrics.py:gap.")
        sys.path.insert(0, str(Path(source).resolve().parent))
        try:
            found = (
                runpy.run_path(source)[function] if source.endswith(".py") else pkgutil.resolve_name(target)
            )
        except (OSError, ImportError, AttributeError, KeyError, ValueError) as error:
            raise click.UsageError(f"{target} cannot be loaded: {error!r}.") from None
        if not callable(found):
            raise click.UsageError(f"{target} is not a function.")
        functions[name] = found
    return functions


def _analyse(file: str, server: str | None, key: str | None, fields: dict[str, Any]) -> "Analysis":
    if server is None:
        # A third of a short run would go to searching the libraries for garbage, as they load and at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        from bootfit import local

        return local.fit(file, **fields)
    from bootfit.client import Client

    with Client(server, key) as client:
        return client.fit(client.dataset(fields.pop("dataset")) if "dataset" in fields else file, **fields)


def _print_csv(result: "Result", spec: Spec) -> None:
    from bootfit.exports import tidy
    from bootfit.presentation.display import absorbed, absorbed_as, messages, plain

    every, sections = (
        list(tidy.rows(result, spec)),
        ("adoption", "terms", "components", "derived", "predictions", "effects"),
    )
    rows = (row for section in sections for row in every if row["section"] == section)
    if result.shown:
        named = {(row["section"], row["term"]): row for row in reversed(every)}
        rows = (named[pick.section, pick.term] for pick in result.shown)
    click.echo(tidy.as_csv(rows, tidy.COLUMNS[1:9]), nl=False)
    if result.absorbed:
        click.echo(f"{absorbed_as(result)}: {plain(absorbed(result))}.", err=True)
    for message in messages(result.notes):
        click.echo(f"Note: {plain(message)}", err=True)


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@flags(ReadOptions)
@click.option("--json", "as_json", is_flag=True, help="Print it all as JSON.")
def describe(file: Path, as_json: bool, **given: tuple[str, ...]) -> None:
    """Summarise each column of the table in FILE."""
    from bootfit import tables
    from bootfit.presentation import display
    from bootfit.presentation.terminal import print_sheets
    from bootfit.settings import Limits
    from bootfit.stats.summary import description

    with tables.open_file(file, ReadOptions.parse(parsed(ReadOptions, given)), Limits.read()) as rows:
        found = description.describe(rows)
    if as_json:
        click.echo(found.model_dump_json(indent=2))
    else:
        print_sheets(display.described(found), found.notes)
