"""A family's likelihood on some rows, as a function of shifts from a starting point, for many weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.rows import TileFunction, row_table
from bootfit.stats.models.basis.crossed import ByCell
from bootfit.stats.models.basis.dense import Basis
from bootfit.stats.models.glm.family import Family, Landmarks
from bootfit.stats.models.regression import Regression
from bootfit.stats.models.sample import Sample

_TILE_CELLS = 2**15


@dataclass(frozen=True)
class Likelihood:
    """Shifts and weights have a row for every replicate. Those weights multiply the `prior` ones."""

    family: Family
    basis: Basis
    """It moves the linear predictor. The information at `start` is about the identity."""
    order: Ints | slice
    """The sample's rows are held in this order."""
    start: Floats
    y: Floats
    prior: Floats
    landmarks: Landmarks
    shape: float

    @classmethod
    def of(
        cls, family: Family, sample: Sample, working: Regression, roots: Floats, start: Floats, shape: float
    ) -> Self:
        """Move along the columns of a `working` fit's Q over `roots`."""
        order = working.basis.row_order(working.sampling)
        start, y, prior = (values[order].copy() for values in (start, sample.y, sample.row_weights))
        return cls(
            family, working.basis.over(roots, order), order, start, y, prior, family.landmarks(y), shape
        )

    def derivatives(self, moves: Floats, weights: Floats, shapes: Floats) -> tuple[Floats, Floats]:
        """Give the rows' weighted gradients and curvatures."""
        gradients, curvatures = moves.copy(), np.empty(moves.shape)
        replicates, flattened = np.arange(len(moves)), np.zeros(len(moves), np.int64)
        self.family.derivatives(gradients, curvatures, self.table, 0, weights, replicates, shapes, flattened)
        if isinstance(self.basis, ByCell):
            np.maximum(curvatures, weights * self._least_curvatures, out=curvatures)
        return gradients, curvatures

    @cached
    def _least_curvatures(self) -> Floats:
        """Zeros that are all but certain have these. Less would link the levels too weakly to solve for."""
        lower = self.landmarks.lower
        zeros, prior = np.isfinite(lower), np.minimum(self.prior, np.median(self.prior))
        return np.asarray(zeros * prior * self.family.information(np.where(zeros, lower, 0), self.shape))

    def deviance(self, predictor: Floats) -> float:
        return float(self.prior @ self.family.deviance(predictor, self.y, self.shape))

    @cached
    def at_estimate(self) -> float:
        """This is the deviance at `start`."""
        return self.deviance(self.start)

    @cached
    def level_masses(self) -> Floats:
        """These are the absorbed levels' expected information at `start`."""
        return self.basis.level_sums(self.prior * self.family.information(self.start, self.shape)[None])

    @cached
    def table(self) -> Floats:
        """A tile function reads this, which has no floor."""
        return row_table(self.start, self.y, self.prior)

    def tiles(self, count: int) -> Iterator[tuple[slice, Floats, Floats]]:
        """Give a few whole levels or rows at a time, with room for the replicates' moves and curvatures."""
        cuts = self.basis.cuts(max(128, _TILE_CELLS // count // 8 * 8))
        room = aligned(2, -(-count * int(np.diff(cuts).max()) // 8) * 8)
        for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
            moves, curvatures = room[:, : count * (last - first)]
            yield slice(first, last), moves.reshape(count, -1), curvatures.reshape(count, -1)

    def totals(
        self, function: TileFunction, shifts: Floats, weights: Floats, replicates: Ints, shapes: Floats
    ) -> Floats:
        """Sum both of a tile function's results over the rows."""
        totals, flattened = np.zeros((2, len(shifts))), np.zeros(len(shifts), np.int64)
        coordinates = self.basis.stored(shifts)
        for rows, moves, curvatures in self.tiles(len(shifts)):
            self.basis.fill_moves(moves, coordinates, rows)
            function(moves, curvatures, self.table, rows.start, weights, replicates, shapes, flattened)
            totals += moves.sum(axis=1), curvatures.sum(axis=1)
        return totals
