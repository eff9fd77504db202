"""Designs for propensity weights, calibration, finite populations and published replicate weights."""

import numpy as np
from numpy.random import Generator
from scipy.linalg import hadamard
from scipy.special import expit

from benchmarks.coverage.design import Design, statistic
from benchmarks.coverage.simulators import Simulator, normal, thinned
from benchmarks.simulation import Columns

_PROPENSITY = {"propensity": "x ~ z"}
_TOTALS = {"calibrate": {"(Intercept)": 10_000, "u": 5000, "z": 10_000}}
_STRATA, _FAY, _BOOTSTRAPS = 15, 0.3, 100


def selected(strength: float, rows: int = 500) -> Simulator:
    """The treatment does nothing. Neither y nor the log of the cost's mean is linear in the confounder."""

    def simulate(random: Generator) -> Columns:
        z = normal(random, rows)
        return {
            "z": z,
            "x": (random.random(rows) < expit(strength * z)) * 1.0,
            "y": z + 0.2 * z**2 + normal(random, rows),
            "cost": random.gamma(3, 1 + 3 * expit(3 * z - 2)),
        }

    return simulate


def responding(clusters: int, size: int) -> Simulator:
    """Those with u = 1 answer twice as often. In the population y has a mean of 0, u of 0.5 and z of 1."""

    def simulate(random: Generator) -> Columns:
        g = np.arange(clusters).repeat(size)
        u, z = (random.random(len(g)) < 2 / 3) * 1.0, normal(random, len(g))
        z = z + 0.5 * normal(random, clusters)[g]
        y = 2 * u - 1 + z + 0.5 * normal(random, clusters)[g] + normal(random, len(g))
        return {"y": y, "u": u, "z": z + 1, "g": g * 1.0}

    return simulate


def half_of(units: int, size: int) -> Simulator:
    """From one population, in which the mean of y and its slope on x are exactly 0."""
    fixed, g = np.random.default_rng(0), np.arange(units).repeat(size)
    x, y = (normal(fixed, units)[g] + normal(fixed, len(g)) for _ in range(2))
    y = y - np.polyval(np.polyfit(x, y, 1), x)
    whole = {"y": y, "x": x, "g": g * 1.0, "size": np.full(len(g), float(units)), "w": np.full(len(g), 2.0)}
    return lambda random: thinned(whole, random.permutation(units)[g] < units // 2)


def published(kind: str) -> Simulator:
    """Two clusters of ten rows in each stratum, which only the replicate weights tell of."""

    def simulate(random: Generator) -> Columns:
        clusters = np.arange(2 * _STRATA)
        g, (stratum, side) = clusters.repeat(10), np.divmod(clusters, 2)
        x, y = (0.7 * normal(random, len(clusters))[g] + normal(random, len(g)) for _ in range(2))
        multipliers = {
            "jk1": (1 - np.eye(len(clusters))) * len(clusters) / (len(clusters) - 1),
            "fay": 1 + (1 - _FAY) * hadamard(_STRATA + 1)[:, 1 + stratum] * (2 * side - 1),
            "bootstrap": 2.0 * (random.integers(2, size=(_BOOTSTRAPS, _STRATA))[:, stratum] == side),
        }[kind]
        w = random.lognormal(3, 0.4, len(g))
        return {"y": y, "x": x, "w": w} | {f"rep{k}": w * each[g] for k, each in enumerate(multipliers, 1)}

    return simulate


def _supplied(kind: str, **more: float) -> dict[str, object]:
    return {"weights": "w", "replicate_weights": {"columns": "rep*", "type": kind, **more}}


DESIGNS = [
    Design("propensity: good overlap, n = 500", selected(0.6), fields=_PROPENSITY),
    Design("propensity: poor overlap, for all rows", selected(2), fields=_PROPENSITY),
    Design(
        "propensity: poor overlap, for the overlap",
        selected(2),
        fields={"propensity": {"formula": "x ~ z", "target": "overlap"}},
    ),
    Design(
        "propensity: doubly robust, with a wrong gamma model",
        selected(0.8),
        "cost ~ x + z",
        _PROPENSITY | {"model": "gamma", "effects": [{"of": "x", "name": "it"}]},
        "it",
    ),
    statistic(
        "propensity: a difference of medians",
        selected(0.6),
        "median(y[x == 1]) - median(y[x == 0])",
        0,
        **_PROPENSITY,
    ),
    statistic("calibrate: a mean, n = 200", responding(200, 1), "mean(y)", 0, **_TOTALS),
    statistic("calibrate: a mean, 30 clusters", responding(30, 10), "mean(y)", 0, cluster="g", **_TOTALS),
    Design("population: 100 of 200 rows", half_of(200, 1), fields={"population": "size"}),
    statistic(
        "population: a mean, 30 of 60 clusters",
        half_of(60, 10),
        "mean(y)",
        0,
        population="size",
        cluster="g",
        weights="w",
    ),
    Design("replicate weights: jk1, 30 clusters", published("jk1"), fields=_supplied("jk1")),
    Design("replicate weights: fay, 15 strata", published("fay"), fields=_supplied("fay", rho=_FAY)),
    Design("replicate weights: bootstrap, 15 strata", published("bootstrap"), fields=_supplied("bootstrap")),
    statistic("replicate weights: jk1, a median", published("jk1"), "median(y)", 0, **_supplied("jk1")),
]
