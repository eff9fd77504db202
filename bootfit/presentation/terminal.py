"""Tables and progress in a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table

from bootfit.contract.results import Note, Result
from bootfit.contract.spec import Spec
from bootfit.presentation import display
from bootfit.presentation.display import plain

Progress = Callable[[int, int], None]
"""Is told how many replicates are done, and of how many."""

_PIPED_WIDTH = 200
_PATIENT_SECONDS = 0.5


def print_sheets(
    sheets: Iterable[display.Sheet], notes: Sequence[Note] = (), file: IO[str] | None = None
) -> None:
    console = Console(file=file, markup=False, emoji=False, highlight=False, force_jupyter=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for sheet in (_stacked(each) if _width(each) > console.width else each for each in sheets):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for at, heading in enumerate(sheet.headings):
            longest = max(map(len, [heading, *(row[at] for row in sheet.rows)]))
            # Only long words give way in a narrow terminal, and nothing is ever cut off.
            rigid = (
                console.width >= 80 and len(sheet.headings) <= 6 and (at not in sheet.words or longest <= 12)
            )
            table.add_column(
                plain(heading),
                justify="left" if at in sheet.words else "right",
                overflow="fold",
                no_wrap=rigid,
            )
        for row in sheet.rows:
            table.add_row(*map(plain, row))
        console.print(plain(sheet.title), style="bold")
        console.print(table, "")
    for message in display.messages(notes):
        console.print(f"Note: {plain(message)}", soft_wrap=not console.is_terminal)


def _width(sheet: display.Sheet) -> int:
    return sum(2 + max(map(len, column)) for column in zip(sheet.headings, *sheet.rows, strict=True)) - 2


def _stacked(sheet: display.Sheet) -> display.Sheet:
    """With each percentile interval under the recommended one, and not beside it."""
    headings = list(sheet.headings)
    if "method" not in headings or "percentile" not in headings:
        return sheet
    at, rows = headings.index("percentile"), []
    for row in sheet.rows:
        rows.append([*row[:at], *row[at + 1 :]])
        if row[at - 1] != "percentile":
            rows.append([*[""] * (at - 2), row[at], "percentile", *[""] * (len(row) - at - 1)])
    return replace(sheet, headings=headings[:at] + headings[at + 1 :], rows=rows)


def print_result(result: Result, spec: Spec, *, details: bool = False, file: IO[str] | None = None) -> None:
    more = display.details(result, spec) if details or len(spec.intervals or ()) > 1 else ()
    print_sheets([*display.sheets(result, spec), *more], result.notes, file)
    print(plain(display.headline(result, spec)) + display.seed(spec), file=file)


def say_compiling() -> None:
    print(
        "Compiling for this CPU, which takes some seconds the first time for each kind of job.",
        file=sys.stderr,
    )


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Progress]:
    """On standard error, in a terminal or a notebook, once the work has proved to be long."""
    console, started = Console(stderr=True), time.monotonic()
    with ExitStack() as stack:
        updates: list[Progress] = []

        def update(done: int, total: int) -> None:
            if not updates and wanted and time.monotonic() - started > _PATIENT_SECONDS:
                updates.append(stack.enter_context(_notebook_line() if console.is_jupyter else _bar(console)))
            for each in updates:
                each(done, total)

        yield update


@contextmanager
def _bar(console: Console) -> Iterator[Progress]:
    from rich import progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "replicates",
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("")
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


@contextmanager
def _notebook_line() -> Iterator[Progress]:
    """rich's bar needs ipywidgets there, and a plain line needs nothing."""
    first: list[tuple[int, float]] = []

    def show(done: int, total: int) -> None:
        first[:] = first or [(done, time.monotonic())]
        before, started = first[0]
        seconds = (time.monotonic() - started) * (total - done) / (done - before) if done > before else None
        left = "" if seconds is None else f", {timedelta(seconds=round(seconds))} left"
        print(f"\r{done:,} of {total:,} replicates{left}", end="", flush=True)

    try:
        yield show
    finally:
        print(f"\r{'':60}\r", end="")
