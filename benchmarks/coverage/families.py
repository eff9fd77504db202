"""Designs for counts, amounts and grouped events. Most have more spread than their model allows."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import betaincinv, expit, ndtr

from benchmarks.coverage.design import Design, jointly
from benchmarks.coverage.simulators import (
    Sampler,
    Simulator,
    clustered_events,
    clusters,
    group,
    normal,
    rows,
    small_groups,
    with_arms,
)
from benchmarks.simulation import Columns
from bootfit.arrays import Floats

Response = Callable[[Generator, Floats], Floats]
"""Draws a response for each mean."""
SLOPE = 0.5


def poisson(random: Generator, means: Floats) -> Floats:
    return random.poisson(means) * 1.0


def overdispersed(random: Generator, means: Floats) -> Floats:
    """Negative binomial, with θ = 1."""
    return poisson(random, exponential(random, means))


def zero_heavy(random: Generator, means: Floats) -> Floats:
    """Four rows in five are 0, whatever their mean."""
    return poisson(random, 5 * means * (random.random(len(means)) < 0.2))


def exponential(random: Generator, means: Floats) -> Floats:
    return random.exponential(means)


def lognormal(random: Generator, means: Floats) -> Floats:
    return means * random.lognormal(-0.5, 1, len(means))


def revenue(random: Generator, means: Floats) -> Floats:
    return 10 * lognormal(random, means) * (random.random(len(means)) < 0.1)


def log_linear(layout: Simulator, response: Response) -> Simulator:
    """The layout's x and groups, where each group multiplies its rows' means by a lognormal effect."""

    def simulate(random: Generator) -> Columns:
        columns = layout(random)
        groups = columns.get("g", np.zeros(len(columns["x"]))).astype(int)
        effects = 0.5 * normal(random, groups.max() + 1)[groups] if groups.any() else 0
        return columns | {"y": response(random, np.exp(1 + SLOPE * columns["x"] + effects))}

    return simulate


def probits(n: int, x: Sampler = normal, base: float = 0.0, others: int = 0) -> Simulator:
    def simulate(random: Generator) -> Columns:
        values, rest = x(random, n), {f"z{j}": normal(random, n) for j in range(others)}
        chances = ndtr(base + SLOPE * values + 0.1 * sum(rest.values()))
        return {"x": values, **rest, "y": (random.random(n) < chances) * 1.0}

    return simulate


def grouped_events(layout: Simulator, base: float, concentration: float) -> Simulator:
    """Beta-binomial, of 5 to 40 trials. The chances vary about the model's, alike within a cluster."""

    def simulate(random: Generator) -> Columns:
        columns = layout(random)
        chances = expit(base + SLOPE * columns["x"])
        ranks = ndtr(columns["y"] / np.sqrt(2)) if "g" in columns else random.random(len(chances))
        chances = betaincinv(concentration * chances, concentration * (1 - chances), ranks)
        trials = random.integers(5, 41, len(chances))
        return columns | {"y": random.binomial(trials, chances) * 1.0, "n": trials * 1.0}

    return simulate


def _design(model: str, name: str, simulate: Simulator, formula: str = "y ~ x", **fields: object) -> Design:
    return Design(f"{model}: {name}", simulate, formula, {"model": model, **fields}, truth=SLOPE)


def _with_log_link(model: str, usual: Response, **others: Response) -> list[Design]:
    kind = usual.__name__
    return [
        *(_design(model, f"{kind}, n = {n}", log_linear(rows(n), usual)) for n in (20, 40, 200)),
        _design(model, f"{kind}, 10 treated of 60", log_linear(rows(60, group(10)), usual)),
        *(
            _design(model, f"{name}, n = 200".replace("_", "-"), log_linear(rows(200), each))
            for name, each in others.items()
        ),
        _design(model, "30 clusters", log_linear(clusters([8] * 30), usual), cluster="g"),
        _design(model, "12 clusters, 4 treated", log_linear(clusters([20] * 12, 4), usual), cluster="g"),
    ]


def _grouped(name: str, simulate: Simulator, **fields: object) -> Design:
    return _design("logistic", f"cbind, {name}", simulate, "cbind(y, n - y) ~ x", **fields)


DESIGNS = [
    _design("poisson", "true to the model, n = 40", log_linear(rows(40), poisson)),
    *_with_log_link("poisson", overdispersed, zero_heavy=zero_heavy),
    _design("poisson", "revenue, a 90/10 split, n = 2,000", log_linear(rows(2000, group(200)), revenue)),
    _design(
        "poisson",
        "40 firms absorbed, by cluster",
        log_linear(small_groups(40, 6), overdispersed),
        "y ~ x | g",
        cluster="g",
    ),
    _design(
        "poisson", "100 pairs of rows absorbed", log_linear(small_groups(100, 2), overdispersed), "y ~ x | g"
    ),
    jointly(
        "jointly: poisson, overdispersed, 4 arms, n = 200",
        with_arms(log_linear(rows(200), overdispersed), [1 / 4] * 4),
        4,
        model="poisson",
    ),
    *_with_log_link("negative_binomial", overdispersed, zero_heavy=zero_heavy),
    *_with_log_link("gamma", exponential, lognormal=lognormal),
    _design(
        "gamma",
        "40 firms absorbed, by cluster",
        log_linear(small_groups(40, 6), exponential),
        "y ~ x | g",
        cluster="g",
        bias_correction="none",
    ),
    _design("probit", "n = 60", probits(60)),
    _design("probit", "10 treated of 60", probits(60, group(10), -0.3)),
    _design("probit", "rare events, n = 300", probits(300, base=-1.7)),
    _design("probit", "22 terms, n = 500", probits(500, others=20), "y ~ ."),
    Design("probit: 30 clusters", clustered_events(30, 8), fields={"model": "probit", "cluster": "g"}),
    *(_grouped(f"overdispersed, {n} rows", grouped_events(rows(n), -0.5, 5)) for n in (15, 100)),
    _grouped("zero-heavy, 60 rows", grouped_events(rows(60), -3.5, 5)),
    _grouped("30 clusters", grouped_events(clusters([4] * 30), -0.5, 5), cluster="g"),
]
