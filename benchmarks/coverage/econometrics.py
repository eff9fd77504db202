"""Designs for instruments, two-way clusters and event studies."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks.coverage.design import Design
from benchmarks.coverage.simulators import Simulator, autoregression, normal
from benchmarks.simulation import Columns

BOTH_WAYS = {"cluster": ["g", "h"]}
_STUDY = "y ~ i(period, treated, ref = -1) | g + period"


def instrumented(n: int, strength: float, count: int = 1, size: int = 1, uneven: bool = False) -> Simulator:
    """`strength` is the first stage's expected F. Clusters of `size` rows share instruments and errors."""

    def simulate(random: Generator) -> Columns:
        g = np.arange(n) // size
        z = random.normal(size=(count, n // size))[:, g]
        v, u, other = (random.normal(size=(3, n)) + random.normal(size=(3, n // size))[:, g]) / np.sqrt(2)
        slope = np.sqrt((strength - 1) * (1 + size) / 2 / n)
        errors = (0.8 * v + 0.6 * u) * (np.abs(z[0]) + 0.3 if uneven else 1)
        columns = {"x": slope * z.sum(axis=0) + v, "e": slope * (z[0] - z[-1]) + 0.5 * u + other, "y": errors}
        return columns | {"g": g * 1.0} | {f"z{j}": each for j, each in enumerate(z)}

    return simulate


def crossed(firms: int, years: int, shared: float = 1.0, binary: bool = False) -> Simulator:
    def simulate(random: Generator) -> Columns:
        g, h = np.mgrid[:firms, :years].reshape(2, -1)
        z, v, errors = (
            shared * (normal(random, firms)[g] + normal(random, years)[h]) + normal(random, len(g))
            for _ in range(3)
        )
        y = (random.random(len(g)) < expit(errors)) * 1.0 if binary else errors
        return {"y": y, "x": z + 0.5 * v, "z0": z, "g": g * 1.0, "h": h * 1.0}

    return simulate


def event_study(units: int, treated: int) -> Simulator:
    """Eight periods with persistent errors, and no effect."""

    def simulate(random: Generator) -> Columns:
        g, period = np.mgrid[:units, -4:4].reshape(2, -1) * 1.0
        y = autoregression(0.6)(random, len(g))
        return {"y": y, "g": g, "period": period, "treated": (g < treated) * 1.0}

    return simulate


def staggered(random: Generator) -> Columns:
    """Three cohorts and the never treated, with an effect that grows by 1 a period. Its mean is 17/6."""
    g, period = np.mgrid[:60, 1:9].reshape(2, -1)
    cohort = np.array([3, 5, 7, 0])[g % 4]
    d = (cohort > 0) * (period >= cohort) * 1.0
    y = d * (period - cohort + 1) + autoregression(0.6)(random, len(g))
    return {"y": y, "d": d, "g": g * 1.0, "period": period * 1.0, "cohort": cohort * 1.0}


def _instruments(
    name: str, n: int, strength: float, count: int = 1, size: int = 1, uneven: bool = False, left: str = "x"
) -> Design:
    formula = f"y ~ 1 | {left} ~ {' + '.join(f'z{j}' for j in range(count))}"
    name = f"{count} instrument{'s' * (count > 1)}, F = {strength:g}, {name}"
    fields = ({"cluster": "g"} if size > 1 else {}) | ({"bias_correction": "none"} if count > 8 else {})
    return Design(name, instrumented(n, strength, count, size, uneven), formula, fields)


DESIGNS = [
    *(_instruments("n = 200", 200, strength) for strength in (3, 10, 100)),
    _instruments("uneven spread, n = 50", 50, 5, uneven=True),
    _instruments("20 clusters", 200, 5, size=10),
    *(_instruments("n = 200", 200, strength, 4) for strength in (2, 10, 50)),
    _instruments("uneven spread, n = 500", 500, 3, 15, uneven=True),
    _instruments("25 clusters", 200, 4, 3, size=8),
    *(_instruments("two terms, n = 200", 200, 5, count, left="x + e") for count in (2, 4)),
    *(Design(f"two-way, {g} × {h}", crossed(g, h), fields=BOTH_WAYS) for g, h in ((30, 10), (12, 8))),
    Design("two-way, 30 × 10 with no dependence", crossed(30, 10, 0), fields=BOTH_WAYS),
    Design(
        "two-way, logistic, 30 × 10", crossed(30, 10, binary=True), fields=BOTH_WAYS | {"model": "logistic"}
    ),
    Design("two-way, an instrument, 30 × 10", crossed(30, 10), "y ~ 1 | x ~ z0", BOTH_WAYS),
    Design("two-way, a mean, 30 × 10", crossed(30, 10), None, BOTH_WAYS | {"derived": {"x": "mean(y)"}}),
    Design("jointly: two-way, 30 × 10", crossed(30, 10), "y ~ x + z0", BOTH_WAYS, joint=["x = 0", "z0 = 0"]),
    *(
        Design(
            f"an event study's band, {treated} of 40 treated",
            event_study(40, treated),
            _STUDY,
            {"cluster": "g"},
            together=True,
        )
        for treated in (20, 6)
    ),
    Design(
        "staggered starts, with an effect for each cohort and period",
        staggered,
        "y ~ d:factor(cohort):factor(period) | g + period",
        {"cluster": "g", "effects": [{"of": "d", "among": "d == 1", "name": "x"}]},
        truth=17 / 6,
    ),
    Design(
        "jointly: an event study's earlier periods, 10 of 40 treated",
        event_study(40, 10),
        _STUDY,
        {"cluster": "g"},
        "period::0:treated",
        joint=["before(period) = 0"],
    ),
]
