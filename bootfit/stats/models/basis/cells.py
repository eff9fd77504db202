"""The table of several factors' cells, and their effects on some columns under any weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.errors import FitError
from bootfit.stats.kernels import crossed
from bootfit.stats.kernels.crossed import LANES, Indices, Places
from bootfit.stats.models.basis.levels import level_bounds, numbered_through

# Both are shares of a sum of squares. What is left unexplained is at most this times the condition number.
_TOLERANCE, _ROUNDING = 1e-16, 1e-28
MOST_STEPS = 20_000
_USUAL_STEPS = 30


@dataclass(frozen=True)
class CrossedCells:
    """A cell is the rows that share a level of every factor. They are sorted by the largest factor."""

    of_rows: Indices
    levels: Indices
    """These are the cells' levels of the largest factor."""
    bounds: Indices
    places: Places
    """These are the cells' levels of the other factors, numbered through."""
    size: int
    """The other factors have this many levels."""

    @classmethod
    def of(cls, largest: Ints, others: Sequence[Ints]) -> Self:
        cells, places = largest.astype(np.int64), numbered_through(others)
        size = int(places[-1].max()) + 1
        for factor in places:
            _, firsts, cells = np.unique(cells * size + factor, return_index=True, return_inverse=True)
        levels = largest[firsts]
        by_cell = tuple(factor[firsts].astype(np.uint32) for factor in places)
        bounds = level_bounds(levels).astype(np.uint32)
        return cls(cells.astype(np.uint32), levels.astype(np.uint32), bounds, by_cell, size)

    @property
    def count(self) -> int:
        return len(self.levels)

    def cost(self, columns: int) -> float:
        """`effects` takes about this many nanoseconds."""
        return -(-columns // LANES) * _USUAL_STEPS * (2 * self.count * len(self.places) + 10 * self.size)

    def effects(self, masses: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """Find the other factors' effects on the columns, and the cross products of what they add to the fit.

        `masses` are the cells' weights, and `sums` the columns' weighted sums by cell. The products' error is
        of the second order in the effects'.
        """
        kept, bounds, inverses = crossed.linking_cells(self.bounds, masses)
        graph = (bounds, tuple(factor.take(kept) for factor in self.places), masses.take(kept), inverses)
        diagonal = crossed.diagonal(graph, self.size)
        scales = np.divide(1, diagonal, out=np.zeros(self.size), where=diagonal > 0)
        width = -(-len(sums) // LANES) * LANES
        sides, floors = np.zeros((width, self.size)), np.zeros(width)
        for j, column in enumerate(sums):
            sides[j], sizes = crossed.right_side(graph, self.size, kept, column)
            floors[j] = _ROUNDING * (scales @ sizes**2)
        effects, residuals = np.empty((2, self.size, width))
        for lanes in (slice(first, first + LANES) for first in range(0, width, LANES)):
            left = sides[lanes].T.copy()
            effects[:, lanes], converged = crossed.conjugate_gradients(
                graph, scales, left, floors[lanes], _TOLERANCE, MOST_STEPS
            )
            if not converged:
                raise _poorly_connected()
            residuals[:, lanes] = left
        products = sides @ effects + effects.T @ residuals
        return effects[:, : len(sums)], ((products + products.T) / 2)[: len(sums), : len(sums)]

    def explained(self, masses: Floats, sums: Floats) -> Floats:
        """Give the cross products of the columns' fits by all the factors."""
        return self._level_products(masses, sums) + self.effects(masses, sums)[1]

    def fitted(self, masses: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """Fit the columns by all the factors, cell by cell, and give the cross products of those fits too."""
        effects, products = self.effects(masses, sums)
        others = sum(effects.T.take(places, axis=1) for places in self.places)
        means = self._by_level(sums - masses * others) / self._level_masses(masses)
        return others + means.take(self.levels, axis=1), products + self._level_products(masses, sums)

    def _level_products(self, masses: Floats, sums: Floats) -> Floats:
        by_level = self._by_level(sums)
        return np.asarray(by_level / self._level_masses(masses) @ by_level.T)

    def _level_masses(self, masses: Floats) -> Floats:
        """A level with no weight is given an infinite mass, and so a mean of 0."""
        totals = self._by_level(masses[None])
        return np.where(totals > 0, totals, np.inf)

    def _by_level(self, values: Floats) -> Floats:
        return crossed.sum_by_level(self.bounds, np.ascontiguousarray(values))


def effects_rank(factors: Sequence[Ints]) -> int:
    """Two factors lose an effect for every connected group of levels (Abowd, Creecy and Kramarz, 2002).

    A later factor loses the most that it does to any one before it. With three or more that can miss a
    redundancy, which leaves too few residual degrees of freedom and never too many.
    """
    numbered = [renumbered(codes) for codes in factors]
    return sum(
        int(codes.max()) + 1 - max((_connected_groups(codes, other) for other in numbered[:place]), default=0)
        for place, codes in enumerate(numbered)
    )


def _connected_groups(one: Ints, other: Ints) -> int:
    from scipy.sparse import coo_array, csgraph

    size = one.max() + other.max() + 2
    links = coo_array((np.ones(len(one)), (one, one.max() + 1 + other)), shape=(size, size))
    return int(csgraph.connected_components(links, directed=False, return_labels=False))


def _poorly_connected() -> FitError:
    return FitError(
        f"The absorbed effects did not converge within {MOST_STEPS:,} steps: "
        "their levels are too poorly connected, by too few rows or by rows of very little weight.",
        hint="Keep a well-connected part with subset, merge small levels, or absorb one factor fewer.",
    )
