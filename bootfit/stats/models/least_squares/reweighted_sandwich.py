"""Robust covariances of refits under new weights, where each copy of a row or cluster is its own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.corrections import cr1_factor
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.sandwich import inflate_weights, invert
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.perturbation import Perturbation, gram
from bootfit.stats.models.moments import Products, cross_products
from bootfit.stats.resampling.scheme import Tiles


@dataclass(frozen=True)
class ReweightedSandwich:
    """For least squares. Another model overrides `_information`, `_rows` and `_cluster_scores`."""

    fit: Fit

    def covariances(self, tiles: Tiles, shifts: Floats) -> Floats:
        """The last pass overwrites the weights."""
        bread = self._information(tiles(), shifts)
        ranks = invert(bread)
        if self.fit.sampling.bounds is None:
            meat = cross_products(self._products, self._inflated(tiles(), shifts, bread), len(shifts))
        else:
            meat = self._by_cluster(np.hstack(list(tiles())), shifts, ranks)
        return np.asarray(bread @ meat @ bread)

    @cached
    def _columns(self) -> Floats:
        return self.fit.sampling.in_order(self.fit.columns)

    @cached
    def _products(self) -> Products:
        return Products(
            self._columns[:-1], np.column_stack(np.tril_indices(self.fit.rank)), self.fit.sampling
        )

    @cached
    def _unperturbed(self) -> Perturbation:
        return Perturbation(self.fit, self.fit.residuals, np.eye(self.fit.rank))

    @cached
    def _sizes(self) -> Floats:
        return self.fit.sampling.total(np.ones(len(self.fit.residuals)))

    def _information(self, tiles: Iterator[Floats], shifts: Floats) -> Floats:
        return cross_products(self._products, tiles, len(shifts))

    def _rows(self, shifts: Floats, rows: slice, leverage: Floats) -> tuple[Floats, Floats, Floats]:
        """Some rows' residuals, what each refit takes from those, and their leverage in each refit."""
        columns = self._columns[:, rows]
        return columns[-1], shifts @ columns[:-1], leverage

    def _cluster_scores(self, weights: Floats, shifts: Floats) -> Iterator[tuple[slice, Floats]]:
        """Of one copy of each, with the root of the fit's CR1 factor, a few clusters at a time."""
        return self._unperturbed.scores(np.ones_like(weights), shifts)

    def _inflated(self, tiles: Iterator[Floats], shifts: Floats, bread: Floats) -> Iterator[Floats]:
        """HC3's weights. A row's leverage q′Mq is linear in its products, so a tile takes one product."""
        left, right = self._products.pairs.T
        coefficients = bread[:, left, right] * (2 - (left == right))
        for start, weights in zip(range(0, self.fit.sampling.count, TILE), tiles, strict=True):
            leverage = self._products.combine(coefficients, start)
            inflate_weights(weights, *self._rows(shifts, slice(start, start + TILE), leverage))
            yield weights

    def _by_cluster(self, weights: Floats, shifts: Floats, ranks: Floats) -> Floats:
        pieces = self._cluster_scores(weights, shifts)
        meat = sum(gram(scores * np.sqrt(weights[:, None, units])) for units, scores in pieces)
        rows, count = weights @ self._sizes, self.fit.sampling.count
        resized = cr1_factor(count, rows, ranks) / cr1_factor(count, len(self.fit.residuals), self.fit.rank)
        return np.asarray(meat * resized[:, None, None])
