"""Statistics with no closed form, and analyses of several steps."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

from benchmarks.coverage.design import statistic
from benchmarks.coverage.simulators import Simulator, lognormal, normal
from benchmarks.simulation import Columns

_PROPENSITY = {"formula": "x ~ z", "model": "logistic"}
_WEIGHTS = "x / fitted(ps) + (1 - x) / (1 - fitted(ps))"
_DOUBLY_ROBUST = f"mean(predict(m, x = 1) - predict(m, x = 0) + (2 * x - 1) * ({_WEIGHTS}) * residuals(m))"


def scored(cases: int, rows: int, auc: float) -> Simulator:
    def simulate(random: Generator) -> Columns:
        y = (np.arange(rows) < cases) * 1.0
        return {"y": y, "x": normal(random, rows) + np.sqrt(2) * ndtri(auc) * y}

    return simulate


def amounts(rows: int) -> Simulator:
    return lambda random: {"y": random.lognormal(size=rows)}


def items(random: Generator) -> Columns:
    """Three that have half their variance in common."""
    trait = normal(random, 40)
    return {name: trait + normal(random, 40) for name in ("y", "x", "z")}


def confounded(random: Generator) -> Columns:
    """The treatment does nothing, and the outcome is not linear in the confounder."""
    z = normal(random, 200)
    return {
        "z": z,
        "x": (random.random(200) < expit(0.6 * z)) * 1.0,
        "y": z + 0.4 * z**2 + normal(random, 200),
    }


def endogenous(random: Generator) -> Columns:
    z, hidden = normal(random, 200), normal(random, 200)
    return {"z": z, "x": z + hidden, "y": hidden + normal(random, 200)}


def small_arm(random: Generator) -> Columns:
    return {"x": (np.arange(500) < 50) * 1.0, "y": lognormal(random, 500)}


_CAPPED = {"capped": "pmin(y, quantile(y, 0.99))"}
DESIGNS = [
    statistic("an AUC of 0.86, 15 cases of 100", scored(15, 100, 0.86), "auc(y, x)", 0.86),
    statistic("an AUC of 0.95, 30 cases of 150", scored(30, 150, 0.95), "auc(y, x)", 0.95),
    statistic("an F1 of 0.88, n = 60", scored(30, 60, 0.95), "f1(y, x > 1.163)", float(ndtr(1.163))),
    statistic("a lognormal's Gini, n = 100", amounts(100), "gini(y)", float(2 * ndtr(0.5**0.5) - 1)),
    statistic("a lognormal's IQR, n = 100", amounts(100), "IQR(y)", float(2 * np.sinh(ndtri(0.75)))),
    statistic("a poverty rate, n = 200", amounts(200), "mean(y < 0.6 * median(y))", float(ndtr(np.log(0.6)))),
    statistic("a trimmed mean, n = 40", items, "mean(y, trim = 0.2)", 0),
    statistic(
        "Spearman's correlation, n = 40", items, "cor(x, y, method = 'spearman')", 6 / np.pi * np.arcsin(0.25)
    ),
    statistic("Cronbach's alpha of 0.75, n = 40", items, "alpha(x, y, z)", 0.75),
    statistic(
        "a difference of capped means, 50 against 450",
        small_arm,
        "mean(capped[x == 1]) - mean(capped[x == 0])",
        0,
        columns=_CAPPED,
    ),
    statistic(
        "refitted propensity weights, n = 200",
        confounded,
        "m$x",
        0,
        models={"ps": _PROPENSITY, "m": {"formula": "y ~ x", "weights": _WEIGHTS}},
    ),
    statistic(
        "doubly robust, with a wrong outcome model, n = 200",
        confounded,
        _DOUBLY_ROBUST,
        0,
        models={"ps": _PROPENSITY, "m": "y ~ x + z"},
    ),
    statistic(
        "a control function, n = 200",
        endogenous,
        "m$x",
        0,
        models={"first": "x ~ z", "m": "y ~ x + residuals(first)"},
    ),
]
