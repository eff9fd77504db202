"""`python -m benchmarks.coverage.looks`: how often a schedule on a growing table raises a false alarm.

A run is a whole job through the product, weighed as a schedule weighs it. A decision needs a t statistic
near 3 or more, so the days on which a plain t interval holds 0 are not run.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

import click
import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from benchmarks import simulation
from benchmarks.simulation import Columns
from bootfit.arrays import Floats
from bootfit.settings import usable_cores
from bootfit.store.changes import Estimates
from bootfit.store.evidence import Evidence, weigh

DAYS, REPLICATES, _PLAIN = 365, 199, 1.96


@dataclass(frozen=True)
class Stream:
    name: str
    units: int
    """Those that come each day."""
    simulate: Callable[[Generator, int, float], Columns]
    """From a count of units and an effect. `g` numbers them."""
    effect: float
    fields: dict[str, Any] = field(default_factory=dict)
    shops: int | None = None
    """If given, the units are rows, which are dealt in turn to this many clusters that never change."""
    days: int = DAYS
    least_t: float | None = None
    """If given, days are run from this t statistic up. With few events, it understates the evidence."""


def normal(random: Generator, count: int, effect: float) -> Columns:
    x = np.arange(count) % 2 * 1.0
    return {"x": x, "y": effect * x + random.normal(size=count), "g": np.arange(count) * 1.0}


def revenue(random: Generator, count: int, effect: float) -> Columns:
    x = (np.arange(count) % 10 == 0) * 1.0
    y = (random.random(count) < 0.1) * random.lognormal(0, 1.2, count) * (1 + effect * x)
    return {"x": x, "y": y, "g": np.arange(count) * 1.0}


def conversions(random: Generator, count: int, effect: float) -> Columns:
    x = (np.arange(count) % 10 == 0) * 1.0
    return {"x": x, "y": (random.random(count) < 0.01 * (1 + effect * x)) * 1.0, "g": np.arange(count) * 1.0}


def users(random: Generator, count: int, effect: float) -> Columns:
    g = np.repeat(np.arange(count), random.geometric(1 / 3, count))
    y = random.lognormal(0, 0.8, count)[g] * random.gamma(2, size=len(g)) * (1 + effect * (g % 2))
    return {"x": g % 2 * 1.0, "y": y, "g": g * 1.0}


STREAMS = [
    Stream("normal, 20 rows a day", 20, normal, 0.3),
    Stream("revenue, a 90/10 split, 300 rows a day", 300, revenue, 1.0),
    Stream("skewed clusters, 20 a day", 20, users, 0.4, {"cluster": "g"}),
    Stream("8 fixed clusters, 40 rows a day", 40, normal, 0.3, {"cluster": "shop"}, shops=8),
    Stream("12 fixed clusters, 60 rows a day", 60, normal, 0.3, {"cluster": "shop"}, shops=12),
    Stream(
        "a difference of rates in `derived`: 1% convert, a 90/10 split, 500 rows a day, 30 days",
        500,
        conversions,
        1.5,
        {"formula": None, "derived": {"x": "mean(y[x == 1]) - mean(y[x == 0])"}},
        days=30,
        least_t=1.0,
    ),
]


@np.errstate(invalid="ignore")
def t_statistics(whole: Columns, units: int) -> Floats:
    """Each day's, for the difference of the two arms' means, with a cluster-robust error."""
    g = whole["g"].astype(int)
    totals, sizes, arms = (np.bincount(g, each) for each in (whole["y"], np.ones(len(g)), whole["x"]))
    means, variances = [], []
    for members in (arms == 0, arms > 0):
        products = (totals, sizes, totals**2, totals * sizes, sizes**2)
        y, n, yy, yn, nn = (np.cumsum(each * members)[units - 1 :: units] for each in products)
        means.append(y / n)
        variances.append((yy - 2 * y / n * yn + (y / n) ** 2 * nn) / n**2)
    return (means[1] - means[0]) / np.sqrt(sum(variances))


def t_statistics_by_shop(whole: Columns, shops: int) -> Floats:
    """Each day's, from the shops' means so far. The odd shops are the treated ones."""
    means = whole["y"].reshape(DAYS, -1, shops).mean(axis=1).cumsum(axis=0) / np.arange(1, DAYS + 1)[:, None]
    control, treated = means[:, 0::2], means[:, 1::2]
    variance = (control.var(axis=1, ddof=1) + treated.var(axis=1, ddof=1)) / (shops / 2)
    return (treated.mean(axis=1) - control.mean(axis=1)) / np.sqrt(variance)


def first_alarms(stream: Stream, effect: float, number: int) -> tuple[float, float]:
    """The first days on which it is decided, and on which a plain t interval excludes 0."""
    whole = stream.simulate(simulation.generator(stream.name, number), stream.units * stream.days, effect)
    fields = {"formula": "y ~ x", "replicates": REPLICATES, "seed": number, **stream.fields}
    if stream.shops:
        whole["shop"] = whole["g"] % stream.shops
        statistics, critical = t_statistics_by_shop(whole, stream.shops), stdtrit(stream.shops - 2, 0.975)
    else:
        statistics, critical = t_statistics(whole, stream.units), _PLAIN
    days = 1 + np.flatnonzero(np.abs(statistics) > (stream.least_t or critical))
    evidence = Evidence(first_rows=int(np.searchsorted(whole["g"], stream.units)), anytime={})
    plain = min(1 + np.flatnonzero(np.abs(statistics) > critical), default=np.inf)
    for day in days:
        rows = np.searchsorted(whole["g"], day * stream.units)
        result = simulation.analyse({name: each[:rows] for name, each in whole.items()}, fields)[1]
        evidence = weigh(Estimates.of(result, 0.95), None, datetime.now(UTC), evidence)
        if evidence.anytime["x"].decided:
            return day, plain
    return np.inf, plain


@click.command()
@click.option("--only", default="", help="A pattern for the streams' names.")
@click.option("--histories", default=500)
@click.option("--processes", default=usable_cores())
def main(only: str, histories: int, processes: int) -> None:
    click.echo("| rows | false alarms in 30 runs | in 365 | an effect of | is found by run | histories |")
    with simulation.pool(processes) as pool:
        for stream in (stream for stream in STREAMS if re.search(only, stream.name)):
            null, real = (
                np.array(list(pool.map(partial(first_alarms, stream, effect), range(count))))
                for effect, count in ((0.0, histories), (stream.effect, histories // 10))
            )
            shares = (
                "{:.1f} ({:.0f})".format(*100 * (null <= days).mean(axis=0)) if days <= stream.days else ""
                for days in (30, DAYS)
            )
            found = "{:g} ({:g})".format(*np.median(real, axis=0))
            click.echo(f"| {' | '.join([stream.name, *shares, f'{stream.effect:g}', found])} | {histories} |")


if __name__ == "__main__":
    main()
