"""What the fast refit needs of the rows: a resample's information at the estimate, and its scores."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.products import add_table
from bootfit.stats.kernels.rows import row_table
from bootfit.stats.kernels.sandwich import invert
from bootfit.stats.models.basis.information import Information
from bootfit.stats.models.basis.moments import Moments
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.quasi_newton import Solve
from bootfit.stats.models.glm.separation import leans_on
from bootfit.stats.models.products import symmetric
from bootfit.stats.models.regression import Regression

SOUND = 1e-4
"""Quasi-Newton steps are trusted from at least this information, in every direction that has any."""

_FLATTENED = 0.01
_LEAST_RATIO = 1e-100


class Start(NamedTuple):
    """A block of replicates starts from the estimate with these."""

    solve: Solve
    scores: Floats
    sound: Bools
    lost: Bools
    """It marks, replicates by targets, those that the resample does not identify."""


@dataclass(frozen=True)
class Scores:
    """Shifts and scores are in the basis's stored coordinates. `weights` are on the likelihood's rows."""

    fit: Regression
    likelihood: Likelihood

    @property
    def cost(self) -> float:
        """A replicate takes about this many nanoseconds."""
        moments = self._moments
        return moments.cost + len(self.likelihood.y) * ((12 if moments.levels else 6) + moments.size / 4)

    def row_weights(self, unit_weights: Floats) -> Floats:
        bounds = self.fit.sampling.bounds
        return unit_weights if bounds is None else np.repeat(unit_weights, np.diff(bounds), axis=1)

    def start(self, tiles: list[Floats], weights: Floats, loadings: Floats) -> Start:
        information, scores = self._at_estimate(tiles, weights)
        inverses, size = information.matrices.copy(), information.matrices.shape[1]
        singular = np.flatnonzero(invert(inverses) < size)
        sound = (np.einsum("kii->ki", inverses) < 1 / SOUND).all(axis=1) & (information.masses > SOUND).all(
            axis=1
        )
        lost = np.zeros((len(weights), len(loadings)), bool)
        if len(singular):
            null = np.eye(size) - information.matrices[singular] @ inverses[singular]
            directions = np.concatenate([null, -null @ information.means[singular]], axis=2)
            lost[singular] = leans_on(self.in_q(directions).mT, loadings)
        empty = np.isinf(information.masses)
        for replicate in np.flatnonzero(empty.any(axis=1)):
            directions = size + np.flatnonzero(empty[replicate])[:, None] == np.arange(scores.shape[1])
            lost[replicate] |= leans_on(self.in_q(1.0 * directions).T[None], loadings)[0]
        return Start(partial(information.steps, inverses), scores, sound, lost)

    def _at_estimate(self, tiles: list[Floats], weights: Floats) -> tuple[Information, Floats]:
        """Give the observed information and the scores, from the units' weights in `tiles` or the rows'."""
        (dense, levels), size = self._moments.sums(iter(tiles), len(weights)), self._moments.size
        sums, masses = np.ascontiguousarray(levels[:, :size].T), levels[:, size + 1].T
        scores = np.vstack([dense[len(dense) - size :], levels[:, size]]).T.copy()
        return Information.eliminating(symmetric(dense, size), sums, masses), scores

    def at(self, weights: Floats, replicates: Ints, shifts: Floats, shapes: Floats) -> tuple[Floats, Bools]:
        """Give the scores, and whether the likelihood is curved enough for small ones to mean a maximum."""
        likelihood, scores = self.likelihood, np.zeros(shifts.T.shape)
        flattened = np.zeros(len(shifts), np.int64)
        for rows, tile, curvatures in likelihood.tiles(len(shifts)):
            curvatures = curvatures if self.fit.levels else curvatures[:1]  # to leave the cache to the rest
            self._fill_moves(tile, shifts, rows)
            likelihood.family.derivatives(
                tile, curvatures, self._table, rows.start, weights, replicates, shapes, flattened
            )
            self._add_scores(scores, tile, curvatures, rows)
        return np.ascontiguousarray(scores.T), flattened == 0

    def in_q(self, coordinates: Floats) -> Floats:
        return self.likelihood.basis.in_q(coordinates)

    def _fill_moves(self, moves: Floats, shifts: Floats, rows: slice) -> None:
        self.likelihood.basis.fill_moves(moves, shifts, rows)

    def _add_scores(self, scores: Floats, gradients: Floats, curvatures: Floats, rows: slice) -> None:
        self.likelihood.basis.add_scores(scores, gradients, rows)

    @cached
    def _derivatives(self) -> tuple[Floats, Floats]:
        """These are the rows' gradients and curvatures at the estimate, with no weights."""
        likelihood = self.likelihood
        return likelihood.family.rows(likelihood.start, likelihood.y, likelihood.shape)

    @cached
    def _table(self) -> Floats:
        """Rows whose curvatures together hardly matter are given no floor."""
        likelihood, curvatures = self.likelihood, self._derivatives[1]
        shares = likelihood.basis.leverage * likelihood.prior * curvatures
        floors = np.where(shares > SOUND / 10 / len(shares), _FLATTENED * curvatures, 0.0)
        return row_table(likelihood.start, likelihood.y, likelihood.prior, floors)

    @cached
    def _moments(self) -> Moments:
        """The working regression is weighted by the expected information, and these by the observed."""
        fit, basis, ratios = self.fit, self.fit.basis, np.empty(len(self.likelihood.y))
        ratios[self.likelihood.order] = self.likelihood.prior * self._derivatives[1]
        stretch = np.sqrt(np.maximum(ratios / np.square(fit.root_weights), _LEAST_RATIO))
        columns, levels = np.vstack([basis.dense * stretch, fit.residuals / stretch]), basis.levels
        levels = levels and replace(levels, entries=levels.entries * stretch)
        return Moments.of(basis.stored(np.eye(fit.rank)), columns, levels, fit.sampling, 1)


class SharedStartScores(Scores):
    """Every replicate starts from the estimate's information, as a step costs less than forming another."""

    @property
    def cost(self) -> float:
        return len(self.likelihood.y) * (8 + self.fit.rank / 3)

    def start(self, tiles: list[Floats], weights: Floats, loadings: Floats) -> Start:
        (inverse, table), scores = self._shared, np.zeros((self.fit.rank, len(weights)))
        add_table(scores, table, weights)
        sound, lost = np.ones(len(weights), bool), np.zeros((len(weights), len(loadings)), bool)
        return Start(lambda _, their_scores: their_scores @ inverse, scores.T.copy(), sound, lost)

    @cached
    def _shared(self) -> tuple[Floats, Floats]:
        """These are the inverse of the observed information, and the rows' scores."""
        basis, (gradients, curvatures) = (
            self.likelihood.basis,
            self.likelihood.prior * np.array(self._derivatives),
        )
        inverses = basis.information(curvatures[None]).matrices
        invert(inverses)
        return inverses[0], basis.columns * gradients
