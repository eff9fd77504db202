"""Refits on new errors, and their HC3 or CR1 covariances, in Q's coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.corrections import cr1_factor, over_leverage
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.crossed import LANES
from bootfit.stats.kernels.products import add_row_products, add_table, aligned
from bootfit.stats.kernels.sandwich import fill_scores, square_residuals
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.levels import Levels

_SCORE_CELLS = 2**15


def gram(scores: Floats) -> Floats:
    return scores @ scores.swapaxes(-1, -2)


@dataclass(frozen=True)
class Perturbation:
    """Refits on new errors, which are `base` times a multiplier for each unit. X stays, so nothing is solved.

    Multipliers are replicates by units, in the units' order. With clusters a refit costs G, not n (Roodman,
    MacKinnon, Nielsen and Webb, 2019).
    """

    fit: Fit
    base: Floats
    directions: Floats
    """The combinations of Q's coordinates, one a row, whose scores are wanted."""

    @cached
    def unit_scores(self) -> Floats:
        return self.fit.sampling.total(self.fit.q * self.base[:, None])

    def shifts(self, multipliers: Floats) -> Floats:
        sums = np.zeros((self.fit.rank, len(multipliers)))
        add_table(sums, self.by_coordinate, np.ascontiguousarray(multipliers))
        return sums.T

    @cached
    def by_coordinate(self) -> Floats:
        return np.ascontiguousarray(self.unit_scores.T)

    def scores(self, multipliers: Floats, shifts: Floats) -> Iterator[tuple[slice, Floats]]:
        """The refits' scores, replicates by directions by units, for a few units at a time."""
        if levels := self.fit.crossed or self.fit.split_levels:
            yield slice(None), self._absorbed_scores(levels, multipliers, shifts)
            return
        step = max(64, _SCORE_CELLS // (len(shifts) * len(self.directions)))
        score = self._row_scores if self.fit.sampling.bounds is None else self._cluster_scores
        for start in range(0, self.fit.sampling.count, step):
            units = slice(start, start + step)
            yield units, score(multipliers, shifts, units)

    def covariances(self, multipliers: Floats, shifts: Floats) -> Floats:
        if not self._plain_rows:
            return np.asarray(sum(gram(scores) for _, scores in self.scores(multipliers, shifts)))
        size = len(self.directions)
        matrices, (left, right) = np.empty((len(shifts), size, size)), np.tril_indices(size)
        sums = self._row_sums(multipliers, shifts, np.column_stack([left, right]))
        matrices[:, left, right] = matrices[:, right, left] = sums
        return matrices

    def variances(self, multipliers: Floats, shifts: Floats) -> Floats:
        if self._plain_rows:
            return self._row_sums(
                multipliers, shifts, np.arange(len(self.directions)).repeat(2).reshape(-1, 2)
            )
        return np.asarray(
            sum(np.square(scores).sum(axis=2) for _, scores in self.scores(multipliers, shifts))
        )

    @property
    def _plain_rows(self) -> bool:
        return self.fit.sampling.bounds is None and not self.fit.levels

    def _row_sums(self, multipliers: Floats, shifts: Floats, pairs: Ints) -> Floats:
        """HC3 weights the rows' products by their squared residuals, so it needs no scores."""
        (base, q, inflated), sums = self._by_row, np.zeros((len(pairs), len(shifts)))
        for start in range(0, len(base), TILE):
            tile = q[:, start : start + TILE]
            squares = np.matmul(shifts, tile, out=aligned(len(shifts), tile.shape[1]))
            square_residuals(squares, multipliers, base, start)
            add_row_products(sums, inflated, pairs, start, squares)
        return sums.T

    def _absorbed_scores(self, levels: Levels, multipliers: Floats, shifts: Floats) -> Floats:
        """New errors move the absorbed levels' means, which takes whole rows to see."""
        fit = self.fit
        residuals = fit.sampling.spread(multipliers) * self.base - shifts @ fit.q.T
        along = self.directions @ fit.q.T
        if fit.sampling.bounds is None:
            along = over_leverage(along, fit.leverage)
        else:
            along *= np.sqrt(cr1_factor(fit.sampling.count, len(self.base), fit.parameters))
        return np.array([fit.sampling.total((along * each).T).T for each in levels.residuals(residuals)])

    def _row_scores(self, multipliers: Floats, shifts: Floats, rows: slice) -> Floats:
        base, q, inflated = self._by_row
        fitted = shifts @ q[:, rows]
        scores = np.empty((len(shifts), len(inflated), fitted.shape[1]))
        fill_scores(fitted, multipliers, base, inflated, rows.start, scores)
        return scores

    def _cluster_scores(self, multipliers: Floats, shifts: Floats, clusters: slice) -> Floats:
        multipliers = multipliers[:, clusters]
        own = self.unit_scores[clusters] @ self.directions.T
        drift = shifts @ self.information[clusters].reshape(-1, self.fit.rank).T
        scores = multipliers[:, :, None] * own - drift.reshape(*multipliers.shape, -1)
        factor = cr1_factor(self.fit.sampling.count, len(self.base), self.fit.parameters)
        return np.ascontiguousarray(scores.swapaxes(1, 2)) * np.sqrt(factor)

    @cached
    def _by_row(self) -> tuple[Floats, Floats, Floats]:
        order = self.fit.sampling.order
        q = self.fit.sampling.in_order(self.fit.columns[:-1])
        return self.base[order], q, over_leverage(self.directions @ q, self.fit.leverage[order])

    @cached
    def information(self) -> Floats:
        """For each cluster, directions · Q'Q."""
        q, total = self.fit.q, self.fit.sampling.total
        return np.stack([total(q * along[:, None]) for along in self.directions @ q.T], axis=1)


def perturbation_cost(fit: Fit, directions: int) -> float:
    """About the nanoseconds that a refit and its covariance take."""
    solve = fit.crossed.cells.cost(LANES) / LANES + 30 * len(fit.residuals) if fit.crossed else 0
    return solve + fit.sampling.count * (3 + fit.rank / 5 + directions * (1 + directions / 10))
