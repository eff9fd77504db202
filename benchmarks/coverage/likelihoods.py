"""Designs for times to an event, ordinal responses, mixed models, matched sets and many instruments."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, gammainc
from scipy.special import gamma as gamma_function

from benchmarks.coverage.design import Design, statistic
from benchmarks.coverage.simulators import Sampler, Simulator, normal
from benchmarks.simulation import Columns

_COX, _SLOPES, _INTERCEPTS = "Surv(y, event) ~ x", "y ~ x + (1 + x | g)", "y ~ x + (1 | g)"
_HORIZON, _SHAPES = 1.5, (0.7, 2.0)
_LEFT_OUT = {"bias_correction": "leave_one_out"}


def _censored(random: Generator, times: np.ndarray, **columns: np.ndarray) -> Columns:
    ends = random.uniform(0, 4, len(times))
    return {"y": np.minimum(times, ends), "event": (times < ends) * 1.0, **columns}


def proportional(rows: int) -> Simulator:
    """The log hazard ratio of x is 0.5."""

    def simulate(random: Generator) -> Columns:
        x, z = normal(random, rows), normal(random, rows)
        return _censored(random, random.exponential(np.exp(-0.5 * x - 0.5 * z)), x=x, z=z)

    return simulate


def crossing(rows: int) -> Simulator:
    """The arms' times are Weibull with `_SHAPES`, so one hazard falls and the other rises."""

    def simulate(random: Generator) -> Columns:
        arm = random.integers(2, size=rows)
        return _censored(random, random.weibull(np.take(_SHAPES, arm)), x=arm * 1.0)

    return simulate


def _restricted_mean(shape: float) -> float:
    return float(gamma_function(1 + 1 / shape) * gammainc(1 / shape, _HORIZON**shape))


def confounded(random: Generator) -> Columns:
    """The treatment does nothing, but goes to those at more risk."""
    z = normal(random, 200)
    x = (random.random(len(z)) < expit(0.7 * z)) * 1.0
    return _censored(random, random.exponential(np.exp(-0.7 * z)), x=x, z=z)


def graded(slope: float, spread: float = 1.0) -> Simulator:
    """The latent errors' spread is `spread` where x is 1. The levels are symmetric about a latent 0."""

    def simulate(random: Generator) -> Columns:
        x = (random.random(100) < 0.3) * 1.0
        latent = slope * x + random.logistic(size=len(x)) * np.where(x, spread, 1)
        return {"y": np.digitize(latent, [-2, -0.6, 0.6, 2]) * 1.0, "x": x}

    return simulate


def repeated(groups: int, intercept_sd: float, slope_sd: float = 0.0, effects: Sampler = normal) -> Simulator:
    """Ten rows in each group, with errors whose SD is 1."""

    def simulate(random: Generator) -> Columns:
        g, x = np.arange(groups).repeat(10), np.tile(np.linspace(-1.5, 1.5, 10), groups)
        own = intercept_sd * effects(random, groups)[g] + slope_sd * effects(random, groups)[g] * x
        return {"y": own + normal(random, len(g)), "x": x, "g": g * 1.0}

    return simulate


def _exponential(random: Generator, count: int) -> np.ndarray:
    return random.exponential(size=count) - 1


def matched(random: Generator) -> Columns:
    """The log odds ratio is 1, and the sets' own levels go with x."""
    g, levels = np.arange(100).repeat(8), normal(random, 100)
    x = 0.5 * levels[g] + normal(random, len(g))
    return {"y": (random.random(len(g)) < expit(levels[g] + x)) * 1.0, "x": x, "g": g * 1.0}


def judged(random: Generator) -> Columns:
    """Each of 40 judges has 20 rows, and the first stage's expected F is 4."""
    g = np.arange(40).repeat(20)
    v, u = random.normal(size=(2, len(g)))
    return {"y": 0.8 * v + 0.6 * u, "x": np.sqrt(3 / 20) * normal(random, 40)[g] + v, "g": g * 1.0}


_GAIN = _restricted_mean(_SHAPES[1]) - _restricted_mean(_SHAPES[0])
_FITTED_GAIN = -0.032
"""What a Cox model makes of that gain, by R's coxph and survfit on a million rows."""
_RMST_EFFECT = {"effects": [{"of": "x", "time": _HORIZON, "scale": "rmst", "name": "it"}]}
_ORDINAL = {"model": "ordinal"}
DESIGNS = [
    Design("Cox, n = 80", proportional(80), f"{_COX} + z", truth=0.5),
    Design(
        "Cox: a restricted mean's gain, though hazards cross, n = 120",
        crossing(120),
        _COX,
        _RMST_EFFECT,
        "it",
        _GAIN,
    ),
    Design("the same, against the model's own limit", crossing(120), _COX, _RMST_EFFECT, "it", _FITTED_GAIN),
    Design("Cox with propensity weights, n = 200", confounded, _COX, {"propensity": "x ~ z"}),
    statistic(
        "a restricted mean's gain as a statistic, n = 120",
        crossing(120),
        f"rmst(y[x == 1], event[x == 1], {_HORIZON}) - rmst(y[x == 0], event[x == 0], {_HORIZON})",
        _GAIN,
    ),
    statistic(
        "median survival, n = 60",
        crossing(120),
        "median_survival(y[x == 0], event[x == 0])",
        np.log(2) ** (1 / _SHAPES[0]),
    ),
    Design("ordinal, n = 100", graded(0.8), fields=_ORDINAL, truth=0.8),
    Design("ordinal: odds that are not proportional, n = 100", graded(0, 2.5), fields=_ORDINAL),
    Design(
        "ordinal: the effect on the top level, n = 100",
        graded(0.8),
        fields=_ORDINAL | {"effects": [{"of": "x", "level": 4, "name": "it"}]},
        term="it",
        truth=expit(-1.2) - expit(-2),
    ),
    Design("mixed: a slope, 18 groups", repeated(18, 1, 0.6), _SLOPES),
    Design("mixed: the slopes' SD, 18 groups", repeated(18, 1, 0.6), _SLOPES, term="sd__x", truth=0.6),
    Design("mixed: an ICC of 0.5, 18 groups", repeated(18, 1), _INTERCEPTS, term="icc", truth=0.5),
    Design("mixed: an ICC of 0.1, 10 groups", repeated(10, 1 / 3), _INTERCEPTS, term="icc", truth=0.1),
    Design("mixed: a slope that varies unmodelled, 18 groups", repeated(18, 1, 0.6), _INTERCEPTS),
    Design(
        "mixed: the SD of skewed effects, 18 groups",
        repeated(18, 1, effects=_exponential),
        _INTERCEPTS,
        term="sd__(Intercept)",
        truth=1,
    ),
    Design("conditional logit, 100 sets of 8", matched, "y ~ x | g", {"model": "logistic"}, truth=1),
    Design("40 dummies as instruments, F = 4, leaving one out", judged, "y ~ 1 | x ~ factor(g)", _LEFT_OUT),
    Design(
        "the same, clustered by the dummies' groups",
        judged,
        "y ~ 1 | x ~ factor(g)",
        _LEFT_OUT | {"cluster": "g"},
    ),
]
