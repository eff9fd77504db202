"""A table in which each given setting matters: ignoring it would give the wrong estimate or the wrong SD."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.random import Generator
from scipy.linalg import hadamard

from benchmarks.coverage.simulators import autoregression, thinned
from benchmarks.simulation import Columns
from bootfit.arrays import Floats
from bootfit.stats.resampling.scheme import scheme_named

ROWS = 600
COLUMNS = {
    "weights": "w",
    "counts": "n",
    "cluster": "g",
    "strata": "s",
    "order_by": "t",
    "panel": "p",
    "absorbed": "a",
    "propensity": "treated",
    "calibrate": "u",
    "population": "size",
    "replicate_weights": "rep*",
}
STAGGERED = "a + year"
"""Absorbed units and times, with a treatment d that starts at different times."""
CROSSED = "a + b"
"""Absorbed factors, the second of which cuts across every other group."""
TWO_WAY = "g, h"
"""Clusters, the second of which cut across every other group."""
MIXED, CONDITIONAL = "mixed", "conditional"
"""Models that a formula asks for. Their groups are g, which they resample unasked."""
LEFT_OUT = "left out"
"""The instrument v, with its leave-one-out correction."""
RESPONSES: dict[str, Callable[[Floats, Generator], Floats]] = {
    "linear": lambda linear, _: linear,
    "logistic": lambda linear, random: (0.5 * linear + random.logistic(size=len(linear)) > 0) * 1.0,
    "probit": lambda linear, random: (0.3 * linear + random.normal(size=len(linear)) > 0) * 1.0,
    "poisson": lambda linear, random: random.poisson(np.exp(0.5 + 0.2 * linear)) * 1.0,
    "negative_binomial": lambda linear, random: random.poisson(random.gamma(3, np.exp(0.2 * linear))) * 1.0,
    "gamma": lambda linear, random: random.gamma(4, np.exp(0.2 * linear)),
    "quantile": lambda linear, _: linear,
    "cox": lambda linear, random: random.exponential(15 * np.exp(-0.2 * linear)),
    "ordinal": lambda linear, random: (
        3.0 * np.digitize(0.5 * linear + random.logistic(size=len(linear)), _CUTS)
    ),
}
"""From the linear response to each model's."""
RESPONSES |= {MIXED: RESPONSES["linear"], CONDITIONAL: RESPONSES["logistic"]}
_CUTS = (-1.5, 0, 2)
_PERIODS, _CROSSING_ROWS = 6, 20
_ALIKE_ERRORS = ("residual", "sieve")
FAY, _HALF_SAMPLES = 0.5, 32


def simulate(settings: Mapping[str, str], random: Generator, times: int = 1) -> Columns:
    """`times` as many rows from the same population, or all of a finite one."""
    if settings.get("model") in (MIXED, CONDITIONAL):
        settings = {"cluster": "g", **settings}
    if "replicate_weights" in settings:
        columns = _with_half_samples(_drawn({"cluster": "g", **settings}, random, times))
    elif "population" in settings:
        whole = _drawn(settings, np.random.default_rng(0), 2)
        whole["inverse_share"] = np.full(len(whole["y"]), 2.0)
        columns = whole if times > 1 else _half_of(whole, settings, random)
    else:
        columns = _drawn(settings, random, times)
    if settings.keys() & {"counts", "units"}:
        roles = [COLUMNS[role] for role in settings if COLUMNS.get(role) in columns]
        others = [name for name in ("b", "h", "year", "d") if name in columns] + ["v"] * (
            "instruments" in settings
        )
        counted = _counted(columns, roles + others)
        return counted | {"trials": np.ones(len(counted["n"])) if "counts" in settings else counted["n"]}
    if "order_by" in settings:
        kept = random.random(len(columns["y"])) > 0.1 * ("panel" in settings)
        return {name: values[::-1] for name, values in thinned(columns, kept).items()}
    return columns


def _with_half_samples(columns: Columns) -> Columns:
    """Fay's weights for clusters that the job does not declare."""
    pair, side = np.divmod(columns["g"].astype(int), 2)
    signs = hadamard(_HALF_SAMPLES)[:, 1 + pair % (_HALF_SAMPLES - 1)] * (2 * side - 1)
    return columns | {f"rep{k}": columns["w"] * (1 + (1 - FAY) * each) for k, each in enumerate(signs, 1)}


def _half_of(whole: Columns, settings: Mapping[str, str], random: Generator) -> Columns:
    """Half of each stratum's units, without replacement."""
    rows = np.arange(len(whole["y"]))
    units = whole["g"] if "cluster" in settings else whole["p"] if "panel" in settings else rows
    strata = whole["s"] if "strata" in settings else np.zeros(len(rows))
    kept, sizes = np.zeros(len(rows), bool), np.zeros(len(rows))
    for stratum in np.unique(strata):
        own = np.unique(units[strata == stratum])
        kept |= np.isin(units, random.permutation(own)[: len(own) // 2])
        sizes[strata == stratum] = len(own)
    return thinned(whole | {"size": sizes}, kept)


def _drawn(settings: Mapping[str, str], random: Generator, times: int) -> Columns:
    """Its slopes are near 1 for x and 2 for z."""
    rows = np.arange(ROWS * times * (2 if "panel" in settings and "cluster" in settings else 1))
    groups, scheme = _groups(settings, rows), _scheme(settings)
    series = autoregression(0.5 if scheme and scheme_named(scheme).is_for_series() else 0.0)
    x, other, errors = (series(random, len(rows)) for _ in range(3))
    slopes = np.ones(len(rows))
    for role in (role for role in ("panel", "cluster", "absorbed", "strata") if role in settings):
        codes = groups[COLUMNS[role]]
        # A population's strata are the same in every sample.
        fixed = np.random.default_rng(0).normal(size=(3, 10))[:, codes % 10]
        shared = fixed if role == "strata" else random.normal(size=(3, codes.max() + 1))[:, codes]
        if scheme not in _ALIKE_ERRORS:
            x, errors = x + 0.7 * shared[0], errors + shared[1] + (role == "absorbed") * shared[0]
            slopes += 0.4 * shared[2] * (role != "absorbed")
    crossed = settings.get("absorbed") == CROSSED
    # Effects that an uneven spread multiplied could not be absorbed, and would be undeclared clusters.
    additive = np.zeros(len(rows))
    if crossed:
        groups["b"] = random.integers(len(rows) // _CROSSING_ROWS, size=len(rows))
        additive = random.normal(size=len(rows))[groups["b"]]
        # A statistic absorbs nothing, so effects in x would be clusters that its job does not declare.
        x = x + 0.7 * additive * ("statistics" not in settings.values())
    if settings.get("cluster") == TWO_WAY:
        groups["h"] = random.integers(len(rows) // _CROSSING_ROWS, size=len(rows))
        effects = random.normal(size=(2, len(rows)))[:, groups["h"]]
        x, errors = x + 0.7 * effects[0], errors + effects[1]
    instrument = x
    if "instruments" in settings:
        confounder = random.normal(size=len(rows))
        x, errors = x + confounder, errors + (np.roll(confounder, 1) if "panel" in settings else confounder)
    cause = np.roll(x, 1) if "panel" in settings else x
    z, weights = 0.5 * cause + other, np.exp(0.4 * random.normal(size=len(rows)))
    if scheme not in _ALIKE_ERRORS:
        weights, errors = weights * np.exp(0.3 * np.tanh(errors)), errors * np.sqrt(0.5 + 0.5 * np.abs(z))
    elif "weights" in settings:
        errors = errors / np.sqrt(weights)
    if settings.get("model") in (MIXED, CONDITIONAL):
        weights = weights[np.searchsorted(groups["g"], groups["g"])]
    further: Columns = {}
    if "propensity" in settings:
        further["treated"] = 1.0 * (0.5 * z - 1 > random.logistic(size=len(rows)))
        slopes += further["treated"] - 0.5
    if "calibrate" in settings:
        further["u"] = 1.0 * (cause * errors > 0)
    if settings.get("absorbed") == STAGGERED:
        further["year"] = rows % _PERIODS * 1.0
        since = further["year"] - random.choice([2, 3, 4, _PERIODS], len(rows))[groups["a"]]
        further["d"] = 1.0 * (since >= 0)
        additive = further["d"] * (since + 1) + np.sin(further["year"])
    model = settings.get("model", "logistic" if "units" in settings else "linear")
    y = RESPONSES[model](slopes * cause + 2 * z + 1.5 * (errors + additive), random)
    return {"y": y, "x": x, "z": z, "v": instrument, "w": 50 * weights, **further} | {
        name: each * 1.0 for name, each in groups.items()
    }


def _scheme(settings: Mapping[str, str]) -> str | None:
    """The rows are a dependent series if the job says so."""
    one_series = "order_by" in settings and not settings.keys() & {"cluster", "panel"}
    return settings.get("scheme") or ("sieve" if one_series else None)


def _groups(settings: Mapping[str, str], rows: np.ndarray) -> dict[str, np.ndarray]:
    """Levels of two rows lie in series, which lie in clusters. A stratum holds two of the largest in use."""
    level = _PERIODS if "panel" in settings else 2
    # The gamma model is refused as biased if its levels are small, and sampling would halve them.
    if settings.get("model") == "gamma" or "population" in settings:
        level = _CROSSING_ROWS
    if settings.get("absorbed") == STAGGERED:
        level = _PERIODS
    cluster = _PERIODS * (2 if "panel" in settings else 1)
    sizes = {"cluster": cluster, "panel": _PERIODS, "absorbed": level}
    unit = max((size for role, size in sizes.items() if role in settings), default=1)
    time = rows % _PERIODS if settings.keys() & {"cluster", "panel"} else rows
    return {COLUMNS[role]: rows // size for role, size in sizes.items()} | {
        "s": rows // (2 * unit * (2 if "population" in settings else 1)),
        "t": time,
    }


def _counted(columns: Columns, roles: list[str]) -> Columns:
    """Coarse values, so that rows repeat, and then each distinct row once."""
    names = ["y", "x", "z", *roles]
    steps = {"x": 2, "z": 2, "w": 50, "y": 1 if np.isin(columns["y"], (0, 1)).all() else 3}
    coarse = [np.ceil(columns[name] / steps.get(name, 1)) * steps.get(name, 1) for name in names]
    distinct, counts = np.unique(np.column_stack(coarse), axis=0, return_counts=True)
    return dict(zip(names, distinct.T.copy(), strict=True)) | {"n": counts * 1.0}
