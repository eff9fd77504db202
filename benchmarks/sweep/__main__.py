"""`python -m benchmarks.sweep` prints each pair's figures, and fails if one is clearly out of band."""

import re
from functools import partial

import click

from benchmarks import simulation
from benchmarks.sweep.settings import cases
from benchmarks.sweep.trial import Figure, figures, run_trial, truths
from bootfit.settings import usable_cores

_DOUBTFUL, _CLEAR = 1.0, 2.5
"""Standard errors of the simulation, by which a figure lies outside its band."""


@click.command()
@click.option("--only", default="", help="A pattern for the pairs' names.")
@click.option("--datasets", default=500, help="A pair with a doubtful figure gets four times as many.")
@click.option("--processes", default=usable_cores())
def main(only: str, datasets: int, processes: int) -> None:
    chosen, failed = [case for case in cases() if re.search(only, case.name)], 0
    with simulation.pool(processes) as pool:
        for case, truth in zip(chosen, list(pool.map(truths, chosen)), strict=True):
            run = partial(pool.map, partial(run_trial, case, truth), chunksize=25)
            trials = list(run(range(datasets)))
            if any(each.misses_by(_DOUBTFUL) for each in figures(trials)):
                trials += run(range(datasets, 4 * datasets))
            found = figures(trials)
            misses = [f"{each.name} {each.value:.3g}" for each in found if each.misses_by(_CLEAR)]
            failed += bool(misses)
            spans = "  ".join(_span(found, kind) for kind in ("SD", "covers", "rejects"))
            click.echo(
                f"{case.name:22} {len(trials):5}  {spans}  {'MISSES: ' * bool(misses)}{', '.join(misses)}"
            )
    click.echo(f"{len(chosen) - failed} passed, {failed} failed")
    raise SystemExit(bool(failed))


def _span(found: list[Figure], kind: str) -> str:
    values = [each.value for each in found if each.name.startswith(kind)]
    digits = 2 if kind == "SD" else 1
    return f"{kind} {min(values):.{digits}f} to {max(values):.{digits}f}"


if __name__ == "__main__":
    main()
