"""Refits on new errors, and their HC3 or CR1 covariances, in Q's coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.corrections import cr1_factor, over_leverage
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import add_row_products, add_table, aligned
from bootfit.stats.kernels.sandwich import fill_scores, square_residuals
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.products import lower_pairs, symmetric
from bootfit.stats.models.regression import Regression

_SCORE_CELLS = 2**15


def gram(scores: Floats) -> Floats:
    return scores @ scores.swapaxes(-1, -2)


@dataclass(frozen=True)
class Perturbation:
    """The new errors are `base` times a multiplier for every unit. X stays, so nothing is solved.

    Multipliers are replicates by units, in the units' order. With clusters a refit costs G, not n (Roodman,
    MacKinnon, Nielsen and Webb, 2019).
    """

    fit: Regression
    base: Floats
    directions: Floats
    """Its rows are the combinations of Q's coordinates whose scores are wanted."""

    def shifts(self, multipliers: Floats) -> Floats:
        sums = np.zeros((self.fit.rank, len(multipliers)))
        add_table(sums, self.by_coordinate, np.ascontiguousarray(multipliers))
        return sums.T

    @cached
    def by_coordinate(self) -> Floats:
        """These are the units' scores for `base`, coordinates by units."""
        return np.ascontiguousarray(self.fit.sampling.total(self.fit.q * self.base[:, None]).T)

    def scores(self, multipliers: Floats, shifts: Floats) -> Iterator[tuple[slice, Floats]]:
        """Give the refits' scores, replicates by directions by units, for a few units at a time."""
        if levels := self._moved_effects:
            yield slice(None), self._absorbed_scores(levels, multipliers, shifts)
            return
        step = max(64, _SCORE_CELLS // (len(shifts) * len(self.directions)))
        score = self._row_scores if self.fit.sampling.bounds is None else self._cluster_scores
        for start in range(0, self.fit.sampling.count, step):
            units = slice(start, start + step)
            yield units, score(multipliers, shifts, units)

    def covariances(self, multipliers: Floats, shifts: Floats) -> Floats:
        if self.fit.sampling.clustered or self._moved_effects:
            return np.asarray(sum(gram(scores) for _, scores in self.scores(multipliers, shifts)))
        # HC3 weights the rows' products by their squared residuals, so it needs no scores.
        (base, q, inflated), pairs = self._by_row, lower_pairs(len(self.directions))
        sums = np.zeros((len(pairs), len(shifts)))
        for start in range(0, len(base), TILE):
            tile = q[:, start : start + TILE]
            squares = np.matmul(shifts, tile, out=aligned(len(shifts), tile.shape[1]))
            square_residuals(squares, multipliers, base, start)
            add_row_products(sums, inflated, pairs, start, squares)
        return symmetric(sums, len(self.directions))

    @cached
    def _moved_effects(self) -> Levels | None:
        return self.fit.basis.moved_effects(self.fit.sampling)

    def _absorbed_scores(self, levels: Levels, multipliers: Floats, shifts: Floats) -> Floats:
        """New errors move the absorbed levels' means, which takes whole rows to see."""
        fit = self.fit
        residuals = fit.sampling.spread(multipliers) * self.base - shifts @ fit.q.T
        along = self.directions @ fit.q.T
        if fit.sampling.bounds is None:
            along = over_leverage(along, fit.leverage)
        else:
            along *= np.sqrt(cr1_factor(fit.sampling.count, len(self.base), fit.parameters))
        return np.array([fit.sampling.total((along * errors).T).T for errors in levels.residuals(residuals)])

    def _row_scores(self, multipliers: Floats, shifts: Floats, rows: slice) -> Floats:
        base, q, inflated = self._by_row
        fitted = shifts @ q[:, rows]
        scores = np.empty((len(shifts), len(inflated), fitted.shape[1]))
        fill_scores(fitted, multipliers, base, inflated, rows.start, scores)
        return scores

    def _cluster_scores(self, multipliers: Floats, shifts: Floats, clusters: slice) -> Floats:
        multipliers = multipliers[:, clusters]
        unperturbed = self.by_coordinate[:, clusters].T @ self.directions.T
        drift = shifts @ self._information[clusters].reshape(-1, self.fit.rank).T
        scores = multipliers[:, :, None] * unperturbed - drift.reshape(*multipliers.shape, -1)
        factor = cr1_factor(self.fit.sampling.count, len(self.base), self.fit.parameters)
        return np.ascontiguousarray(scores.swapaxes(1, 2)) * np.sqrt(factor)

    @cached
    def _by_row(self) -> tuple[Floats, Floats, Floats]:
        order = self.fit.sampling.order
        q = self.fit.sampling.in_order(self.fit.columns[:-1])
        return self.base[order], q, over_leverage(self.directions @ q, self.fit.leverage[order])

    @cached
    def _information(self) -> Floats:
        """Give directions · Q′Q for every cluster."""
        q, total = self.fit.q, self.fit.sampling.total
        return np.stack([total(q * along[:, None]) for along in self.directions @ q.T], axis=1)


def perturbation_cost(fit: Regression, directions: int) -> float:
    """A refit and its covariance take about this many nanoseconds."""
    return fit.basis.projection_cost + fit.sampling.count * (
        3 + fit.rank / 5 + directions * (1 + directions / 10)
    )
