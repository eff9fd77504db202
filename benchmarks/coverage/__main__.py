"""`python -m benchmarks.coverage`: With 1,000 datasets or more it writes its rows in docs/coverage.md."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks import simulation
from benchmarks.coverage.design import Design
from benchmarks.coverage.designs import DESIGNS
from benchmarks.coverage.trial import Trial, run_trial
from bootfit.settings import usable_cores

PAGE = Path(__file__).parents[2] / "docs" / "coverage.md"
HEADER = (
    "| design | method | covers (width) | percentile | classical | test rejects | one-sided | has a note "
    "| datasets |"
)
DATASETS, FEWEST_WRITTEN, REPLICATES = 2000, 1000, 999


@click.command()
@click.option("--only", default="", help="A pattern for the designs' names.")
@click.option("--datasets", default=DATASETS)
@click.option("--processes", default=usable_cores())
def main(only: str, datasets: int, processes: int) -> None:
    with simulation.pool(processes) as pool:
        for index, design in enumerate(DESIGNS):
            if re.search(only, design.name):
                numbers = range(0 if np.isnan(design.truth) else datasets)
                trials = list(pool.map(partial(run_trial, index, REPLICATES), numbers, chunksize=25))
                cells = [design.name, *_cells(design, trials), *[""] * 7][:8]
                click.echo(row := f"| {' | '.join(cells)} | {len(trials):,} |")
                if datasets >= FEWEST_WRITTEN and trials:
                    _write(design.name, row)


def _write(name: str, row: str) -> None:
    before, _, rest = PAGE.read_text().partition(HEADER)
    table, _, after = rest.partition("\n\n")
    _, rule, *lines = table.split("\n")
    rows = {line.split(" | ")[0].removeprefix("| "): line for line in lines} | {name: row}
    ordered = [rows[each.name] for each in DESIGNS if each.name in rows]
    PAGE.write_text("\n".join([before + HEADER, rule, *ordered, "", after]))


def _cells(design: Design, tried: list[Trial | None]) -> list[str]:
    if not (trials := [each for each in tried if each]):
        return ["refused" if tried else "not run"]
    covered = np.round(100 * np.mean([each.covered for each in trials], axis=0), 1)
    widths = np.median([each.widths for each in trials], axis=0)
    intervals = [f"{share:.1f} ({width:.3g})" for share, width in zip(covered, widths, strict=True)]
    intervals[0] = _marked(intervals[0], covered[0], simulation.COVERS)
    rejected = np.round(100 * np.mean([each.rejected for each in trials], axis=0), 1)
    tests = [_marked(f"{share:.1f}", share, simulation.REJECTS) for share in rejected]
    return [
        Counter(each.recommended for each in trials).most_common(1)[0][0],
        *([""] * 3 if design.joint else [*intervals, "", ""][:3]),
        "".join(tests[:1]),
        ", ".join(tests[1:]),
        f"{100 * np.mean([each.cautioned for each in trials]):.0f}",
    ]


def _marked(cell: str, share: float, band: tuple[float, float]) -> str:
    return cell if band[0] <= share <= band[1] else f"**{cell}**"


if __name__ == "__main__":
    main()
