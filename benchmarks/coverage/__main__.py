"""`python -m benchmarks.coverage`: From 200 datasets it writes its rows in docs/coverage-chosen.md."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import click
import numpy as np

from benchmarks import simulation
from benchmarks.coverage.design import Design
from benchmarks.coverage.designs import DESIGNS
from benchmarks.coverage.reading import relative_sd, relative_width
from benchmarks.coverage.trial import Trial, run_trial
from bootfit.settings import usable_cores

PAGE = Path(__file__).parents[2] / "docs" / "coverage-chosen.md"
HEADER = (
    "| design | method | covers (width) | percentile | classical | SD | test rejects | one-sided "
    "| has a note | datasets |"
)
RULE = "|---|---|" + "---:|" * 8
DATASETS, FEWEST_WRITTEN, REPLICATES = 2000, 200, 999


@click.command()
@click.option("--only", default="", help="A pattern for the designs' names.")
@click.option("--datasets", default=DATASETS)
@click.option("--processes", default=usable_cores())
@click.option("--tests/--no-tests", default=True, help="Without tests, a joint design is not run.")
def main(only: str, datasets: int, processes: int, tests: bool) -> None:
    writes = datasets >= FEWEST_WRITTEN
    if writes and HEADER not in PAGE.read_text():
        raise click.ClickException(f"{PAGE} lacks the table's header: {HEADER}")
    with simulation.pool(processes) as pool:
        for index, design in enumerate(DESIGNS):
            if re.search(only, design.name) and (tests or not design.is_joint):
                numbers = range(0 if np.isnan(design.truth) else datasets)
                trials = list(pool.map(partial(run_trial, index, REPLICATES, tests), numbers, chunksize=25))
                cells = [design.name, *_cells(design, trials), *[""] * 8][:9]
                refused = f" ({trials.count(None):,} refused)" if None in trials else ""
                click.echo(row := f"| {' | '.join(cells)} | {len(trials):,}{refused} |")
                if writes and trials:
                    _write(design.name, row)


def _write(name: str, row: str) -> None:
    before, _, rest = PAGE.read_text().partition(HEADER)
    table, _, after = rest.partition("\n\n")
    lines = table.split("\n")[2:]
    rows = {line.split(" | ")[0].removeprefix("| "): line for line in lines} | {name: row}
    ordered = [rows[each.name] for each in DESIGNS if each.name in rows]
    PAGE.write_text("\n".join([before + HEADER, RULE, *ordered, "", after]))


def _cells(design: Design, tried: list[Trial | None]) -> list[str]:
    if not (trials := [each for each in tried if each]):
        return ["refused" if tried else "not run"]
    covered = np.round(100 * np.mean([each.covered for each in trials], axis=0), 1)
    readings = [trial.reading for trial in trials]
    estimates, sd = [reading.estimate for reading in readings], relative_sd(readings)
    widths = [
        relative_width(column, estimates) for column in np.transpose([trial.widths for trial in trials])
    ]
    intervals = [
        "" if np.isnan(width) and not share else f"{share:.1f} ({width:.2f})"
        for share, width in zip(covered, widths, strict=True)
    ]
    intervals[0] = _marked(intervals[0], covered[0], simulation.COVERS)
    rejected = np.round(100 * np.mean([each.rejected for each in trials], axis=0), 1)
    tests = [_marked(f"{share:.1f}", share, simulation.REJECTS) for share in rejected]
    return [
        Counter(reading.method for reading in readings).most_common(1)[0][0],
        *([""] * 3 if design.is_joint else [*intervals, "", ""][:3]),
        "" if design.is_joint or np.isnan(sd) else f"{sd:.2f}",
        "".join(tests[:1]),
        ", ".join(tests[1:]),
        f"{100 * np.mean([reading.cautioned for reading in readings]):.0f}",
    ]


def _marked(cell: str, share: float, band: tuple[float, float]) -> str:
    return cell if band[0] <= share <= band[1] else f"**{cell}**"


if __name__ == "__main__":
    main()
