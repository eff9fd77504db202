"""Surveys, and samples that take a real table as their population."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from benchmarks.coverage.simulators import Sampler, Simulator, normal
from benchmarks.simulation import Columns
from bootfit import example

AMES = example.PATH
REFERENCE_TABLES = Path(os.environ.get("REFERENCE_DATA", Path(__file__).parents[3] / "shared"), "data")
KING_COUNTY = REFERENCE_TABLES / "kc_house_data.csv"


def survey(strata: int, units: int, size: int = 1, errors: Sampler = normal) -> Simulator:
    """`units` clusters of `size` rows from each stratum. The strata's means differ, and average 0."""

    def simulate(random: Generator) -> Columns:
        g = np.repeat(np.arange(strata * units), size)
        s, count = g // units, strata * units
        x, y = (each(random, count)[g] + (size > 1) * each(random, len(g)) for each in (normal, errors))
        return {
            "x": x,
            "y": y + 3 * np.linspace(-1, 1, strata)[s],
            "g": g.astype(float),
            "s": s.astype(float),
        }

    return simulate


def matched_pairs(count: int, size: int) -> Simulator:
    """One of each pair's two clusters is treated."""

    def simulate(random: Generator) -> Columns:
        columns = survey(count, 2, size)(random)
        return columns | {"x": columns["g"] % 2}

    return simulate


def weighted_events(n: int, total: float) -> Simulator:
    """Log odds of −1 + x in the population. Events and large x are oversampled, and weights undo that."""

    def simulate(random: Generator) -> Columns:
        x = normal(random, 8 * n)
        y = (random.random(len(x)) < expit(x - 1)) * 1.0
        chance = 0.06 * (1 + y) * np.exp(0.3 * np.clip(x, -3, 3)) * random.choice([0.3, 1, 3], len(x))
        taken = random.random(len(x)) < chance
        weights = 1 / chance[taken]
        return {"x": x[taken], "y": y[taken], "w": weights * total / weights.sum()}

    return simulate


@dataclass(frozen=True)
class Population:
    """A real table, from which rows or whole clusters are drawn with replacement."""

    path: Path
    y: str
    x: str
    """Each is an expression for `DataFrame.eval`."""
    cluster: str | None = None

    def slope(self) -> float:
        columns = _read(self)
        return float(np.polyfit(columns["x"], columns["y"], 1)[0])

    def sample(self, units: int) -> Simulator:
        def simulate(random: Generator) -> Columns:
            columns = _read(self)
            if not self.cluster:
                rows = random.integers(len(columns["y"]), size=units)
                return {name: values[rows] for name, values in columns.items()}
            drawn = [
                np.flatnonzero(columns["g"] == each) for each in random.choice(np.unique(columns["g"]), units)
            ]
            sample = {name: values[np.concatenate(drawn)] for name, values in columns.items()}
            return sample | {"g": np.repeat(np.arange(units, dtype=float), list(map(len, drawn)))}

        return simulate


@cache
def _read(population: Population) -> Columns:
    frame = pd.read_csv(population.path)
    columns = {"x": frame.eval(population.x), "y": frame.eval(population.y)}
    if population.cluster:
        columns["g"] = pd.factorize(frame[population.cluster])[0]
    return {name: np.asarray(values, float) for name, values in columns.items()}
