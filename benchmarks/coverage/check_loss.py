"""Designs for quantile regression."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from benchmarks.coverage.design import Design, jointly
from benchmarks.coverage.simulators import (
    Simulator,
    clusters,
    group,
    normal,
    rows,
    skewed,
    uniform,
    with_arms,
)
from benchmarks.simulation import Columns

SHIFT = 0.3


def rounded(n: int) -> Simulator:
    """Whole numbers with an SD of 2, where half the rows were moved by less than one before rounding."""

    def simulate(random: Generator) -> Columns:
        x = group(n // 2)(random, n)
        return {"x": x, "y": np.round(20 + SHIFT * x + 2 * normal(random, n))}

    return simulate


def counts(n: int) -> Simulator:
    """Poisson with means 2 and 3, which are also their medians."""

    def simulate(random: Generator) -> Columns:
        x = group(n // 2)(random, n)
        return {"x": x, "y": random.poisson(2 + x) * 1.0}

    return simulate


def _design(name: str, simulate: Simulator, truth: float = 0.0, term: str = "x", **fields: Any) -> Design:
    return Design(f"quantile: {name}", simulate, "y ~ x", {"model": "quantile", **fields}, term, truth)


DESIGNS = [
    *(_design(f"median, n = {n}", rows(n)) for n in (30, 200)),
    *(_design(f"0.95, n = {n:,}", rows(n), quantile=0.95) for n in (100, 1000)),
    _design("0.9, 15 treated of 200", rows(200, group(15)), quantile=0.9),
    _design("0.75, skewed errors, n = 100", rows(100, errors=skewed), quantile=0.75),
    _design("0.9, spread grows with x, n = 300", rows(300, uniform, spread=np.abs), ndtri(0.9), quantile=0.9),
    _design("median, rounded, against the unrounded shift, n = 1,000", rounded(1000), SHIFT),
    _design("median of counts, n = 200", counts(200), 1.0),
    _design("median, 30 clusters", clusters([8] * 30), cluster="g"),
    _design("median, 12 clusters, 4 treated", clusters([20] * 12, 4), cluster="g"),
    _design(
        "0.9 less 0.1, spread grows with x, n = 300",
        rows(300, uniform, spread=np.abs),
        2 * ndtri(0.9),
        "widening",
        quantile=[0.1, 0.9],
        derived={"widening": "q90$x - q10$x"},
    ),
    jointly("jointly: quantile, 4 arms, n = 200", with_arms(rows(200), [1 / 4] * 4), 4, model="quantile"),
]
