"""Designs for staggered adoption. The effect grows by 1 a period, and a unit's errors persist."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from benchmarks.coverage.design import Design
from benchmarks.coverage.simulators import autoregression, normal, thinned
from benchmarks.simulation import Columns

_PERIODS = _NEVER = 10


def _design(name: str, starts: list[int], is_untidy: bool = False, earlier_periods: bool = False) -> Design:
    """`starts` has each unit's. An untidy panel has a covariate, and loses a fifth of its rows."""
    g, period = np.mgrid[: len(starts), :_PERIODS].reshape(2, -1)
    effects = np.maximum(period - np.array(starts)[g] + 1, 0)
    d = (effects > 0) * 1.0

    def simulate(random: Generator) -> Columns:
        x = normal(random, len(g)) + d
        errors = np.concatenate([autoregression(0.6)(random, _PERIODS) for _ in starts])
        y = effects + normal(random, len(starts))[g] + np.sin(period) + errors
        columns = {"y": y + is_untidy * x, "d": d, "x": x, "g": g * 1.0, "period": period * 1.0}
        return thinned(columns, random.random(len(g)) >= 0.2 * is_untidy)

    return Design(
        f"{'jointly: ' * earlier_periods}adoption: {name}",
        simulate,
        f"y ~ d{' + x' * is_untidy} | g + period",
        term="adoption$average",
        truth=effects[(d > 0) & (period < max(starts))].mean(),
        earlier_periods=earlier_periods,
    )


_COHORTS = [3, 5, 7, _NEVER] * 15
_TWO = [4, 6] + [_NEVER] * 38
DESIGNS = [
    _design("growing effects, 60 units", _COHORTS),
    _design("no never-treated, 45 units", [3, 5, 7] * 15),
    _design("unbalanced, with a covariate", _COHORTS, is_untidy=True),
    _design("2 of 40 treated", _TWO),
    replace(_design("a time that 1 treated unit reaches", _TWO), term="adoption$since::4", truth=5),
    _design("8 cohorts of one, and 22 never treated", [*range(2, 10)] + [_NEVER] * 22),
    _design("the earlier periods, 60 units", _COHORTS, earlier_periods=True),
]
