"""Some rows of a table, in order, with their weights and groups."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.formula.model import GROUPINGS, RowSpec
from bootfit.formula.rows import group_codes, role_values, stratum_sizes
from bootfit.formula.scope import Scope
from bootfit.formula.values import Value, paired


@dataclass(frozen=True, eq=False)
class Frame:
    rows: Ints
    """The dataset's row, from 0, behind each."""
    entries: Ints | slice
    """Their places in the table, once any `counts` have repeated its rows."""
    dropped: int
    """The rows lost to missing values."""
    weights: Floats | None = None
    cluster: Ints | None = None
    ways: tuple[Ints, ...] = ()
    """Each of two-way clusters. `cluster` is then their cells."""
    strata: Ints | None = None
    stratum_sizes: Ints | None = None
    """The rows or clusters that the table has in each stratum, with those that are left out."""
    series: Ints | None = None
    """The groups that a lag stays within: the panel's, or else the clusters."""
    time: Ints | None = None
    """Each row's rank among the values of `order_by`, by which the rows are sorted."""
    population: Floats | None = None
    """The units that each row's stratum has in the population."""
    copies: Floats | None = None
    """How many true rows each stands for, if large `counts` are not all repeated. `weights` include them."""

    @staticmethod
    def of(wanted: RowSpec, scope: Scope, kept: Ints | slice, dropped: int) -> "Frame":
        whole = role_values(wanted, scope.values)
        if "population" in whole and "strata" not in whole:
            whole["strata"] = Value("number", np.zeros(len(scope.rows)))
        roles = {role: value.take(kept) for role, value in whole.items()}
        groups = {role: group_codes(value) for role, value in roles.items() if role in GROUPINGS}
        sizes = stratum_sizes(whole, kept, groups["strata"]) if "strata" in groups else None
        weights = roles["weights"].data if "weights" in roles else None
        if weights is None and sizes is not None and "population" in roles:
            weights = np.maximum(roles["population"].data / sizes[groups["strata"]], 1)
        copies = None if scope.copies is None else scope.copies[kept]
        if copies is not None:
            weights = copies if weights is None else copies * weights
        return Frame(
            copies=copies,
            rows=scope.rows[kept],
            entries=kept,
            dropped=dropped,
            weights=weights,
            cluster=groups.get("cluster"),
            ways=tuple(
                group_codes(reduce(paired, (scope.values[name] for name in names)).take(kept))
                for names in wanted.ways
            ),
            strata=groups.get("strata"),
            stratum_sizes=sizes,
            series=groups.get(wanted.series or ""),
            time=np.unique(roles["order_by"].data, return_inverse=True)[1] if "order_by" in roles else None,
            population=roles["population"].data if "population" in roles else None,
        )

    def take(self, places: Ints) -> Self:
        """Some of its rows, in order. A stratum keeps its size."""
        strata, sizes = self.strata, self.stratum_sizes
        if strata is not None and sizes is not None:
            used, strata = np.unique(strata[places], return_inverse=True)
            sizes = sizes[used]
        return replace(
            self,
            rows=self.rows[places],
            entries=places if isinstance(self.entries, slice) else self.entries[places],
            weights=None if self.weights is None else self.weights[places],
            cluster=None if self.cluster is None else renumbered(self.cluster[places]),
            ways=tuple(renumbered(codes[places]) for codes in self.ways),
            strata=strata,
            stratum_sizes=sizes,
            series=None if self.series is None else renumbered(self.series[places]),
            time=None if self.time is None else self.time[places],
            population=None if self.population is None else self.population[places],
            copies=None if self.copies is None else self.copies[places],
        )

    @property
    def observations(self) -> int:
        return len(self.rows) if self.copies is None else round(self.copies.sum())

    def places_in(self, whole: "Frame") -> Ints | None:
        """Where its rows are among those of a frame that holds them all. None if they are the same."""
        if len(self.rows) == len(whole.rows):
            return None
        entries = np.arange(len(whole.rows)) if isinstance(whole.entries, slice) else whole.entries
        return np.flatnonzero(np.isin(entries, np.asarray(self.entries)))

    def numbered_as(self, whole: "Frame") -> Self:
        """With its clusters and strata in the whole's order, so that the units of both sort alike."""
        if (places := self.places_in(whole)) is None:
            return self
        cluster = None if whole.cluster is None else renumbered(whole.cluster[places])
        if whole.strata is None or whole.stratum_sizes is None:
            return replace(self, cluster=cluster, ways=tuple(codes[places] for codes in whole.ways))
        used, strata = np.unique(whole.strata[places], return_inverse=True)
        return replace(self, cluster=cluster, strata=strata, stratum_sizes=whole.stratum_sizes[used])
