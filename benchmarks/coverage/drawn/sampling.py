"""How a drawn design samples its population.

Units are drawn with replacement, so the population's own figure is the estimand, with no correction for a
finite population. A unit that is drawn twice counts as two.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.drawn.populations import Population
from benchmarks.coverage.drawn.questions import pick
from bootfit.arrays import Floats, Ints

FEWEST_ROWS, MOST_ROWS = 30, 2000
FEWEST_CLUSTERS, MOST_CLUSTERS = 10, 100
_SMALLEST_MEAN_CLUSTER, _SMALLEST_ARM, _MOST_STRATA, _MOST_UNEQUAL_RATES = 3, 10, 10, 6
_WEIGHTS, _CLUSTER, _STRATA = {"weights": "w"}, {"cluster": "g"}, {"strata": "s"}


@dataclass(frozen=True)
class Stratum:
    units: Ints
    chances: Floats
    """Each unit's chance in one draw."""
    draws: int


@dataclass(frozen=True)
class Sampling:
    text: str
    unit_of_row: Ints
    strata: list[Stratum]
    fields: dict[str, str] = field(default_factory=dict)
    """What the analyst tells the product of the design."""
    treated_share: float | None = None
    """For an experiment, each row's chance of the treated arm."""

    def draw(self, random: Generator) -> tuple[Ints, dict[str, Floats]]:
        """The rows drawn, and their weights `w`, clusters `g` and strata `s`."""
        drawn, weights = [], []
        for stratum in self.strata:
            chosen = random.choice(len(stratum.units), stratum.draws, p=stratum.chances)
            drawn.append(stratum.units[chosen])
            weights.append(1 / (stratum.draws * stratum.chances[chosen]))
        units = np.concatenate(drawn)
        strata = np.repeat(np.arange(len(self.strata)), [stratum.draws for stratum in self.strata])
        all_sizes = np.bincount(self.unit_of_row)
        sizes, starts = all_sizes[units], (np.cumsum(all_sizes) - all_sizes)[units]
        cluster = np.repeat(np.arange(len(units)), sizes)
        within = np.arange(len(cluster)) - (np.cumsum(sizes) - sizes)[cluster]
        rows = np.argsort(self.unit_of_row, kind="stable")[starts[cluster] + within]
        return rows, {"w": np.concatenate(weights)[cluster], "g": cluster * 1.0, "s": strata[cluster] * 1.0}


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _size(random: Generator, population: Population, fewest: float = FEWEST_ROWS) -> int:
    return round(_log_uniform(random, fewest, min(MOST_ROWS, population.rows)))


def _equal_chances(units: Ints, draws: int) -> Stratum:
    return Stratum(units, np.full(len(units), 1 / len(units)), draws)


def _clusters(random: Generator, population: Population) -> tuple[Ints, int]:
    """Each row's cluster, and how many to draw.

    Every place is cut into the same number of runs of like rows, so clusters are as uneven as places are.
    """
    draws = round(_log_uniform(random, FEWEST_CLUSTERS, MOST_CLUSTERS))
    mean_size = _size(random, population, _SMALLEST_MEAN_CLUSTER * draws) / draws
    places = population.places()
    runs = np.ceil(population.rows / mean_size / (places.max() + 1))
    ranks = pd.Series(population.values(population.others[0])).groupby(places).rank(method="first", pct=True)
    return np.unique(places * runs + np.ceil(ranks * runs), return_inverse=True)[1], draws


def _stratified(
    random: Generator,
    population: Population,
    unit_of_row: Ints,
    draws: int,
    noun: str,
    fields: dict[str, str],
) -> Sampling:
    """The strata are equal bands of the units, by their mean of one variable. Each has its own rate."""
    variable = pick(random, population.numbers)
    means = np.bincount(unit_of_row, population.values(variable)) / np.bincount(unit_of_row)
    count = random.integers(2, min(_MOST_STRATA, draws // 4), endpoint=True)
    rates = np.array([_log_uniform(random, 1, _MOST_UNEQUAL_RATES) for _ in range(count)])
    sizes = np.maximum(2, np.round(draws * rates / rates.sum())).astype(int)
    bands = np.array_split(np.argsort(means, kind="stable"), count)
    strata = [_equal_chances(units, size) for units, size in zip(bands, sizes, strict=True)]
    text = f"{sizes.sum():,} {noun} in {count} strata of `{variable}`"
    return Sampling(text, unit_of_row, strata, fields | _STRATA | _WEIGHTS)


def _cluster_noun(unit_of_row: Ints) -> str:
    return f"clusters of about {np.bincount(unit_of_row).mean():.0f}"


def rows(random: Generator, population: Population) -> Sampling:
    size, units = _size(random, population), np.arange(population.rows)
    return Sampling(f"{size:,} rows", units, [_equal_chances(units, size)])


def whole_clusters(random: Generator, population: Population) -> Sampling:
    unit_of_row, draws = _clusters(random, population)
    stratum = _equal_chances(np.unique(unit_of_row), draws)
    return Sampling(f"{draws} {_cluster_noun(unit_of_row)}", unit_of_row, [stratum], _CLUSTER)


def rows_in_strata(random: Generator, population: Population) -> Sampling:
    return _stratified(random, population, np.arange(population.rows), _size(random, population), "rows", {})


def clusters_in_strata(random: Generator, population: Population) -> Sampling:
    unit_of_row, draws = _clusters(random, population)
    return _stratified(random, population, unit_of_row, draws, _cluster_noun(unit_of_row), _CLUSTER)


def unequal_chances(random: Generator, population: Population) -> Sampling:
    """A row's chance is in proportion to an amount, held between its 5th and 95th percentiles."""
    size, units = _size(random, population), np.arange(population.rows)
    variable = pick(random, population.amounts)
    amounts = population.values(variable)
    chances = np.clip(amounts, *np.quantile(amounts, [0.05, 0.95]))
    stratum = Stratum(units, chances / chances.sum(), size)
    return Sampling(f"{size:,} rows with chances by `{variable}`", units, [stratum], _WEIGHTS)


def experiment(random: Generator, population: Population) -> Sampling:
    share, units = pick(random, (0.5, 0.1)), np.arange(population.rows)
    size = _size(random, population, max(FEWEST_ROWS, _SMALLEST_ARM / share))
    text = f"{size:,} rows split {100 - 100 * share:.0f}/{100 * share:.0f}"
    return Sampling(text, units, [_equal_chances(units, size)], treated_share=share)


def draw_sampling(random: Generator, population: Population) -> Sampling:
    kinds: list[Callable[[Generator, Population], Sampling]]
    kinds = [rows, rows_in_strata, unequal_chances, experiment]
    if population.place:
        kinds += [whole_clusters, clusters_in_strata]
    return pick(random, kinds)(random, population)
