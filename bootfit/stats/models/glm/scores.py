"""What the fast refit needs of the rows: each resample's information at the estimate, and its scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.products import add_table
from bootfit.stats.kernels.rows import row_table
from bootfit.stats.kernels.sandwich import invert
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.information import Information
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.quasi_newton import Solve
from bootfit.stats.models.glm.separation import leans_on
from bootfit.stats.models.moments import Moments

SOUND = 1e-4
"""The least information, in any direction, from which quasi-Newton steps are trusted."""

_FLATTENED = 0.01
_LEAST_RATIO = 1e-100


class Start(NamedTuple):
    """A block's, at the estimate."""

    solve: Solve
    scores: Floats
    sound: Bools
    """Whether there is enough information, in every direction that has any, for quasi-Newton steps."""
    lost: Bools
    """Replicates by targets: those that the resample does not identify."""


def inverted(matrices: Floats) -> tuple[Floats, Bools, Ints, Floats]:
    """Their generalised inverses, whether each is sound, which are singular, and those ones' null vectors."""
    inverses = matrices.copy()
    singular = np.flatnonzero(invert(inverses) < matrices.shape[1])
    sound = np.einsum("kii->ki", inverses).max(axis=1, initial=0) < 1 / SOUND
    return inverses, sound, singular, np.eye(matrices.shape[1]) - matrices[singular] @ inverses[singular]


@dataclass(frozen=True)
class Scores:
    """In the coordinates of the fit's Q. `weights` are on the likelihood's rows."""

    fit: Fit
    likelihood: Likelihood

    @property
    def cost(self) -> float:
        """About the nanoseconds that a replicate takes."""
        return self._moments.cost + len(self.likelihood.y) * (6 + self.fit.rank / 4)

    def row_weights(self, unit_weights: Floats) -> Floats:
        bounds = self.fit.sampling.bounds
        return unit_weights if bounds is None else np.repeat(unit_weights, np.diff(bounds), axis=1)

    def start(self, tiles: list[Floats], weights: Floats, loadings: Floats) -> Start:
        matrices, scores = self.at_estimate(tiles, weights)
        inverses, sound, singular, null = inverted(matrices)
        lost = np.zeros((len(weights), len(loadings)), bool)
        lost[singular] = leans_on(self.in_q(null).swapaxes(1, 2), loadings)
        return Start(lambda some, their_scores: np.matvec(inverses[some], their_scores), scores, sound, lost)

    def at_estimate(self, tiles: list[Floats], weights: Floats) -> tuple[Floats, Floats]:
        """The observed information and the scores, from the units' weights in `tiles` or the rows'."""
        return self._moments.equations(iter(tiles), len(weights))

    def at(self, weights: Floats, replicates: Ints, shifts: Floats, shapes: Floats) -> tuple[Floats, Bools]:
        """The scores, and whether the likelihood is still curved enough for small ones to mean a maximum."""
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
        """From these coordinates to Q's, along the last axis."""
        return coordinates

    def _fill_moves(self, moves: Floats, shifts: Floats, rows: slice) -> None:
        np.matmul(shifts, self.likelihood.basis[:, rows], out=moves)

    def _add_scores(self, scores: Floats, gradients: Floats, curvatures: Floats, rows: slice) -> None:
        """`scores` are coordinates by replicates."""
        add_table(scores, self.likelihood.basis, gradients, rows.start)

    @cached
    def _curvatures(self) -> Floats:
        """At the estimate, unweighted."""
        likelihood = self.likelihood
        return likelihood.family.rows(likelihood.start, likelihood.y, likelihood.shape)[1]

    @cached
    def _table(self) -> Floats:
        """Rows whose curvatures together hardly matter are given no floor."""
        likelihood, curvatures = self.likelihood, self._curvatures
        shares = np.einsum("ji,ji->i", likelihood.basis, likelihood.basis) * likelihood.own * curvatures
        floors = np.where(shares > SOUND / 10 / len(shares), _FLATTENED * curvatures, 0.0)
        return row_table(likelihood.start, likelihood.y, likelihood.own, floors)

    @cached
    def _moments(self) -> Moments:
        expected = np.square(self.fit.root_weights[self.fit.sampling.order])
        ratios = self.likelihood.own * self._curvatures / expected
        return Moments.of(self.fit, np.sqrt(np.maximum(ratios, _LEAST_RATIO)))


class SharedStartScores(Scores):
    """Every replicate starts from the estimate's information, as a step costs less than forming its own."""

    @property
    def cost(self) -> float:
        return len(self.likelihood.y) * (8 + self.fit.rank / 3)

    def start(self, tiles: list[Floats], weights: Floats, loadings: Floats) -> Start:
        (inverse, table), scores = self._at_estimate, np.zeros((self.fit.rank, len(weights)))
        add_table(scores, table, weights)
        sound, lost = np.ones(len(weights), bool), np.zeros((len(weights), len(loadings)), bool)
        return Start(lambda _, their_scores: their_scores @ inverse, scores.T.copy(), sound, lost)

    @cached
    def _at_estimate(self) -> tuple[Floats, Floats]:
        """The inverse of the observed information, and the rows' scores."""
        likelihood = self.likelihood
        gradients, curvatures = likelihood.derivatives(
            np.zeros((1, len(likelihood.y))), np.ones((1, len(likelihood.y))), np.array([likelihood.shape])
        )
        return inverted(Information.of(likelihood, curvatures).matrices)[0][0], likelihood.basis * gradients
