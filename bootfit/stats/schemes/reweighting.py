"""Schemes whose replicate is the same rows under new weights. No resample is ever gathered.

With X = QR and residuals e, the fit under weights W is β + R⁻¹ (Q'WQ)⁻¹ Q'We.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.effects import Effects
from bootfit.stats.fit import ORTHOGONAL, Targets
from bootfit.stats.kernels.counts import TILE, draw_counts
from bootfit.stats.kernels.picks import draw_exponentials
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.solve import solve_block
from bootfit.stats.kernels.streams import Words
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.moments import Moments, Products, cross_products
from bootfit.stats.reweighted import Reweighted
from bootfit.stats.sample import Drawn
from bootfit.stats.schemes.scheme import Refits, Scheme


class Reweighting(Scheme):
    @abstractmethod
    def tiles(self, streams: Words) -> Iterator[Floats]:
        """The weights, streams by units, for each tile of units in turn. Advances the streams."""

    @cached
    def moments(self) -> Moments | Effects:
        return Effects.if_cheaper(self.fit) or Moments.of(self.fit)

    @cached
    def _reweighted(self) -> Reweighted:
        return Reweighted(self.fit)

    @property
    def block(self) -> int:
        """A logistic refit needs its weights whole, and each of many levels needs sums of its own."""
        if isinstance(self.fit, LogisticFit):
            return min(64, max(1, 2**18 // len(self.fit.q)))
        return min(super().block, self.moments.block)

    @property
    def cost(self) -> float:
        if isinstance(self.fit, LogisticFit):
            return 5000 + len(self.fit.q) * (30 + 3 * self.fit.rank + self.fit.rank**2 / 5)
        return self.moments.cost

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        if isinstance(self.fit, LogisticFit):
            covariances = np.empty((len(streams), self.fit.rank, self.fit.rank)) if studentized else None
            weights = self.row_weights(streams)[:, self.fit.units.order]
            return Refits(self.fit.likelihood.refit(weights, targets, covariances)[0], covariances)
        solution, null, doubtful = solve_block(*self.moments.sums(self.tiles(streams.copy()), len(streams)))
        solution, null = (each[: len(self.moments.rotation)] for each in (solution, null))
        loadings = targets.loadings @ self.moments.rotation
        values = targets.estimates + solution.T @ loadings.T
        if null.any():
            lengths = np.outer(np.linalg.norm(null, axis=0), np.linalg.norm(loadings, axis=1))
            values[np.abs(null.T @ loadings.T) > ORTHOGONAL * lengths] = np.nan
        for k in np.flatnonzero(doubtful):
            values[k] = self._refit_gathered(streams[k : k + 1], targets)
        if not studentized:
            return Refits(values)
        shifts = solution.T @ self.moments.rotation.T
        return Refits(values, self._reweighted.covariances(lambda: self.tiles(streams.copy()), shifts))

    def cross_products(self, streams: Words) -> Floats:
        return cross_products(self._all_products, self.tiles(streams.copy()), len(streams))

    @cached
    def _all_products(self) -> Products:
        columns = np.vstack([self.fit.columns, self.fit.root_weights])[:, self.fit.units.order]
        pairs = np.column_stack(np.tril_indices(len(columns)))
        return Products(np.ascontiguousarray(columns), pairs, self.fit.units)

    def row_weights(self, streams: Words) -> Floats:
        return self.fit.units.spread(np.hstack(list(self.tiles(streams.copy()))))

    def draw(self, stream: Words) -> Drawn:
        weights = self.row_weights(stream)[0]
        rows = np.flatnonzero(weights)
        return Drawn(rows, weights[rows], self.fit.sample.y[rows])

    def _refit_gathered(self, stream: Words, targets: Targets) -> Floats:
        """The slow, rank-revealing path, for the rare resample that is nearly singular."""
        sample = self.fit.sample.redrawn(self.draw(stream))
        refit = self.fit.refit(replace(sample, x=sample.x[:, self.fit.kept]))
        contrasts = targets.contrasts[:, self.fit.kept]
        shifts = contrasts @ (refit.coefficients - self.fit.coefficients[self.fit.kept])
        return np.where(refit.identifies(contrasts), targets.estimates + shifts, np.nan)


class Pairs(Reweighting):
    """As many rows or clusters as there are, with replacement, within each stratum (Efron, 1979)."""

    @cached
    def sampled(self) -> Ints:
        return np.empty(0, np.int64)

    def tiles(self, streams: Words) -> Iterator[Floats]:
        units, owed = self.fit.units, np.zeros(len(streams), np.int64)
        for start in range(0, units.count, TILE):
            counts = aligned(len(streams), min(TILE, units.count - start))
            draw_counts(streams, owed, units.strata, self.sampled, start, counts)
            yield counts


class Rescaled(Pairs):
    """One unit fewer from each stratum, weighted up to its size (Rao and Wu, 1988).

    n of n would shrink a stratum's variance by (n − 1) / n. A lone unit is weighted 0 or 2.
    """

    @cached
    def sampled(self) -> Ints:
        sizes = self.fit.sample.stratum_sizes
        return np.diff(self.fit.units.strata) if sizes is None else sizes

    def tiles(self, streams: Words) -> Iterator[Floats]:
        for start, counts in zip(range(0, len(self._scales), TILE), super().tiles(streams), strict=True):
            counts *= self._scales[start : start + TILE]
            yield counts

    @cached
    def _scales(self) -> Floats:
        return np.repeat(self.sampled / np.maximum(self.sampled - 1, 0.5), np.diff(self.fit.units.strata))


class Bayesian(Reweighting):
    """Dirichlet(1, …, 1) weights (Rubin, 1981).

    A fit ignores their scale, so only a replay normalises them.
    """

    def tiles(self, streams: Words) -> Iterator[Floats]:
        count = self.fit.units.count
        for start in range(0, count, TILE):
            weights = aligned(len(streams), min(TILE, count - start))
            draw_exponentials(streams, weights)
            yield weights

    def draw(self, stream: Words) -> Drawn:
        drawn = super().draw(stream)
        return replace(drawn, weights=drawn.weights / drawn.weights.mean())
