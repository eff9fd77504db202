"""Designs for statistics, average effects, and quantities across models."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtri

from benchmarks.coverage.design import Design, statistic
from benchmarks.coverage.simulators import (
    Sampler,
    Simulator,
    autoregression,
    clusters,
    group,
    heavy,
    lognormal,
    normal,
    rare,
    rows,
)
from benchmarks.simulation import Columns
from bootfit.arrays import Floats

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(60)
_RISKS = [float(np.average(expit(-1 + arm + _NODES), weights=_WEIGHTS)) for arm in (0, 1)]
"""Of the untreated and the treated, over a normal confounder."""
_LIFT = "(sum(y[x == 1]) / sum(n[x == 1])) / (sum(y[x == 0]) / sum(n[x == 0])) - 1"
BY_CLUSTER = {"cluster": "g"}


def confounded(n: int) -> Simulator:
    def simulate(random: Generator) -> Columns:
        z = normal(random, n)
        x = (random.random(n) < expit(0.7 * z)) * 1.0
        return {"x": x, "z": z, "y": (random.random(n) < expit(-1 + x + z)) * 1.0}

    return simulate


def varying_effect(n: int) -> Simulator:
    """The effect is 1 on average. Most of its variance comes from which rows are drawn."""

    def simulate(random: Generator) -> Columns:
        x, z = group(n // 2)(random, n), normal(random, n)
        return {"x": x, "z": z, "y": x * (1 + 4 * z) + normal(random, n)}

    return simulate


def sessions(users: int, treated: int) -> Simulator:
    """Each user has some days of sessions. A third of the users spend, and their spending is lognormal."""

    def simulate(random: Generator) -> Columns:
        g = np.repeat(np.arange(users), random.geometric(1 / 3, users))
        spend = ((random.random(users) < 1 / 3) * lognormal(random, users))[g]
        n = 1.0 + random.poisson(2, len(g))
        return {"x": (g < treated) * 1.0, "y": spend * random.gamma(n), "n": n, "g": g * 1.0}

    return simulate


def totals(random: Generator) -> Columns:
    """An A/B test as two rows, in which 10% and 12% convert."""
    trials = np.array([400.0, 400.0])
    return {"x": np.array([0.0, 1.0]), "y": random.binomial(400, [0.1, 0.12]) * 1.0, "n": trials}


def ratios(n: int) -> Simulator:
    def simulate(random: Generator) -> Columns:
        x = random.gamma(2, size=n)
        return {"x": x, "y": random.gamma(2 * x)}

    return simulate


def correlated(n: int, errors: Sampler = normal, r: float = 0.5) -> Simulator:
    def simulate(random: Generator) -> Columns:
        x = errors(random, n)
        return {"x": x, "y": r * x + np.sqrt(1 - r**2) * errors(random, n)}

    return simulate


def t5(random: Generator, n: int) -> Floats:
    return random.standard_t(5, n)


def explained(n: int, terms: int, share: float) -> Simulator:
    def simulate(random: Generator) -> Columns:
        x = random.normal(size=(terms, n))
        y = np.sqrt(share / terms) * x.sum(axis=0) + np.sqrt(1 - share) * normal(random, n)
        return {"y": y} | {f"x{j}": each for j, each in enumerate(x)}

    return simulate


def mediated(n: int, first: float, second: float) -> Simulator:
    def simulate(random: Generator) -> Columns:
        x = normal(random, n)
        m = first * x + normal(random, n)
        return {"x": x, "m": m, "y": second * m + 0.2 * x + normal(random, n)}

    return simulate


def metrics(n: int, count: int, errors: Sampler, shared: float) -> Simulator:
    """Responses that no treatment moves, with a part in common."""

    def simulate(random: Generator) -> Columns:
        common = errors(random, n)
        own = {
            f"y{j}": np.sqrt(shared) * common + np.sqrt(1 - shared) * errors(random, n) for j in range(count)
        }
        return {"y": common, "x": group(n // 2)(random, n), **own}

    return simulate


def weighted_lognormal(n: int) -> Simulator:
    """The upper half is sampled three times as often."""

    def simulate(random: Generator) -> Columns:
        upper = random.random(n) < 0.75
        return {
            "y": np.exp(np.abs(normal(random, n)) * np.where(upper, 1, -1)),
            "w": np.where(upper, 1.0, 3.0),
        }

    return simulate


def _effect(name: str, simulate: Simulator, formula: str, model: str, scale: str, truth: float) -> Design:
    fields = {"model": model, "effects": [{"of": "x", "scale": scale, "name": "it"}]}
    return Design(name, simulate, formula, fields, "it", truth)


def _r_squared(n: int, terms: int, share: float) -> Design:
    name = f"an R² of {share:g} from {terms} term{'s' if terms > 1 else ''}, n = {n}"
    return Design(name, explained(n, terms, share), "y ~ .", {"derived": {"it": "r_squared"}}, "it", share)


def _indirect(n: int, first: float, second: float) -> Design:
    name, models = f"an indirect effect of {first:g} × {second:g}, n = {n}", {"m": "m ~ x", "y": "y ~ x + m"}
    return statistic(name, mediated(n, first, second), "m$x * y$m", first * second, models=models)


def _family(name: str, errors: Sampler, shared: float) -> Design:
    models = {f"m{j}": f"y{j} ~ x" for j in range(20)}
    return Design(
        name, metrics(200, 20, errors, shared), None, {"models": models, "simultaneous": True}, together=True
    )


_P95 = float(ndtri(0.95))
_TWO_P95 = "quantile(y[x == 1], 0.95) - quantile(y[x == 0], 0.95)"
DESIGNS = [
    *(
        _effect(
            f"an adjusted risk difference, n = {n}",
            confounded(n),
            "y ~ x + z",
            "logistic",
            "difference",
            _RISKS[1] - _RISKS[0],
        )
        for n in (80, 400)
    ),
    *(
        _effect(
            f"an adjusted risk ratio, n = {n}",
            confounded(n),
            "y ~ x + z",
            "logistic",
            "ratio",
            _RISKS[1] / _RISKS[0],
        )
        for n in (80, 400)
    ),
    *(
        _effect(
            f"an effect that varies over rows, n = {n}",
            varying_effect(n),
            "y ~ x * z",
            "linear",
            "difference",
            1,
        )
        for n in (30, 200)
    ),
    _effect("a lift from two rows of totals", totals, "cbind(y, n - y) ~ x", "logistic", "lift", 0.2),
    statistic("a lift in revenue a session, 200 users", sessions(200, 100), _LIFT, 0, **BY_CLUSTER),
    statistic("a lift in revenue a session, 2,000 users", sessions(2000, 1000), _LIFT, 0, **BY_CLUSTER),
    statistic(
        "a lift in revenue a session, 2,000 users split 90/10", sessions(2000, 200), _LIFT, 0, **BY_CLUSTER
    ),
    statistic(
        "a difference of lognormal means, 30 against 270",
        rows(300, group(30), lognormal),
        "mean(y[x == 1]) - mean(y[x == 0])",
        0,
    ),
    statistic("a lognormal mean as a statistic, n = 50", rows(50, errors=lognormal), "mean(y)", np.exp(0.5)),
    statistic("a share of 0.08, n = 100", rows(100, errors=rare), "mean(y)", 0.08),
    statistic("an SD, n = 40", rows(40), "sd(y)", 1),
    *(statistic(f"a ratio of sums, n = {n}", ratios(n), "sum(y) / sum(x)", 2) for n in (20, 50)),
    statistic("a median, n = 30", rows(30, errors=lognormal), "median(y)", 1),
    statistic("a median, 30 clusters", clusters([8] * 30), "median(y)", 0, **BY_CLUSTER),
    statistic(
        "a median with sampling weights, n = 200", weighted_lognormal(200), "median(y)", 1, weights="w"
    ),
    *(
        statistic(f"a 95th percentile, n = {n}", rows(n, errors=lognormal), "quantile(y, 0.95)", np.exp(_P95))
        for n in (100, 400)
    ),
    statistic(
        "a 95th percentile, 100 clusters",
        clusters([8] * 100),
        "quantile(y, 0.95)",
        np.sqrt(2) * _P95,
        **BY_CLUSTER,
    ),
    statistic("a difference of 95th percentiles, n = 800", rows(800, group(400), lognormal), _TWO_P95, 0),
    *(statistic(f"a correlation of 0.5, n = {n}", correlated(n), "cor(x, y)", 0.5) for n in (20, 50)),
    statistic("a correlation of 0.5 with t₅ tails, n = 50", correlated(50, t5), "cor(x, y)", 0.5),
    statistic(
        "a correlation of two series, n = 200",
        lambda random: correlated(200, autoregression(0.5))(random) | {"t": np.arange(200.0)},
        "cor(x, y)",
        0.5,
        order_by="t",
    ),
    Design(
        "a standardized slope of 0.85, n = 32",
        correlated(32, r=0.85),
        "scale(y) ~ scale(x)",
        term="scale(x)",
        truth=0.85,
        fields={"derived": {}},
    ),
    *(_r_squared(*each) for each in ((50, 1, 0), (50, 5, 0), (50, 5, 0.1), (50, 3, 0.5), (500, 10, 0.05))),
    *(_indirect(*each) for each in ((20, 0.4, 0.4), (50, 0.4, 0.4), (200, 0.4, 0.4), (50, 0, 0.6))),
    _family("20 metrics together, correlated, n = 200", normal, 0.5),
    _family("20 metrics together, independent with t₃ tails, n = 200", heavy, 0),
]
