"""The fast refit's scores with absorbed effects, at a cost that does not grow with the number of levels.

The largest factor's effects are profiled out, and so are never stepped. The coordinates are the other
factors' dummies, which are never formed, and then the slopes, which are Q's last columns.
"""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.groups import add_effects, add_group_sums, drop_empty_groups, profile_levels
from bootfit.stats.kernels.products import add_table
from bootfit.stats.models.glm.likelihood import row_order
from bootfit.stats.models.glm.scores import Scores
from bootfit.stats.models.glm.within_products import WithinProducts


class AbsorbedScores(Scores):
    @property
    def cost(self) -> float:
        entries = len(self._others) + len(self._slopes)
        solving = self.fit.rank**2 * (self.fit.rank / 4 + len(self._bounds) / 40)
        return len(self.likelihood.y) * (25 + 3 * entries + entries**2 / 40) + solving

    def row_weights(self, unit_weights: Floats) -> Floats:
        weights, y = np.take(unit_weights, self._units, axis=1), self.likelihood.y
        for codes in () if y.all() else self._factors:
            drop_empty_groups(weights, y, codes, codes.max() + 1)
        return weights

    def at_estimate(self, tiles: list[Floats], weights: Floats) -> tuple[Floats, Floats]:
        count, scales = len(weights), np.append(self._scales, np.ones(len(self._slopes)))
        scores = self.at(weights, np.arange(count), np.zeros((count, len(scales))), np.zeros(count))[0]
        return self._within.matrices(weights) * np.outer(scales, scales), scores

    def in_q(self, coordinates: Floats) -> Floats:
        """Only the slopes' coordinates are given, which are all that a coefficient moves with."""
        slopes = len(self._slopes)
        return coordinates[..., -slopes:] @ np.eye(self.fit.rank)[-slopes:]

    def _fill_moves(self, moves: Floats, shifts: Floats, rows: slice) -> None:
        dummies = len(self._scales)
        np.matmul(shifts[:, dummies:], self._slopes[:, rows], out=moves)
        for codes in self._others:
            add_effects(moves, shifts[:, :dummies] * self._scales, codes[rows])

    def _add_scores(self, scores: Floats, gradients: Floats, curvatures: Floats, rows: slice) -> None:
        first, last = np.searchsorted(self._bounds, [rows.start, rows.stop])
        profile_levels(gradients, curvatures, self._bounds[first : last + 1] - rows.start)
        sums = np.zeros((len(gradients), len(self._scales)))
        for codes in self._others:
            add_group_sums(sums, gradients, codes[rows])
        scores[: len(self._scales)] += (sums * self._scales).T
        add_table(scores[len(self._scales) :], self._slopes, gradients, rows.start)

    @property
    def _slopes(self) -> Floats:
        return self.likelihood.basis[-len(self.fit.kept) :]

    @property
    def _bounds(self) -> Ints:
        assert self.likelihood.levels is not None
        return self.likelihood.levels

    @cached
    def _units(self) -> Ints:
        return self.fit.sampling.of_rows[row_order(self.fit)]

    @cached
    def _factors(self) -> list[Ints]:
        order = row_order(self.fit)
        return [np.unique(codes[order], return_inverse=True)[1] for codes in self.fit.sample.absorbed]

    @cached
    def _others(self) -> list[Ints]:
        """Each row's place among the dummies, for each factor but the largest."""
        firsts = np.cumsum([0, *(codes.max() + 1 for codes in self._factors[1:])])
        return [first + codes for first, codes in zip(firsts, self._factors[1:], strict=False)]

    @cached
    def _scales(self) -> Floats:
        """What gives each dummy an information of 1."""
        masses = [np.bincount(codes, self.likelihood.own * self._curvatures) for codes in self._factors[1:]]
        return np.asarray(np.concatenate([np.empty(0), *masses]) ** -0.5)

    @cached
    def _within(self) -> WithinProducts:
        curvatures = self.likelihood.own * self._curvatures
        return WithinProducts(self._factors[0], self._others, self._slopes, curvatures)
