"""A result in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from bootfit.results import Result


def print_result(result: Result) -> None:
    table = Table("term", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in ("estimate", "sd", "lower", "upper"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("interval")
    for term in result.terms:
        interval = term.intervals[term.recommended]
        numbers = (term.estimate, term.sd, interval.lower, interval.upper)
        table.add_row(
            term.term, *("-" if each is None else f"{each:.6g}" for each in numbers), term.recommended
        )
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    console.print(f"{result.rows.used:,} rows, {result.replicates:,} replicates.")
    for note in result.notes:
        console.print(f"Note: {note.message}")
