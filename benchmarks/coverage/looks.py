"""`python -m benchmarks.coverage.looks`: how often a schedule on a growing table raises a false alarm.

Each run is a whole job through the product, and is weighed as a schedule weighs it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

import click
import numpy as np
from numpy.random import Generator

from benchmarks import simulation
from benchmarks.simulation import Columns
from bootfit.settings import usable_cores
from bootfit.store.changes import Estimates
from bootfit.store.evidence import weigh

REPLICATES = 199


@dataclass(frozen=True)
class Stream:
    name: str
    units: int
    """Those that come each day."""
    simulate: Callable[[Generator, int, float], Columns]
    """From a count of units and an effect. `g` numbers them."""
    effect: float
    fields: dict[str, Any] = field(default_factory=dict)


def normal(random: Generator, count: int, effect: float) -> Columns:
    x = np.arange(count) % 2 * 1.0
    return {"x": x, "y": effect * x + random.normal(size=count), "g": np.arange(count) * 1.0}


def revenue(random: Generator, count: int, effect: float) -> Columns:
    x = (np.arange(count) % 10 == 0) * 1.0
    y = (random.random(count) < 0.1) * random.lognormal(0, 1.2, count) * (1 + effect * x)
    return {"x": x, "y": y, "g": np.arange(count) * 1.0}


def users(random: Generator, count: int, effect: float) -> Columns:
    g = np.repeat(np.arange(count), random.geometric(1 / 3, count))
    y = random.lognormal(0, 0.8, count)[g] * random.gamma(2, size=len(g)) * (1 + effect * (g % 2))
    return {"x": g % 2 * 1.0, "y": y, "g": g * 1.0}


STREAMS = [
    Stream("normal, 20 rows a day", 20, normal, 0.3),
    Stream("revenue, a 90/10 split, 300 rows a day", 300, revenue, 1.0),
    Stream("skewed clusters, 20 a day", 20, users, 0.4, {"cluster": "g"}),
]


def first_alarms(stream: Stream, days: int, effect: float, number: int) -> tuple[float, float]:
    """The first days on which it is decided, and on which a single run's interval excludes 0."""
    whole = stream.simulate(simulation.generator(stream.name, number), stream.units * days, effect)
    fields = {"formula": "y ~ x", "replicates": REPLICATES, "seed": number, **stream.fields}
    evidence, plain = None, np.inf
    for day in range(1, days + 1):
        rows = np.searchsorted(whole["g"], day * stream.units)
        estimates = Estimates.of(
            simulation.analyse({name: each[:rows] for name, each in whole.items()}, fields)[1], 0.95
        )
        evidence = weigh(estimates, None, datetime.now(UTC), evidence)
        plain = min(plain, day if estimates.terms["x"].excludes_zero else np.inf)
        if evidence.anytime["x"].decided:
            return day, plain
    return np.inf, plain


@click.command()
@click.option("--days", default=365)
@click.option("--histories", default=400)
@click.option("--only", default="", help="Text in the streams' names.")
@click.option("--processes", default=usable_cores())
def main(days: int, histories: int, only: str, processes: int) -> None:
    click.echo(f"| rows | false alarms in {days} runs | plain | effect | found by run | histories |")
    with simulation.pool(processes) as pool:
        for stream in (each for each in STREAMS if only in each.name):
            null, real = (
                np.array(list(pool.map(partial(first_alarms, stream, days, effect), range(count)))).T
                for effect, count in ((0.0, histories), (stream.effect, min(histories, 50)))
            )
            decided, plain = 100 * np.isfinite(null).mean(axis=1)
            found = f"{np.median(real[0]):g} ({np.median(real[1]):g})"
            click.echo(
                f"| {stream.name} | {decided:.1f} | {plain:.0f} | {stream.effect:g} | {found} | {histories} |"
            )


if __name__ == "__main__":
    main()
