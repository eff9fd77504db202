"""Long tables: rows that repeat, which are drawn as one multinomial, and rows in buckets."""

import numpy as np
from numpy.random import Generator

from benchmarks.coverage.design import Design, statistic
from benchmarks.coverage.simulators import Simulator
from benchmarks.simulation import Columns

_LIFT = "mean(y[x == 1]) / mean(y[x == 0]) - 1"


def shoppers(rows: int, rate: float) -> Simulator:
    """The arm changes nothing. Those who buy spend a lognormal amount."""

    def simulate(random: Generator) -> Columns:
        bought = (random.random(rows) < rate) * 1.0
        return {"x": np.arange(rows) % 2 * 1.0, "bought": bought, "y": bought * random.lognormal(size=rows)}

    return simulate


def counted(users: int, rate: float) -> Simulator:
    def simulate(random: Generator) -> Columns:
        events = random.binomial(users // 2, rate, size=2)
        counts = np.concatenate([events, users // 2 - events]) * 1.0
        return {"x": np.array([0.0, 1, 0, 1]), "y": np.array([1.0, 1, 0, 0]), "n": counts}

    return simulate


def visits(rows: int, users: int) -> Simulator:
    """The arm changes nothing. A user's visits are alike, and some users come far more often."""

    def simulate(random: Generator) -> Columns:
        user = (users * random.random(rows) ** 2).astype(int)
        y = random.lognormal(size=users)[user] * random.exponential(size=rows)
        return {"user": user * 1.0, "x": user % 2 * 1.0, "y": y}

    return simulate


_BUCKETS = {"scheme": "buckets"}
DESIGNS = [
    Design(
        "repeats: conversions at 1%, n = 6,000", shoppers(6000, 0.01), "bought ~ x", {"model": "logistic"}
    ),
    Design("repeats: revenue that is 97% zeros, n = 6,000", shoppers(6000, 0.03)),
    statistic("repeats: a lift in that revenue", shoppers(6000, 0.03), _LIFT, 0),
    Design("repeats: a billion users in counts", counted(10**9, 0.01), fields={"counts": "n"}),
    statistic("repeats: a lift from 50 events in a billion", counted(10**9, 5e-8), _LIFT, 0, counts="n"),
    Design("buckets: revenue that is 99.9% zeros, n = 100,000", shoppers(100_000, 0.001), fields=_BUCKETS),
    statistic("buckets: a lift in that revenue", shoppers(100_000, 0.001), _LIFT, 0, **_BUCKETS),
    Design("buckets: visits by 60,000 users", visits(150_000, 60_000), fields=_BUCKETS | {"cluster": "user"}),
]
