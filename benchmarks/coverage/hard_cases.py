"""Designs on which simpler intervals miss, or are far too wide."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, ndtri, softmax

from benchmarks.coverage.design import Design, statistic
from benchmarks.coverage.econometrics import BOTH_WAYS, crossed, instrumented
from benchmarks.coverage.quantities import explained
from benchmarks.coverage.samples import survey
from benchmarks.coverage.simulators import (
    Sampler,
    Simulator,
    autoregression,
    clusters,
    group,
    lognormal,
    normal,
    revenue,
    rows,
    with_arms,
)
from benchmarks.simulation import Columns
from bootfit.arrays import Floats

_MEANS = "mean(y[x == 1]) - mean(y[x == 0])"
_AR = autoregression(0.7)
_LONG_TAILED = np.exp(ndtri((np.arange(5000) + 0.5) / 5000))
"""A finite population of lognormal values, in which a log-linear fit exists."""


def purchases(random: Generator, n: int) -> Floats:
    return (random.random(n) < 0.05) * random.lognormal(0, 1.2, n)


def share_of(chance: float) -> Sampler:
    return lambda random, n: (random.random(n) < chance) * 1.0


def with_a_refund(random: Generator, n: int) -> Floats:
    return np.append(10 * revenue(random, n - 1), -0.01)


def inverse_probability(random: Generator) -> Columns:
    """A confounder raises y and the chance of a treatment that does nothing. The weights are exact."""
    z = normal(random, 500)
    chance = expit(z - 1)
    x = (random.random(500) < chance) * 1.0
    return {"x": x, "y": z + normal(random, 500), "w": x / chance + (1 - x) / (1 - chance)}


def linear_counts(random: Generator) -> Columns:
    x = random.choice(_LONG_TAILED, 100)
    return {"x": x, "y": random.poisson(1 + x) * 1.0}


def _log_linear_slope() -> float:
    """The slope that solves Poisson's score equations in the population of `linear_counts`."""
    x = _LONG_TAILED
    return float(brentq(lambda slope: softmax(slope * x) @ x - np.average(x, weights=1 + x), 0, 1))


def few_events(random: Generator) -> Columns:
    """The arms expect 4.5 and 18 events."""
    x = group(50)(random, 100)
    return {"x": x, "y": random.poisson(np.where(x, 0.09, 0.36)) * 1.0}


@cache
def _schools() -> tuple[Floats, Floats, Floats]:
    """Each of 750 districts' number of schools, and every school's score and enrolment.

    Most districts have a few schools, and one has 195. Large districts' schools are larger and score less.
    """
    random = np.random.default_rng(0)
    sizes = np.ceil(np.exp(1.1 + 1.3 * ndtri((np.arange(750) + 0.5) / 750)))
    district = np.repeat(np.arange(750), sizes.astype(int))
    log_size, count = np.log(sizes)[district], len(district)
    scores = 720 - 20 * log_size + 95 * normal(random, 750)[district] + 70 * normal(random, count)
    return sizes, scores, np.round(np.exp(5.5 + 0.2 * log_size + 0.6 * normal(random, count)))


def two_stages(random: Generator) -> Columns:
    """40 districts, then up to 5 schools of each, so that the weights are very uneven."""
    sizes, scores, enrolments = _schools()
    districts = random.integers(len(sizes), size=40)
    starts, counts = (np.cumsum(sizes) - sizes)[districts].astype(int), sizes[districts].astype(int)
    taken = np.minimum(counts, 5)
    within = np.concatenate([random.permutation(count)[:5] for count in counts])
    g = np.repeat(np.arange(40), taken)
    schools, weights = starts[g] + within, len(sizes) / 40 * counts / taken
    return {"y": scores[schools], "n": enrolments[schools], "g": g * 1.0, "w": weights[g]}


def subpopulation(random: Generator) -> Columns:
    """x marks 3% of a survey's rows."""
    columns = survey(15, 2, 20)(random)
    count = len(columns["y"])
    return columns | {"x": share_of(0.03)(random, count), "w": random.lognormal(0, 0.5, count)}


def uneven_clusters(random: Generator) -> Columns:
    """40 clusters with a lognormal number of rows, 10 on average. The rows' mean is 5."""
    sizes = 1 + random.poisson(9 * random.lognormal(-(1.3**2) / 2, 1.3, 40))
    columns = clusters(list(sizes))(random)
    return columns | {"y": 5 + columns["y"]}


def slopes_by_year(random: Generator) -> Columns:
    columns = crossed(200, 4)(random)
    slopes = 0.3 * normal(random, 4)[columns["h"].astype(int)]
    return columns | {"y": columns["y"] + slopes * columns["x"]}


def _both_ways(name: str, simulate: Simulator, **fields: object) -> list[Design]:
    """A difference of means that is truly 0, written in the two ways that must agree."""
    return [
        statistic(f"{name}, as a statistic", simulate, _MEANS, 0, **fields),
        Design(f"{name}, as a coefficient", simulate, fields=fields),
    ]


def _two_quantiles(name: str, simulate: Simulator, share: float, **fields: object) -> Design:
    text = f"quantile(y[x == 1], {share}) - quantile(y[x == 0], {share})"
    return statistic(f"a difference of {name}", simulate, text, 0, **fields)


_EIGHT_ARMS = {f"arm{arm}": f"mean(y[arm == {arm}]) - mean(y[arm == 0])" for arm in range(1, 8)}
_BEST_OF_EIGHT = f"pmax({', '.join(f'mean(y[arm == {arm}])' for arm in range(8))})"
_COHENS_D = "(mean(y[x == 1] + 0.5) - mean(y[x == 0])) / sqrt((var(y[x == 1]) + var(y[x == 0])) / 2)"
_TWO_STAGES, _SURVEY = {"cluster": "g", "weights": "w"}, {"strata": "s", "cluster": "g"}
DESIGNS = [
    *_both_ways("5% buy, 200 against 1,800", rows(2000, group(200), purchases)),
    Design(
        "5% buy, 8 arms of 250 together, as statistics",
        with_arms(rows(2000, errors=purchases), [1 / 8] * 8),
        None,
        {"derived": _EIGHT_ARMS, "simultaneous": True},
        together=True,
    ),
    *_both_ways("1% convert, 200 against 1,800", rows(2000, group(200), share_of(0.01))),
    *_both_ways("inverse-probability weights, n = 500", inverse_probability, weights="w"),
    *_both_ways("a step in an AR(0.7) series of 120", rows(120, group(60), _AR), order_by="t"),
    statistic(
        "a lift with a refund of a cent, 200 against 1,800",
        rows(2000, group(200), with_a_refund),
        "mean(y[x == 1]) / mean(y[x == 0]) - 1",
        1800 / (1799 - 0.01 / np.exp(0.72)) - 1,
    ),
    _two_quantiles("medians, 4 of 12 clusters treated", clusters([20] * 12, 4), 0.5, cluster="g"),
    _two_quantiles("0.9 quantiles, 15 of 200 treated", rows(200, group(15)), 0.9),
    _two_quantiles("95th percentiles, 100 against 1,900", rows(2000, group(100), lognormal), 0.95),
    _two_quantiles("99th percentiles, 100 against 1,900", rows(2000, group(100), lognormal), 0.99),
    statistic("the median of an AR(0.7) series of 120", rows(120, errors=_AR), "median(y)", 0, order_by="t"),
    Design(
        "quantile: median, an AR(0.7) series of 120",
        rows(120, _AR, _AR),
        fields={"model": "quantile", "order_by": "t"},
    ),
    Design(
        "poisson: a wrong mean and a long-tailed x, n = 100",
        linear_counts,
        fields={"model": "poisson"},
        truth=_log_linear_slope(),
    ),
    statistic("a two-stage survey's mean", two_stages, "mean(y)", _schools()[1].mean(), **_TWO_STAGES),
    statistic("a two-stage survey's total", two_stages, "sum(n)", _schools()[2].sum(), **_TWO_STAGES),
    statistic("a survey's small subpopulation", subpopulation, "mean(y[x == 1])", 0, weights="w", **_SURVEY),
    Design("poisson: 4 or 5 events in an arm", few_events, fields={"model": "poisson"}, truth=np.log(0.25)),
    Design("two-way, 200 × 4", crossed(200, 4), fields=BOTH_WAYS),
    Design("two-way, 200 × 4, with slopes that vary by year", slopes_by_year, fields=BOTH_WAYS),
    statistic("two-way, a ratio, 30 × 10", crossed(30, 10), "mean(y + 4) / mean(x + 2)", 2, **BOTH_WAYS),
    Design("1 instrument, F = 14, n = 200", instrumented(200, 14), "y ~ 1 | x ~ z0"),
    statistic("a normal mean as a statistic, n = 10", rows(10), "mean(y)", 0),
    statistic("Cohen's d of 0.5, n = 30", rows(30, group(15)), _COHENS_D, 0.5),
    *(statistic(f"a normal median, n = {n}", rows(n), "median(y)", 0) for n in (31, 501)),
    statistic("a 0.9 quantile, n = 200", rows(200), "quantile(y, 0.9)", ndtri(0.9)),
    statistic("revenue, a 90/10 split, as a statistic", rows(2000, group(200), revenue), _MEANS, 0),
    statistic("the mean of 40 very uneven clusters", uneven_clusters, "mean(y)", 5, cluster="g"),
    statistic("the total of 40 very uneven clusters", uneven_clusters, "sum(y)", 2000, cluster="g"),
    statistic("a lognormal mean as a statistic, n = 30", rows(30, errors=lognormal), "mean(y)", np.exp(0.5)),
    statistic("a median, 40 strata of 2 clusters", survey(40, 2, 4), "median(y)", 0, **_SURVEY),
    Design(
        "an R² of 0.3 from 10 terms, n = 60",
        explained(60, 10, 0.3),
        "y ~ .",
        {"derived": {"it": "r_squared"}},
        "it",
        0.3,
    ),
    statistic("the best of 8 equal groups of 25", with_arms(rows(200), [1 / 8] * 8), _BEST_OF_EIGHT, 0),
    statistic("a recall of 0.95, 30 cases", rows(200, group(30), share_of(0.95)), "mean(y[x == 1])", 0.95),
    Design("12 clusters, 1 treated", clusters([20] * 12, 1), fields={"cluster": "g"}),
]
