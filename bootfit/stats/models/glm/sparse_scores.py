"""The fast refit's scores with a large factor among the terms, in the fit's sparse basis."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.groups import add_level_moves, add_level_scores
from bootfit.stats.kernels.products import add_table
from bootfit.stats.models.glm.scores import SOUND, Scores, Start, inverted
from bootfit.stats.models.glm.separation import leans_on
from bootfit.stats.models.sparse_basis import SparseBasis


class SparseScores(Scores):
    @property
    def cost(self) -> float:
        return self._moments.cost + len(self.likelihood.y) * (12 + len(self._basis.dense) / 4)

    def start(self, tiles: list[Floats], weights: Floats, loadings: Floats) -> Start:
        """The levels are eliminated, which leaves a small matrix of the dense coordinates."""
        (dense, levels), size = self._moments.sums(iter(tiles), len(weights)), len(self._basis.dense)
        products, masses = np.ascontiguousarray(levels[:, :size].T), levels[:, size + 1].T
        shares = np.divide(1, masses, out=np.zeros(masses.shape), where=masses > 0)
        means, matrices, (left, right) = (
            products * shares[:, None],
            np.empty((len(weights), size, size)),
            np.tril_indices(size),
        )
        matrices[:, left, right] = matrices[:, right, left] = dense[: len(left)].T
        inverses, sound, singular, null = inverted(matrices - means @ products.swapaxes(1, 2))

        def solve(some: Ints, scores: Floats) -> Floats:
            own, of_levels, their_means = scores[:, :size], scores[:, size:], means[some]
            steps = np.matvec(inverses[some], own - np.matvec(their_means, of_levels))
            return np.hstack([steps, of_levels * shares[some] - np.vecmat(steps, their_means)])

        lost = np.zeros((len(weights), len(loadings)), bool)
        if len(singular):
            directions = np.concatenate([null, -null @ means[singular]], axis=2)
            lost[singular] = leans_on(self.in_q(directions).swapaxes(1, 2), loadings)
        for replicate in np.flatnonzero((masses == 0).any(axis=1)):
            empty = self._basis.rotation[:, size:][:, masses[replicate] == 0]
            lost[replicate] |= leans_on(empty[None], loadings)[0]
        scores = np.hstack([dense[len(left) :].T, levels[:, size].T])
        return Start(solve, np.ascontiguousarray(scores), sound & (shares < 1 / SOUND).all(axis=1), lost)

    def in_q(self, coordinates: Floats) -> Floats:
        return np.asarray(coordinates @ self._basis.rotation.T)

    def _fill_moves(self, moves: Floats, shifts: Floats, rows: slice) -> None:
        dense, levels = self._basis.dense, self._basis.levels
        np.matmul(shifts[:, : len(dense)], dense[:, rows], out=moves)
        add_level_moves(moves, shifts[:, len(dense) :], levels.codes[rows], levels.entries[rows])

    def _add_scores(self, scores: Floats, gradients: Floats, curvatures: Floats, rows: slice) -> None:
        dense, levels = self._basis.dense, self._basis.levels
        add_table(scores, dense, gradients, rows.start)
        add_level_scores(scores[len(dense) :], gradients, levels.codes[rows], levels.entries[rows])

    @property
    def _basis(self) -> SparseBasis:
        assert self.likelihood.sparse
        return self.likelihood.sparse
