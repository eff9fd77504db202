"""Tables and progress in a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import IO, Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table

from bootfit.contract.results import Note, Result
from bootfit.contract.spec import Spec
from bootfit.presentation import display, sections
from bootfit.presentation.display import plain

Progress = Callable[[int, int], None]
"""Is told how many replicates are done, and of how many."""

_PIPED_WIDTH = 200
_GAP, _SHORT_WORDS, _FOLDED = 2, 14, 20
_PATIENT_SECONDS = 0.5


def print_sheets(
    sheets: Iterable[display.Sheet], notes: Sequence[Note] = (), file: IO[str] | None = None
) -> None:
    console = _console(file)
    for sheet in sheets:
        console.print(plain(sheet.title), style="bold")
        for part in _fitted(sheet, console.width):
            console.print(_table(part, console.width), "")
    _print_notes(console, notes)


def print_result(
    result: Result,
    spec: Spec,
    *,
    details: bool = False,
    way: str = "--details",
    file: IO[str] | None = None,
) -> None:
    """`way` is how the reader asks for the details."""
    console = _console(file)
    print_sheets(display.sheets(result, spec), file=file)
    lines = [*display.remarks(result, spec), display.headline(result, spec) + display.seed(spec)]
    if not details and (hidden := display.not_shown(result, spec)):
        lines.append(f"{hidden}: {way}.")
    _print_lines(console, lines)
    _print_notes(console, display.notes(result, spec))
    if details:
        console.print()
        print_sheets(display.details(result, spec), display.other_notes(result, spec), file)
    elif len(spec.intervals or ()) > 1:
        console.print()
        print_sheets(sections.of_intervals(result), file=file)


def _console(file: IO[str] | None) -> Console:
    console = Console(file=file, markup=False, emoji=False, highlight=False, force_jupyter=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def _print_notes(console: Console, notes: Sequence[Note]) -> None:
    _print_lines(console, (f"Note: {message}" for message in display.messages(notes)))


def _print_lines(console: Console, lines: Iterable[str]) -> None:
    for line in lines:
        console.print(plain(line), soft_wrap=not console.is_terminal)


def _table(sheet: display.Sheet, width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    has_room = sum(_least_widths(sheet)) <= width + _GAP
    for at, (heading, longest) in enumerate(zip(sheet.headings, _widths(sheet), strict=True)):
        # Only long words give way in a narrow terminal, and nothing is ever cut off.
        rigid = has_room and (at not in sheet.words or longest <= _SHORT_WORDS)
        justify: Literal["left", "right"] = "left" if at in sheet.words else "right"
        table.add_column(plain(heading), justify=justify, overflow="fold", no_wrap=rigid)
    for row in sheet.rows:
        table.add_row(*map(plain, row))
    return table


def _widths(sheet: display.Sheet) -> list[int]:
    columns = zip(sheet.headings, *sheet.rows, strict=True)
    return [_GAP + max(cell_len(plain(cell)) for cell in column) for column in columns]


def _least_widths(sheet: display.Sheet) -> list[int]:
    """Words can be folded, and numbers cannot."""
    return [min(width, _FOLDED) if at in sheet.words else width for at, width in enumerate(_widths(sheet))]


def _fitted(sheet: display.Sheet, width: int) -> Iterator[display.Sheet]:
    """In parts that fit the width, each of which starts with the rows' names."""
    if sum(_widths(sheet)) > width + _GAP and "percentile" in sheet.headings[3:4] and "p" in sheet.headings:
        sheet = _stacked(sheet)
    widths, parts = _least_widths(sheet), [[0]]
    for at in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[column] for column in [*parts[-1], at]) > width + _GAP:
            parts.append([0])
        parts[-1].append(at)
    for part in parts:
        headings, *rows = ([row[at] for at in part] for row in (sheet.headings, *sheet.rows))
        words = [place for place, at in enumerate(part) if at in sheet.words]
        yield display.Sheet(sheet.title, headings, rows, words)


def _stacked(sheet: display.Sheet) -> display.Sheet:
    """With each percentile interval under the recommended one, and not beside it."""
    rows = []
    for name, estimate, interval, percentile, *rest in sheet.rows:
        rows.append([name, estimate, interval, *rest])
        if percentile != interval:
            rows.append(["  percentile", "", percentile, *[""] * len(rest)])
    return replace(sheet, headings=[*sheet.headings[:3], *sheet.headings[4:]], rows=rows)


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
