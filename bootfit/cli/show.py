"""Tables in the terminal."""

import re
from collections.abc import Iterable

import click
from rich import box
from rich.console import Console
from rich.table import Table

from bootfit import display
from bootfit.results import Note, Result
from bootfit.spec import Spec

_PIPED_WIDTH = 200


def plain(text: str) -> str:
    """A control character in a user's name is shown, not obeyed."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def print_sheets(sheets: Iterable[display.Sheet], notes: Iterable[Note] = ()) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for sheet in sheets:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for at, heading in enumerate(sheet.headings):
            words = at in sheet.words
            table.add_column(
                plain(heading), justify="left" if words else "right", overflow="fold", no_wrap=not words
            )
        for row in sheet.rows:
            table.add_row(*map(plain, row))
        console.print(plain(sheet.title), style="bold")
        console.print(table, "")
    for note in notes:
        click.echo(f"Note: {plain(note.message)}")


def print_result(result: Result, spec: Spec, *, details: bool = False) -> None:
    more = display.details(result) if details or len(spec.intervals or ()) > 1 else ()
    print_sheets([*display.sheets(result, spec.level), *more], result.notes)
    click.echo(f"{display.headline(result)} Seed {spec.seed}.")
