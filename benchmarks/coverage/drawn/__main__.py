"""`python -m benchmarks.coverage.drawn`: With 100 designs or more it writes docs/coverage-drawn.md."""

import hashlib
import json
import sys
import tempfile
from concurrent.futures import as_completed
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks import simulation
from benchmarks.coverage.drawn import pages
from benchmarks.coverage.drawn.populations import at_hand
from benchmarks.coverage.drawn.targets import targets
from benchmarks.coverage.drawn.trial import Finding, run_design
from bootfit.settings import usable_cores

DESIGNS, DATASETS = 100, 2000
_ROOT = Path(__file__).parents[3]


@click.command()
@click.option("--seed", required=True, type=click.IntRange(0))
@click.option("--designs", default=DESIGNS, type=click.IntRange(1))
@click.option("--datasets", default=DATASETS, type=click.IntRange(2))
@click.option("--processes", default=usable_cores())
@click.option("--scratch", type=Path, help="The file of finished designs, to resume after the code changed.")
def main(seed: int, designs: int, datasets: int, processes: int, scratch: Path | None) -> None:
    """Exits with 1 if a target is missed. Run again, it goes on from where it stopped."""
    scratch = scratch or _scratch(seed, datasets)
    scratch.touch()
    click.echo(f"Finished designs are kept in {scratch}.\n\n{pages.HEADER}")
    numbers, done = range(1, designs + 1), _stored(scratch)
    pool = simulation.pool(processes)
    try:
        runs = [pool.submit(run_design, seed, datasets, number) for number in numbers if number not in done]
        for run in as_completed(runs):
            with scratch.open("a") as file:
                print(json.dumps(asdict(run.result())), file=file)
            click.echo(pages.row(run.result()))
    finally:
        pool.shutdown(cancel_futures=True)
    done = _stored(scratch)
    findings = [done[number] for number in numbers]
    cost = 1000 * sum(finding.cpu_seconds for finding in findings) / (designs * datasets)
    click.echo(f"\n{pages.target_table(findings)}\n\nA dataset took {cost:.0f} ms of CPU time.")
    if designs >= DESIGNS:
        pages.write(findings, seed, datasets)
    sys.exit(0 if all(target.met for target in targets(findings)) else 1)


def _scratch(seed: int, datasets: int) -> Path:
    """The name changes with the code and the tables, so that no run takes up another's findings."""
    digest = hashlib.sha256(str([population.name for population in at_hand()]).encode())
    for folder in ("bootfit/stats", "bootfit/formula", "benchmarks/coverage"):
        for path in sorted((_ROOT / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return Path(tempfile.gettempdir(), f"bootfit-drawn-{seed}-{datasets}-{digest.hexdigest()[:12]}.jsonl")


def _stored(scratch: Path) -> dict[int, Finding]:
    findings = [Finding(**json.loads(line)) for line in scratch.read_text().splitlines()]
    return {finding.number: finding for finding in findings}


if __name__ == "__main__":
    main()
