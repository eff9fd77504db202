"""What the sandwich of a reweighted refit takes from a generalized linear model's rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.corrections import cr1_factor
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.least_squares.reweighted_sandwich import ReweightedSandwich
from bootfit.stats.models.products import Products

_CLUSTERS = 256


@dataclass(frozen=True)
class GlmSandwich(ReweightedSandwich):
    """This is for one block of replicates, which have these `shapes`."""

    likelihood: Likelihood
    shapes: Floats

    @cached
    def _products(self) -> Products:
        """These are by row, since the rows of a cluster differ in how their information moves."""
        return self.likelihood.basis.products

    def _information(self, tiles: Iterator[Floats], shifts: Floats) -> Floats:
        weights = np.hstack(list(tiles))
        if self.fit.sampling.bounds is not None:
            weights = np.repeat(weights, np.diff(self.fit.sampling.bounds), axis=1)
        pieces = (slice(start, start + TILE) for start in range(0, weights.shape[1], TILE))
        weighted = (_times(weights[:, rows], self._row_information(shifts, rows)) for rows in pieces)
        return self._products.matrices(weighted, len(shifts))

    def _rows(self, shifts: Floats, rows: slice, leverage: Floats) -> tuple[Floats, Floats, Floats]:
        gradients = self._gradients(shifts, rows)
        return np.zeros(gradients.shape[1]), -gradients, leverage * self._row_information(shifts, rows)

    def _cluster_scores(self, weights: Floats, shifts: Floats) -> Iterator[tuple[slice, Floats]]:
        sampling = self.fit.sampling
        assert sampling.bounds is not None
        factor = np.sqrt(cr1_factor(sampling.count, len(self.fit.residuals), self.fit.rank))
        for first in range(0, sampling.count, _CLUSTERS):
            clusters, bounds = slice(first, first + _CLUSTERS), sampling.bounds[first : first + _CLUSTERS + 1]
            rows, starts = slice(bounds[0], bounds[-1]), bounds[:-1] - bounds[0]
            gradients = self._gradients(shifts, rows)
            columns = self.likelihood.basis.columns[:, rows]
            sums = [np.add.reduceat(gradients * column, starts, axis=1) for column in columns]
            yield clusters, _times(factor * (weights[:, None, clusters] > 0), np.stack(sums, axis=1))

    def _predictors(self, shifts: Floats, rows: slice) -> Floats:
        return self.likelihood.start[rows] + shifts @ self.likelihood.basis.columns[:, rows]

    def _gradients(self, shifts: Floats, rows: slice) -> Floats:
        likelihood = self.likelihood
        gradients = likelihood.family.rows(self._predictors(shifts, rows), likelihood.y[rows], self.shapes)[0]
        return gradients * likelihood.prior[rows]

    def _row_information(self, shifts: Floats, rows: slice) -> Floats:
        information = self.likelihood.family.information(self._predictors(shifts, rows), self.shapes)
        return information * self.likelihood.prior[rows]


def _times(weights: Floats, values: Floats) -> Floats:
    """A row that is not drawn can be predicted wildly."""
    return weights * np.where(weights > 0, values, 0.0)
