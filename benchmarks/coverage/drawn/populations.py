"""The real tables that serve as populations, and the parts that their columns can play."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.coverage.samples import AMES, KING_COUNTY, REFERENCE_TABLES
from bootfit.arrays import Floats


@dataclass(frozen=True)
class Population:
    """Each variable is an expression for `DataFrame.eval`, and no two use the same column."""

    name: str
    path: Path
    amounts: tuple[str, ...]
    """Positive numbers."""
    counts: tuple[str, ...]
    flags: tuple[str, ...]
    others: tuple[str, ...]
    """Numbers that serve only as predictors. The first orders a place's rows into clusters."""
    place: str | None = None
    """The column from which clusters are made, if there is one."""
    delimiter: str = ","

    @property
    def numbers(self) -> tuple[str, ...]:
        return self.amounts + self.counts + self.others

    @property
    def rows(self) -> int:
        return len(_frame(self))

    def values(self, expression: str) -> Floats:
        return np.asarray(_frame(self).eval(expression), float)

    def places(self) -> Floats:
        return np.asarray(pd.factorize(_frame(self)[self.place])[0], float)


@cache
def _frame(population: Population) -> pd.DataFrame:
    frame = pd.read_csv(population.path, sep=population.delimiter)
    return frame.rename(columns=lambda name: name.lower().replace(".", "_"))


POPULATIONS = [
    Population(
        "Ames",
        AMES,
        amounts=("price", "area", "lot_area"),
        counts=("bedrooms", "rooms", "garage_cars"),
        flags=("central_air == 'N'", "fireplaces > 0", "bathrooms > 1"),
        others=("year_built", "basement_area"),
        place="neighborhood",
    ),
    Population(
        "King County",
        KING_COUNTY,
        amounts=("price", "sqft_living", "sqft_lot"),
        counts=("bedrooms", "view"),
        flags=("sqft_basement > 0", "yr_renovated > 0", "floors > 1", "waterfront"),
        others=("yr_built", "bathrooms", "grade"),
        place="zipcode",
    ),
    Population(
        "Saratoga",
        REFERENCE_TABLES / "Saratoga.txt",
        amounts=("price", "living_area", "land_value"),
        counts=("bedrooms", "rooms", "fireplaces"),
        flags=("central_air", "new_construct", "fuel_type == 2"),
        others=("age", "lot_size", "bathrooms"),
        place="pct_college",  # It is a figure of the neighbourhood.
        delimiter="\t",
    ),
    Population(
        "Births",
        REFERENCE_TABLES / "birthwt.csv",
        amounts=("bwt", "lwt"),
        counts=("ftv", "ptl"),
        flags=("smoke", "ui", "race == 1"),
        others=("age",),
    ),
]


def at_hand() -> list[Population]:
    return [population for population in POPULATIONS if population.path.exists()]
