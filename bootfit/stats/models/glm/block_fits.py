"""Refit a block of replicates: by quasi-Newton steps together, and by Newton's method those left over."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.basis.crossed import ByCell
from bootfit.stats.models.glm import newton, quasi_newton
from bootfit.stats.models.glm.absorbed_scores import AbsorbedScores
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.rare_levels import RareLevel, rare_levels
from bootfit.stats.models.glm.scores import Scores, SharedStartScores
from bootfit.stats.models.glm.separation import lost_and_diverging
from bootfit.stats.models.glm.shape import maximise_with_shape
from bootfit.stats.models.regression import Regression
from bootfit.stats.resampling.scheme import tiles_of

_LEAST_NOISE = 1e-4  # below this, rounding would keep steps from settling
_BLOCK_CELLS, _FEWEST = 2**20, 4
_USUAL_STEPS = 8


@dataclass(frozen=True)
class Maxima:
    shifts: Floats
    """These are in Q's coordinates."""
    shapes: Floats
    lost: Bools
    """It marks, replicates by targets, those that the resample does not identify."""
    diverging: Bools
    unconverged: Bools


@dataclass(frozen=True)
class BlockFits:
    fit: Regression
    likelihood: Likelihood
    well_conditioned: bool = False
    """If so, every replicate's information will be near the estimate's."""

    @cached
    def scores(self) -> Scores:
        if self.fit.levels:
            return AbsorbedScores(self.fit, self.likelihood)
        return (SharedStartScores if self.well_conditioned else Scores)(self.fit, self.likelihood)

    @property
    def block(self) -> int:
        """Every pass reads a block's weights whole, and every replicate has matrices."""
        cells = len(self.likelihood.y) + 4 * self.fit.rank * (len(self.fit.basis.dense) + 4)
        return max(1, _BLOCK_CELLS // cells // _FEWEST) * _FEWEST

    @property
    def cost(self) -> float:
        return self.scores.cost

    def under(self, tiles: list[Floats], loadings: Floats) -> Maxima:
        """Maximise under the `tiles` of the units' weights."""
        weights = self.scores.row_weights(np.ascontiguousarray(np.hstack(tiles)))
        separated = [
            (level, some) for level in self._rare_levels if (some := level.is_separated(weights)).any()
        ]
        escaping = np.zeros((len(weights), len(loadings)), bool)
        if not separated:
            return self._maxima(tiles, weights, loadings, escaping)
        absent = [(level, ~weights[:, level.rows].any(axis=1)) for level in self._rare_levels]
        for level, some in separated:
            weights[np.ix_(some, level.rows)] = 0
            escaping |= np.outer(some, level.moves(loadings))
        maxima = self._maxima(list(tiles_of(weights)), weights, loadings, escaping)
        for level, some in separated:
            maxima.shifts[some] += level.escape
        escaping[maxima.unconverged] = False
        maxima.diverging[escaping], maxima.lost[escaping] = True, False
        for level, without in absent:
            maxima.lost[np.outer(without, level.moves(loadings))] = True
        return maxima

    @cached
    def _rare_levels(self) -> list[RareLevel]:
        return list(rare_levels(self.fit, self.likelihood))

    def _maxima(self, tiles: list[Floats], weights: Floats, loadings: Floats, escaping: Bools) -> Maxima:
        """The `escaping` targets are known to rest on rows that have been taken out."""
        maxima, settled = self._together(tiles, weights, loadings, escaping)
        for batch in newton.batches(self.likelihood, np.flatnonzero(~settled)):
            found = self._by_newton(
                weights[batch], loadings, None if self.fit.levels else maxima.shifts[batch]
            )
            maxima.shifts[batch], maxima.shapes[batch] = found.shifts, found.shapes
            maxima.lost[batch], maxima.diverging[batch] = found.lost, found.diverging
            maxima.unconverged[batch] = found.unconverged
        return maxima

    @np.errstate(all="ignore")
    def _together(
        self, tiles: list[Floats], weights: Floats, loadings: Floats, escaping: Bools
    ) -> tuple[Maxima, Bools]:
        solve, first_scores, sound, lost = self.scores.start(tiles, weights, loadings)
        if self._has_certain_rows:  # they carry no information, but what rests on them is not lost
            sound &= ~(lost & ~escaping).any(axis=1)

        def maximise(weights: Floats, replicates: Ints, shifts: Floats, shapes: Floats) -> Bools:
            def scores_at(some: Ints, their_shifts: Floats) -> tuple[Floats, Bools]:
                return self.scores.at(weights, some, their_shifts, shapes[some])

            moved = shifts.any() or (shapes != self.likelihood.shape).any()
            scores = scores_at(replicates, shifts[replicates])[0] if moved else first_scores[replicates]
            return quasi_newton.settle(scores_at, replicates, shifts, solve, scores, self._noise)

        shifts, shapes = np.zeros(first_scores.shape), np.full(len(weights), self.likelihood.shape)
        settled, replicates = np.zeros(len(weights), bool), np.flatnonzero(sound)
        settled[sound] = maximise_with_shape(
            self.likelihood, maximise, weights, replicates, shifts, shapes, self.scores.in_q
        )
        return Maxima(
            self.scores.in_q(shifts), shapes, lost, np.zeros_like(lost), np.zeros_like(settled)
        ), settled

    def _by_newton(self, weights: Floats, loadings: Floats, start: Floats | None = None) -> Maxima:
        likelihood, count = self.likelihood, len(weights)
        shifts = np.zeros((count, likelihood.basis.width)) if start is None else start
        shapes = np.full(count, likelihood.shape)
        maximise = partial(newton.maximise, likelihood)
        failed = ~maximise_with_shape(likelihood, maximise, weights, np.arange(count), shifts, shapes)
        shifts[failed], shapes[failed] = 0, likelihood.shape
        lost, diverging = lost_and_diverging(likelihood, weights, shifts, shapes, loadings)
        return Maxima(shifts[:, : self.fit.rank], shapes, lost | failed[:, None], diverging, failed)

    @cached
    def _noise(self) -> float:
        """This is about the least SD in any direction that has one, and at most what the model implies."""
        variances = np.linalg.eigvalsh(self.fit.basis.gram(self.fit.residuals**2))
        least = variances[variances >= LOST * variances[-1]].min()
        model = np.sqrt(np.median(self.likelihood.prior))
        return float(np.clip(np.sqrt(least), _LEAST_NOISE * model, model))

    @cached
    def _has_certain_rows(self) -> bool:
        _, lower, upper = self.likelihood.landmarks
        return bool(((self.likelihood.start < lower) | (self.likelihood.start > upper)).any())


class IteratedFits(BlockFits):
    """Several large absorbed factors take Newton's method, whose steps iterate for their effects."""

    @property
    def block(self) -> int:
        return _FEWEST

    @property
    def cost(self) -> float:
        cells, rank = cast(ByCell, self.likelihood.basis).cells, self.fit.rank
        return _USUAL_STEPS * (cells.cost(rank) + cells.cost(1) + len(self.likelihood.y) * (40 + 10 * rank))

    def under(self, tiles: list[Floats], loadings: Floats) -> Maxima:
        weights = self.fit.sampling.spread(np.hstack(tiles))[:, self.likelihood.order]
        return self._by_newton(np.ascontiguousarray(weights), loadings)
