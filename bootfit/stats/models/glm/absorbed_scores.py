"""The fast refit's scores with absorbed effects, at a cost that does not grow with the number of levels.

The largest factor's effects are profiled out, and so are never stepped. The coordinates are the other
factors' dummies, which are never formed, and then the slopes, which are Q's last columns.
"""

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.stats.cached import cached
from bootfit.stats.kernels.groups import drop_empty_groups, profile_levels
from bootfit.stats.kernels.products import add_table
from bootfit.stats.models.basis.information import Information
from bootfit.stats.models.basis.levels import Levels, numbered_through
from bootfit.stats.models.basis.within import SparseEffects
from bootfit.stats.models.glm.scores import Scores
from bootfit.stats.resampling.design import SamplingDesign


class AbsorbedScores(Scores):
    @property
    def cost(self) -> float:
        entries = len(self._others) + len(self._slopes)
        solving = self.fit.rank**2 * (self.fit.rank / 4 + len(self._within.rows.bounds) / 40)
        return len(self.likelihood.y) * (25 + 3 * entries + entries**2 / 40) + solving

    def row_weights(self, unit_weights: Floats) -> Floats:
        weights, y = np.take(unit_weights, self._units, axis=1), self.likelihood.y
        for codes in () if y.all() else self._factors:
            drop_empty_groups(weights, y, codes, codes.max() + 1)
        return weights

    def in_q(self, coordinates: Floats) -> Floats:
        """Only the slopes' coordinates are given, which are all that a coefficient moves with."""
        return coordinates[..., len(self._scales) :] @ self._within.rotation.T

    def _at_estimate(self, tiles: list[Floats], weights: Floats) -> tuple[Information, Floats]:
        count, scales = len(weights), np.append(self._scales, np.ones(len(self._slopes)))
        scores = self.at(weights, np.arange(count), np.zeros((count, len(scales))), np.zeros(count))[0]
        matrices = self._within.with_dummies(weights) * np.outer(scales, scales)
        return Information.without_levels(matrices), scores

    def _fill_moves(self, moves: Floats, shifts: Floats, rows: slice) -> None:
        np.matmul(shifts[:, len(self._scales) :], self._slopes[:, rows], out=moves)
        for levels in self._others:
            levels.add_moves(moves, shifts, rows)

    def _add_scores(self, scores: Floats, gradients: Floats, curvatures: Floats, rows: slice) -> None:
        bounds = self._within.rows.bounds
        first, last = np.searchsorted(bounds, [rows.start, rows.stop])
        profile_levels(gradients, curvatures, bounds[first : last + 1] - rows.start)
        for levels in self._others:
            levels.add_scores(scores, gradients, rows)
        add_table(scores[len(self._scales) :], self._slopes, gradients, rows.start)

    @property
    def _slopes(self) -> Floats:
        return self.likelihood.basis.columns[-len(self.fit.kept) :]

    @cached
    def _units(self) -> Ints:
        return self.fit.sampling.of_rows[self.likelihood.order]

    @cached
    def _factors(self) -> list[Ints]:
        return [renumbered(codes[self.likelihood.order]) for codes in self.fit.sample.absorbed]

    @cached
    def _others(self) -> list[Levels]:
        """These are the dummies of the factors after the largest, numbered through."""
        return [Levels(places, self._scales[places]) for places in numbered_through(self._factors[1:])]

    @cached
    def _scales(self) -> Floats:
        """These give every dummy an information of 1."""
        masses = [np.bincount(codes, self._within.rows.roots**2) for codes in self._factors[1:]]
        return np.asarray(np.concatenate([np.empty(0), *masses]) ** -0.5)

    @cached
    def _within(self) -> SparseEffects:
        roots = np.sqrt(self.likelihood.prior * self._derivatives[1])
        rotation, rows = np.eye(self.fit.rank)[:, -len(self._slopes) :], SamplingDesign.of(len(roots))
        return SparseEffects.of(rotation, self._slopes * roots, self._factors, roots, rows)
