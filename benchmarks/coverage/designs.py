"""The simulated designs. Unless one says otherwise, the quantity is the slope of x, and it is truly 0."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from bootfit.arrays import Floats

Columns = dict[str, Floats]
Sampler = Callable[[Generator, int], Floats]
Simulator = Callable[[Generator], Columns]


@dataclass(frozen=True)
class Design:
    name: str
    simulate: Simulator
    formula: str = "y ~ x"
    fields: dict[str, Any] = field(default_factory=dict)
    term: str = "x"
    truth: float = 0.0
    new_observation: Sampler | None = None


def normal(random: Generator, n: int) -> Floats:
    return random.normal(size=n)


def lognormal(random: Generator, n: int) -> Floats:
    return random.lognormal(size=n)


def skewed(random: Generator, n: int) -> Floats:
    return np.asarray(lognormal(random, n) - np.exp(0.5))


def exponential(random: Generator, n: int) -> Floats:
    return random.exponential(size=n) - 1


def heavy(random: Generator, n: int) -> Floats:
    return random.standard_t(3, n)


def uniform(random: Generator, n: int) -> Floats:
    return random.uniform(1, 10, n)


def trend(_: Generator, n: int) -> Floats:
    return np.arange(n) / n


def group(size: int) -> Sampler:
    return lambda _, n: (np.arange(n) < size).astype(float)


def autoregression(*coefficients: float) -> Sampler:
    return lambda random, n: lfilter([1], [1, *-np.array(coefficients)], normal(random, n + 200))[200:]


def rows(
    n: int, x: Sampler = normal, errors: Sampler = normal, spread: Callable[[Floats], Floats] = np.ones_like
) -> Simulator:
    def simulate(random: Generator) -> Columns:
        values = x(random, n)
        return {"x": values, "y": errors(random, n) * spread(values), "t": np.arange(n, dtype=float)}

    return simulate


def several(n: int, others: int, x: Sampler = normal, growth: float = 0.0) -> Simulator:
    """Correlated predictors, with slopes 0 for x and 1 for the rest."""

    def simulate(random: Generator) -> Columns:
        values = x(random, n)
        rest = {f"z{j}": 0.5 * values + x(random, n) for j in range(others)}
        return {"x": values, **rest, "y": sum(rest.values()) + normal(random, n) * np.abs(values) ** growth}

    return simulate


def clusters(sizes: list[int], treated: int | None = None) -> Simulator:
    """Half the variance of the errors, and of a continuous x, is shared within a cluster."""

    def simulate(random: Generator) -> Columns:
        g = np.repeat(np.arange(len(sizes)), sizes)
        x, y = (normal(random, len(sizes))[g] + normal(random, len(g)) for _ in range(2))
        x = x if treated is None else (random.permutation(len(sizes)) < treated)[g].astype(float)
        return {"x": x, "y": y, "g": g.astype(float)}

    return simulate


def differences(states: int, treated: int, years: int) -> Simulator:
    def simulate(random: Generator) -> Columns:
        g, t = (each.astype(float) for each in np.divmod(np.arange(states * years), years))
        errors = np.concatenate([autoregression(0.7)(random, years) for _ in range(states)])
        return {"x": (g < treated) * (t >= years / 2) * 1.0, "y": errors + np.sin(g) + t, "g": g, "t": t}

    return simulate


def two_slopes(n: int) -> Simulator:
    """Slopes 1 for x and 2 for z."""

    def simulate(random: Generator) -> Columns:
        x, z = normal(random, n), normal(random, n)
        return {"x": x, "z": z, "y": x + 2 * z + 2 * normal(random, n)}

    return simulate


def parabola(random: Generator) -> Columns:
    x = uniform(random, 60)
    return {"x": x, "y": -0.2 * (x - 7) ** 2 + 1.5 * normal(random, 60)}


def lagged(random: Generator) -> Columns:
    return {"y": autoregression(0.5)(random, 100), "t": np.arange(100.0)}


def events(n: int, x: Sampler = normal, base: float = 0.0) -> Simulator:
    """Log odds of `base`, plus 1 for each unit of x."""

    def simulate(random: Generator) -> Columns:
        values = x(random, n)
        return {"x": values, "y": (random.random(n) < expit(base + values)).astype(float)}

    return simulate


def clustered_events(count: int, size: int, treated: int | None = None) -> Simulator:
    def simulate(random: Generator) -> Columns:
        columns = clusters([size] * count, treated)(random)
        return columns | {"y": (columns["y"] + 2 * normal(random, count * size) > 0.5).astype(float)}

    return simulate


def itself(x: Floats) -> Floats:
    return x


BY_CLUSTER, IN_ORDER = {"cluster": "g"}, {"order_by": "t"}
LOGISTIC = {"model": "logistic"}
UNEQUAL = [4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 38, 48]
AR = autoregression(0.76)


def _series(name: str, simulate: Simulator, **fields: object) -> Design:
    return Design(name, simulate, fields=IN_ORDER | fields)


def _derived(name: str, simulate: Simulator, formula: str, expression: str, truth: float) -> Design:
    return Design(name, simulate, formula, {"derived": {"it": expression}}, "it", truth)


def _new(name: str, simulate: Simulator, x: float, errors: Sampler, spread: float = 1) -> Design:
    return Design(
        name,
        simulate,
        fields={"predict": [{"x": x}]},
        term="row 1",
        new_observation=lambda random, n: spread * errors(random, n),
    )


DESIGNS = [
    Design("normal errors, n = 15", rows(15)),
    Design("normal errors, n = 500", rows(500)),
    Design("t₃ errors, n = 50", rows(50, errors=heavy)),
    Design("lognormal x, even spread, n = 30", rows(30, lognormal)),
    Design("spread grows with a lognormal x, n = 30", rows(30, lognormal, spread=itself)),
    Design("the same, n = 2,000", rows(2000, lognormal, spread=itself)),
    Design("spread grows with a normal x, K near 130", rows(400, spread=np.abs)),
    Design("the same with t₃ errors, n = 5,000", rows(5000, errors=heavy, spread=np.abs)),
    Design("5 correlated predictors, n = 25", several(25, 4), "y ~ ."),
    Design("5 lognormal predictors, uneven spread, n = 100", several(100, 4, lognormal, 1), "y ~ ."),
    Design("a level with 3 of 40 rows", rows(40, group(3))),
    Design("3 treated rows of low variance, n = 40", rows(40, group(3), spread=lambda x: 1 - 0.8 * x)),
    Design("lognormal errors, a group of 10 in 60", rows(60, group(10), skewed)),
    Design("exponential errors, a group of 8 in 40", rows(40, group(8), exponential)),
    Design(
        "lognormal errors, 20 in 200 with 3 times the spread",
        rows(200, group(20), skewed, lambda x: 1 + 2 * x),
    ),
    Design(
        "lognormal errors, 10 in 60 with 3 times the spread", rows(60, group(10), skewed, lambda x: 1 + 2 * x)
    ),
    Design(
        "exponential errors that grow with a lognormal x, n = 100", rows(100, lognormal, exponential, itself)
    ),
    Design("lognormal errors that grow with a lognormal x, n = 30", rows(30, lognormal, skewed, itself)),
    Design("the mean of a lognormal, n = 30", rows(30, errors=skewed), "y ~ 1", term="(Intercept)"),
    Design("6 equal clusters", clusters([20] * 6), fields=BY_CLUSTER),
    Design("12 unequal clusters, 4 treated", clusters(UNEQUAL, 4), fields=BY_CLUSTER),
    Design("12 unequal clusters, 2 treated", clusters(UNEQUAL, 2), fields=BY_CLUSTER),
    Design("50 clusters", clusters([10] * 50), fields=BY_CLUSTER),
    Design(
        "difference in differences, 5 of 20 states treated",
        differences(20, 5, 6),
        "y ~ x + factor(g) + factor(t)",
        BY_CLUSTER,
    ),
    _series("AR(1) errors and x at 0.76, n = 100", rows(100, AR, AR)),
    _series("AR(1) errors at 0.76 on a trend, n = 100", rows(100, trend, AR)),
    _series("AR(1) errors and x at 0.76, n = 100, by blocks", rows(100, AR, AR), scheme="block"),
    _series("AR(2) errors at 0.5 and 0.3, n = 100", rows(100, AR, autoregression(0.5, 0.3))),
    _series("AR(1) errors at 0.9 on a trend, n = 50", rows(50, trend, autoregression(0.9))),
    _series("AR(1) errors whose spread changes with x, n = 100", rows(100, AR, AR, np.abs)),
    _series("independent errors taken as a series, n = 50", rows(50)),
    Design("a lagged response at 0.5, n = 100", lagged, "y ~ lag(y)", IN_ORDER, "lag(y)", 0.5),
    _derived("a ratio of coefficients, n = 50", two_slopes(50), "y ~ x + z", "x / z", 0.5),
    _derived("a turning point, n = 60", parabola, "y ~ x + I(x^2)", "-x / (2 * I(x^2))", 7),
    _derived("the exponential of a slope, n = 20", two_slopes(20), "y ~ x + z", "exp(x)", np.e),
    _new("a new observation, n = 30", rows(30), 1, normal),
    _new("a new observation with lognormal errors, n = 200", rows(200, errors=skewed), 1, skewed),
    _new(
        "a new observation at the wide end of a fan, n = 200", rows(200, uniform, spread=itself), 9, normal, 9
    ),
    _new("a new observation at its narrow end", rows(200, uniform, spread=itself), 2, normal, 2),
    Design("logistic, n = 60", events(60), fields=LOGISTIC, truth=1),
    Design("logistic, 10 treated of 60", events(60, group(10), -0.5), fields=LOGISTIC, truth=1),
    Design("logistic, rare events, n = 300", events(300, base=-3), fields=LOGISTIC, truth=1),
    Design("logistic, 30 clusters", clustered_events(30, 8), fields=LOGISTIC | BY_CLUSTER),
    Design("logistic, 12 clusters, 4 treated", clustered_events(12, 20, 4), fields=LOGISTIC | BY_CLUSTER),
]
