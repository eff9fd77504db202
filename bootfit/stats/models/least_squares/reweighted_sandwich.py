"""Robust covariances of refits under new weights, where every copy of a row or cluster counts as a unit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.corrections import cr1_factor
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.sandwich import inflate_weights, invert
from bootfit.stats.models.least_squares.perturbation import Perturbation, gram
from bootfit.stats.models.products import Products, lower_pairs
from bootfit.stats.models.regression import Regression
from bootfit.stats.resampling.scheme import Tiles


@dataclass(frozen=True)
class ReweightedSandwich:
    """This is for least squares. Another model overrides `_information`, `_rows` and `_cluster_scores`."""

    fit: Regression

    def covariances(self, tiles: Tiles, shifts: Floats) -> Floats:
        """The last pass overwrites the weights."""
        bread = self._information(tiles(), shifts)
        ranks = invert(bread)
        if self.fit.sampling.bounds is None:
            meat = self._products.matrices(self._inflated(tiles(), shifts, bread), len(shifts))
        else:
            meat = self._by_cluster(np.hstack(list(tiles())), shifts, ranks)
        return np.asarray(bread @ meat @ bread)

    @cached
    def _columns(self) -> Floats:
        return self.fit.sampling.in_order(self.fit.columns)

    @cached
    def _products(self) -> Products:
        return Products(self._columns[:-1], lower_pairs(self.fit.rank), self.fit.sampling)

    @cached
    def _unperturbed(self) -> Perturbation:
        return Perturbation(self.fit, self.fit.residuals, np.eye(self.fit.rank))

    @cached
    def _sizes(self) -> Floats:
        return self.fit.sampling.total(np.ones(len(self.fit.residuals)))

    def _information(self, tiles: Iterator[Floats], shifts: Floats) -> Floats:
        return self._products.matrices(tiles, len(shifts))

    def _rows(self, shifts: Floats, rows: slice, leverage: Floats) -> tuple[Floats, Floats, Floats]:
        """Give some rows' residuals, what the refits take from those, and their leverage in the refits."""
        columns = self._columns[:, rows]
        return columns[-1], shifts @ columns[:-1], leverage

    def _cluster_scores(self, weights: Floats, shifts: Floats) -> Iterator[tuple[slice, Floats]]:
        """Give one copy's scores, with the root of the fit's CR1 factor, a few clusters at a time."""
        return self._unperturbed.scores(np.ones_like(weights), shifts)

    def _inflated(self, tiles: Iterator[Floats], shifts: Floats, bread: Floats) -> Iterator[Floats]:
        """Give HC3's weights."""
        starts, leverages = range(0, self.fit.sampling.count, TILE), self._products.quadratic_forms(bread)
        for start, weights, leverage in zip(starts, tiles, leverages, strict=True):
            inflate_weights(weights, *self._rows(shifts, slice(start, start + TILE), leverage))
            yield weights

    def _by_cluster(self, weights: Floats, shifts: Floats, ranks: Floats) -> Floats:
        pieces = self._cluster_scores(weights, shifts)
        meat = sum(gram(scores * np.sqrt(weights[:, None, units])) for units, scores in pieces)
        rows, count = weights @ self._sizes, self.fit.sampling.count
        resized = cr1_factor(count, rows, ranks) / cr1_factor(count, len(self.fit.residuals), self.fit.rank)
        return np.asarray(meat * resized[:, None, None])
