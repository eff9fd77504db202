"""Designs with workers and firms absorbed, whose effects are found by iteration."""

import numpy as np
from numpy.random import Generator

from benchmarks.coverage.design import Design
from benchmarks.coverage.simulators import Simulator
from benchmarks.simulation import Columns

FORMULA = "y ~ x | worker + firm"
_WORKERS, _FIRMS = 300, 150


def careers(years: int, moving: float, treated: int = 0, counts: bool = False) -> Simulator:
    """Errors persist within a job and spread with x. With `treated`, x marks those firms' later years."""

    def simulate(random: Generator) -> Columns:
        worker, year = np.divmod(np.arange(_WORKERS * years), years)
        job = np.cumsum((year == 0) | (random.random(len(year)) < moving)) - 1
        firm = random.integers(_FIRMS, size=len(year))[job]
        effects = random.normal(size=_WORKERS)[worker] + random.normal(size=_FIRMS)[firm]
        x, errors = random.normal(size=(2, len(year))) + random.normal(size=(2, len(year)))[:, job]
        if treated:
            x = 1.0 * ((firm < treated) & (2 * year >= years))
            errors += random.normal(size=_FIRMS)[firm] * year / years
        else:
            x, errors = x + effects, errors * (1 + np.abs(x)) / 2
        y = (
            random.poisson(np.exp(2 + effects / 3) * (1 + np.tanh(errors) / 2))
            if counts
            else effects + errors
        )
        return {"y": 1.0 * y, "x": x, "worker": 1.0 * worker, "firm": 1.0 * firm}

    return simulate


DESIGNS = [
    Design("workers and firms absorbed, by worker", careers(4, 0.4), FORMULA, {"cluster": "worker"}),
    Design("workers and firms absorbed, 3 rows each, by row", careers(3, 1), FORMULA),
    Design("workers and firms absorbed, 12 firms treated", careers(6, 0.3, 12), FORMULA, {"cluster": "firm"}),
    Design(
        "poisson with workers and firms absorbed, by worker",
        careers(4, 0.8, counts=True),
        FORMULA,
        {"model": "poisson", "cluster": "worker", "replicates": 199},
    ),
]
