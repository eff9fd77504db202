"""A family's likelihood on some rows, as a function of shifts from a starting point, for many weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.rows import TileFunction, row_table
from bootfit.stats.models.crossed.cells import CrossedCells
from bootfit.stats.models.crossed.levels import CrossedLevels
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.family import Family, Landmarks
from bootfit.stats.models.levels import Levels
from bootfit.stats.models.moments import Products
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.sparse_basis import SparseBasis
from bootfit.stats.resampling.design import SamplingDesign

_TILE_CELLS = 2**15


def row_order(fit: Fit) -> Ints | slice:
    """By absorbed level if there are any, and otherwise by unit."""
    return np.argsort(_groups(fit.levels), kind="stable") if fit.levels else fit.sampling.order


def _groups(levels: Levels) -> Ints:
    return levels.cells.of_rows.astype(np.int64) if isinstance(levels, CrossedLevels) else levels.codes


@dataclass(frozen=True)
class Likelihood:
    """Shifts and weights have a row for each replicate. Those weights multiply the rows' `own`."""

    family: Family
    basis: Floats
    """How each coordinate moves the linear predictor. The information at `start` is about the identity."""
    start: Floats
    y: Floats
    own: Floats
    landmarks: Landmarks
    shape: float
    levels: Ints | None = None
    """Where each absorbed level's rows start, and the last's end. Their shifts follow the basis's."""
    cells: CrossedCells | None = None
    """With several large factors, `levels` are these. Their shifts stay sums of the factors' effects."""
    sparse: SparseBasis | None = None
    """The basis again, if it holds a large factor."""

    @classmethod
    def of(
        cls, family: Family, sample: Sample, working: Fit, roots: Floats, start: Floats, shape: float
    ) -> Self:
        """Along the columns of a `working` fit's Q over `roots`, with the rows in its `row_order`."""
        order = row_order(working)
        basis = np.divide(working.columns[:-1, order], roots[order], order="C")
        levels = np.append(0, np.cumsum(np.bincount(_groups(working.levels)))) if working.levels else None
        y, own = sample.y[order].copy(), sample.row_weights[order].copy()
        cells = working.crossed.cells if working.crossed else None
        sparse = working.sparse.over(roots, order) if working.sparse else None
        return cls(
            family, basis, start[order].copy(), y, own, family.landmarks(y), shape, levels, cells, sparse
        )

    @property
    def width(self) -> int:
        return len(self.basis) + (0 if self.levels is None else len(self.levels) - 1)

    def moved(self, basis: Floats, start: Floats) -> Self:
        """The same rows, along other directions from another point."""
        return replace(self, basis=basis, start=start, sparse=None)

    def moves(self, shifts: Floats) -> Floats:
        """Of each row's linear predictor."""
        if self.sparse:
            return self.sparse.combined(shifts @ self.sparse.rotation)
        moves = shifts[:, : len(self.basis)] @ self.basis
        if self.levels is not None:
            moves += np.repeat(shifts[:, len(self.basis) :], np.diff(self.levels), axis=1)
        return moves

    def level_sums(self, values: Floats) -> Floats:
        return values[:, :0] if self.levels is None else np.add.reduceat(values, self.levels[:-1], axis=1)

    def derivatives(self, moves: Floats, weights: Floats, shapes: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted gradient and curvature."""
        gradients, curvatures = moves.copy(), np.empty(moves.shape)
        replicates, flattened = np.arange(len(moves)), np.zeros(len(moves), np.int64)
        self.family.derivatives(gradients, curvatures, self.table, 0, weights, replicates, shapes, flattened)
        if self.cells:
            np.maximum(curvatures, weights * self._least_curvatures, out=curvatures)
        return gradients, curvatures

    @cached
    def _least_curvatures(self) -> Floats:
        """Those of zeros that are all but certain. Less would link the levels too weakly to solve for."""
        lower = self.landmarks.lower
        zeros, own = np.isfinite(lower), np.minimum(self.own, np.median(self.own))
        return np.asarray(zeros * own * self.family.information(np.where(zeros, lower, 0), self.shape))

    def scores(self, gradients: Floats) -> Floats:
        if self.sparse:
            return np.array([self.sparse.totals(each) for each in gradients]) @ self.sparse.rotation.T
        scores = gradients @ self.basis.T
        return scores if self.levels is None else np.hstack([scores, self.level_sums(gradients)])

    def deviance(self, predictor: Floats) -> float:
        return float(self.own @ self.family.deviance(predictor, self.y, self.shape))

    @cached
    def at_estimate(self) -> float:
        """The deviance at `start`."""
        return self.deviance(self.start)

    @cached
    def products(self) -> Products:
        """Of the basis, by row."""
        pairs = np.column_stack(np.tril_indices(len(self.basis)))
        return Products(self.basis, pairs, SamplingDesign.of(len(self.y)))

    @cached
    def table(self) -> Floats:
        """As a tile function reads it, with no floor."""
        return row_table(self.start, self.y, self.own)

    def tiles(self, count: int) -> Iterator[tuple[slice, Floats, Floats]]:
        """A few whole levels or rows at a time, with room for `count` replicates' moves and curvatures."""
        rows, step = len(self.y), max(128, _TILE_CELLS // count // 8 * 8)
        cuts = np.append(np.arange(0, rows, step), rows)
        if self.levels is not None:
            cuts = np.unique(self.levels[np.searchsorted(self.levels, cuts)])
        room = aligned(2, -(-count * int(np.diff(cuts).max()) // 8) * 8)
        for first, last in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
            moves, curvatures = room[:, : count * (last - first)]
            yield slice(first, last), moves.reshape(count, -1), curvatures.reshape(count, -1)

    def totals(
        self, function: TileFunction, shifts: Floats, weights: Floats, replicates: Ints, shapes: Floats
    ) -> Floats:
        """The sums over the rows of both of a tile function's results."""
        totals, flattened = np.zeros((2, len(shifts))), np.zeros(len(shifts), np.int64)
        coordinates = shifts @ self.sparse.rotation if self.sparse else shifts
        for rows, moves, curvatures in self.tiles(len(shifts)):
            if self.sparse:
                moves[:] = self.sparse.combined(coordinates, rows)
            else:
                np.matmul(shifts, self.basis[:, rows], out=moves)
            function(moves, curvatures, self.table, rows.start, weights, replicates, shapes, flattened)
            totals += moves.sum(axis=1), curvatures.sum(axis=1)
        return totals
