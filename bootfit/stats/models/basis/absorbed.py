"""A basis with absorbed factors. The largest is taken out by means, and Q starts with the others' dummies."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints, lies_within
from bootfit.stats.models.basis.dense import Basis, divided
from bootfit.stats.models.basis.information import Information
from bootfit.stats.models.basis.levels import Levels, level_bounds
from bootfit.stats.models.basis.moments import NormalEquations
from bootfit.stats.models.basis.within import SparseEffects
from bootfit.stats.resampling.design import SamplingDesign


@dataclass(frozen=True, eq=False, kw_only=True)
class Absorbed(Basis):
    levels: Levels
    roots: Floats
    """These are the roots of the rows' weights."""
    others: tuple[Ints, ...] = ()
    """These are the codes of the factors that enter as dummies."""
    dummies: int = 0
    """This many of Q's columns come from those factors. The rest are the slopes'."""

    @property
    def absorbed(self) -> Levels:
        return self.levels

    def split_levels(self, units: SamplingDesign) -> Levels | None:
        return None if units.clustered and lies_within(self.levels.codes, units.of_rows) else self.levels

    def normal_equations(self, columns: Floats, units: SamplingDesign) -> NormalEquations:
        """Few dummies are faster as dense columns, which all the replicates of a block share."""
        if not self.others:
            return self.moments(columns, units)
        rotation, factors = np.eye(self.rank)[:, self.dummies :], (self.levels.codes, *self.others)
        sparse = SparseEffects.of(rotation, columns[self.dummies :], factors, self.roots, units)
        levels = self.levels.count if self.split_levels(units) else 0
        dense_cost = self.rank**2 * (units.count / 50 + (self.rank + levels) / 10)
        return self.moments(columns, units) if sparse.cost > dense_cost else sparse

    def row_order(self, units: SamplingDesign) -> Ints:
        return np.argsort(self.levels.codes, kind="stable")

    def over(self, divisors: Floats, order: Ints | slice) -> Basis:
        return ByLevel(divided(self.columns, divisors, order), bounds=level_bounds(self.levels.codes))


@dataclass(frozen=True, eq=False, kw_only=True)
class ByLevel(Basis):
    """This is a likelihood's basis with absorbed levels, whose effects follow Q's coordinates in a shift."""

    bounds: Ints
    """A level's rows lie between two of these."""

    @property
    def width(self) -> int:
        return self.rank + len(self.bounds) - 1

    def moves(self, shifts: Floats) -> Floats:
        moves = super().moves(shifts[:, : self.rank])
        moves += np.repeat(shifts[:, self.rank :], np.diff(self.bounds), axis=1)
        return moves

    def scores(self, values: Floats) -> Floats:
        return np.hstack([super().scores(values), self.level_sums(values)])

    def information(self, curvatures: Floats) -> Information:
        masses = self.level_sums(curvatures)
        sums = np.empty((len(curvatures), self.rank, masses.shape[1]))
        for j, column in enumerate(self.columns):
            sums[:, j] = self.level_sums(curvatures * column)
        return self._eliminate(self._grams(curvatures), sums, masses)

    def _eliminate(self, matrices: Floats, sums: Floats, masses: Floats) -> Information:
        return Information.eliminating(matrices, sums, masses)

    def turned(self, directions: Floats) -> Self:
        return replace(self, columns=directions @ self.columns)

    def level_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.bounds[:-1], axis=1)

    def cuts(self, step: int) -> Ints:
        return np.unique(self.bounds[np.searchsorted(self.bounds, super().cuts(step))])
