"""`python -m benchmarks.coverage` runs the study, and writes each design's row in docs/coverage.md."""

import multiprocessing
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks.coverage.designs import DESIGNS
from benchmarks.coverage.trial import Trial, run_trial
from bootfit.settings import usable_cores

PAGE = Path(__file__).parents[2] / "docs" / "coverage.md"
HEADER = "| design | recommended | covers (width) | percentile | classical | test rejects | has a note |"
DATASETS, REPLICATES = 5000, 1999


@click.command()
@click.option("--only", default="", help="A pattern for the designs' names. The others keep their rows.")
@click.option("--datasets", default=DATASETS, help="With any other number, the page is left as it is.")
@click.option("--processes", default=usable_cores())
def main(only: str, datasets: int, processes: int) -> None:
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        for design, index in (
            (each, index) for index, each in enumerate(DESIGNS) if re.search(only, each.name)
        ):
            trials = list(pool.map(partial(run_trial, index, REPLICATES), range(datasets), chunksize=50))
            click.echo(row := _row(design.name, [each for each in trials if each]))
            if datasets == DATASETS:
                _write(row)


def _row(name: str, trials: list[Trial]) -> str:
    covered = np.round(100 * np.mean([each.covered for each in trials], axis=0), 1)
    widths = np.median([each.widths for each in trials], axis=0)
    cells = [f"{share:.1f} ({width:.3g})" for share, width in zip(covered, widths, strict=True)] + ["", ""]
    rejected = round(100 * np.mean([each.rejected for each in trials]), 1)
    test = "" if np.isnan(rejected) else _marked(f"{rejected:.1f}", 3 <= rejected <= 7)
    usual = Counter(each.recommended for each in trials).most_common(1)[0][0]
    noted = f"{100 * np.mean([each.cautioned for each in trials]):.0f}"
    default = _marked(cells[0], 93.5 <= covered[0] <= 97.5)
    return f"| {' | '.join([name, usual, default, *cells[1:3], test, noted])} |"


def _marked(cell: str, within_band: bool) -> str:
    return cell if within_band else f"**{cell}**"


def _write(row: str) -> None:
    before, _, rest = PAGE.read_text().partition(HEADER)
    table, _, after = rest.partition("\n\n")
    rows = {line.split(" | ")[0][2:]: line for line in [*table.splitlines()[2:], row]}
    lines = [
        HEADER,
        "|---|---|---:|---:|---:|---:|---:|",
        *(rows[each.name] for each in DESIGNS if each.name in rows),
    ]
    PAGE.write_text(before + "\n".join(lines) + "\n\n" + after)


if __name__ == "__main__":
    main()
