"""`python -m benchmarks.everything` prints a table for each size, the slowest job first."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import click
import pandas as pd

import bootfit
from benchmarks.everything.jobs import PLAIN, Fields, jobs
from benchmarks.everything.table import simulate
from benchmarks.report import seconds
from benchmarks.running import run_job, service
from bootfit.errors import BootfitError

Run = Callable[[Fields], object]

SIZES, _QUICK_SECONDS = (200, 20_000, 1_000_000), 0.5


@contextmanager
def in_python(frame: pd.DataFrame, _path: Path) -> Iterator[Run]:
    yield lambda fields: bootfit.fit(frame, progress=False, **fields)


@contextmanager
def on_command_line(_frame: pd.DataFrame, path: Path) -> Iterator[Run]:
    def run(fields: Fields) -> None:
        words = [
            ("" if name == "formula" else f"--{name}=".replace("_", "-"))
            + (value if isinstance(value, str) else json.dumps(value))
            for name, value in fields.items()
        ]
        subprocess.check_output([sys.executable, "-m", "bootfit", "fit", str(path), *words])

    yield run


@contextmanager
def over_http(_frame: pd.DataFrame, path: Path) -> Iterator[Run]:
    """On a dataset that is already stored."""
    with service() as (_, client), path.open("rb") as file:
        stored = client.post("/v1/datasets", files={"file": file}).raise_for_status().json()
        yield lambda fields: run_job(client, dataset=stored["id"], **fields)


WAYS = {"python": in_python, "command": on_command_line, "http": over_http}


@click.command()
@click.option("--only", default="", help="A pattern for the jobs' names.")
@click.option("--rows", "sizes", multiple=True, default=SIZES)
@click.option("--way", "ways", multiple=True, default=tuple(WAYS), type=click.Choice(list(WAYS)))
@click.option("--replicates", default=1000)
def main(only: str, sizes: tuple[int, ...], ways: tuple[str, ...], replicates: int) -> None:
    chosen = {
        name: fields | ({} if "replicate_weights" in fields else {"replicates": replicates, "seed": 1})
        for name, fields in jobs().items()
        if name == PLAIN or re.search(only, name)
    }
    for rows in sizes:
        with ExitStack() as stack:
            frame, path = (
                simulate(rows),
                Path(stack.enter_context(tempfile.TemporaryDirectory()), "table.csv"),
            )
            frame.to_csv(path, index=False)
            runs = [stack.enter_context(WAYS[way](frame, path)) for way in ways]
            _print(rows, ways, dict(_times(chosen, runs)))


def _times(chosen: dict[str, Fields], runs: list[Run]) -> Iterator[tuple[str, list[float]]]:
    small = simulate(min(SIZES))
    for name, fields in chosen.items():
        try:
            bootfit.fit(small, progress=False, **fields)  # so that no time includes the compiler's
            yield name, [_time(partial(run, fields), 2 * (name == PLAIN)) for run in runs]
        except BootfitError as error:
            click.echo(f"{name} is refused: {error}")


def _time(run: Callable[[], object], more: int) -> float:
    first = seconds(run, repeats=1)
    more = more or 2 * (first < _QUICK_SECONDS)
    return min(first, seconds(run, repeats=more)) if more else first


def _print(rows: int, ways: tuple[str, ...], times: dict[str, list[float]]) -> None:
    click.echo(f"\n| {rows:,} rows | {' | '.join(ways)} |\n|---|{'---:|' * len(ways)}")
    for name in sorted(times, key=times.__getitem__, reverse=True):
        cells = (
            f"{own / plain:.1f} ({own:.3g} s)" for own, plain in zip(times[name], times[PLAIN], strict=True)
        )
        click.echo(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
