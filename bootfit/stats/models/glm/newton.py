"""Newton's method with a safeguarded step, for several sets of weights at once. It is slow, and sure."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.sandwich import invert
from bootfit.stats.models.fit import row_slices
from bootfit.stats.models.glm.likelihood import Likelihood

_CONVERGED = 1e-5  # the step after this one would be about its square
_LONGEST_STEP = 10.0
_MOST_STEPS = 400
_LEAST_CURVATURE = 1e-6  # times the gradient, so that a row far on its wrong side still asks for a step
_BATCH_CELLS = 2**19


@dataclass(frozen=True)
class Information:
    """Of the basis's coordinates, once any absorbed levels are allowed for."""

    matrices: Floats
    means: Floats
    """Replicates by coordinates by levels."""
    masses: Floats
    """Of the levels. One with no weight is given an infinite mass, and so does not move."""

    @classmethod
    def of(cls, likelihood: Likelihood, curvatures: Floats) -> Self:
        basis = likelihood.basis
        matrices = np.zeros((len(curvatures), len(basis), len(basis)))
        for rows in row_slices(*basis.T.shape):
            matrices += (basis[:, rows] * curvatures[:, None, rows]) @ basis[:, rows].T
        masses = likelihood.level_sums(curvatures)
        masses = np.where(masses > 0, masses, np.inf)
        sums = np.empty((len(curvatures), len(basis), masses.shape[1]))
        for j in range(len(basis) if masses.size else 0):
            sums[:, j] = likelihood.level_sums(curvatures * basis[j])
        means = sums / masses[:, None]
        return cls(matrices - means @ sums.swapaxes(1, 2), means, masses)

    def solve(self, scores: Floats) -> Floats:
        """A direction with no information is given no step."""
        inverses, size = self.matrices.copy(), self.matrices.shape[1]
        invert(inverses)
        own, levels = scores[:, :size], scores[:, size:]
        steps = np.matvec(inverses, own - np.matvec(self.means, levels))
        return np.hstack([steps, levels / self.masses - np.vecmat(steps, self.means)])


def batches(likelihood: Likelihood, replicates: Ints) -> list[Ints]:
    """Few enough at a time that their rows stay in cache."""
    size = max(1, _BATCH_CELLS // (len(likelihood.y) * (len(likelihood.basis) + 4)))
    return [replicates[first : first + size] for first in range(0, len(replicates), size)]


def maximise(
    likelihood: Likelihood, weights: Floats, replicates: Ints, shifts: Floats, shapes: Floats
) -> Bools:
    """Move the `shifts` of these `replicates` to their maxima, and say which of them converged.

    Where there is no maximum, it stops once only rows that are all but certain still move.
    """
    converged = np.zeros(len(shifts), bool)
    for batch in batches(likelihood, replicates):
        shifts[batch], converged[batch] = _climb(likelihood, weights[batch], shifts[batch], shapes[batch])
    return converged[replicates]


@np.errstate(all="ignore")
def _climb(likelihood: Likelihood, weights: Floats, shifts: Floats, shapes: Floats) -> tuple[Floats, Bools]:
    steps, slopes, converged = np.zeros_like(shifts), np.zeros(len(shifts)), np.zeros(len(shifts), bool)
    for _ in range(_MOST_STEPS):
        active = np.flatnonzero(~converged)
        if not len(active):
            break
        moves = likelihood.moves(shifts[active])
        gradients, curvatures = likelihood.derivatives(moves, weights[active], shapes[active])
        scores = np.hstack([gradients @ likelihood.basis.T, likelihood.level_sums(gradients)])
        onward = np.vecdot(scores, steps[active]) >= -slopes[active] / 4

        overshot = active[~onward]
        steps[overshot] /= 2
        slopes[overshot] /= 2
        shifts[overshot] -= steps[overshot]

        active, scores = active[onward], scores[onward]
        curvatures = np.maximum(curvatures, _LEAST_CURVATURE * np.abs(gradients))[onward]
        full = Information.of(likelihood, curvatures).solve(scores)
        longest, share = _reach(likelihood, moves[onward], likelihood.moves(full) * (weights[active] > 0))
        steps[active] = full * share[:, None]
        slopes[active] = np.vecdot(scores, steps[active])
        shifts[active] += steps[active]
        converged[active] = longest < _CONVERGED
    return shifts, converged


def _reach(likelihood: Likelihood, moves: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """The longest step of a row, and the share of the steps that is safe. Steps past a limit do not count."""
    lower, upper = likelihood.limits
    before = likelihood.start + moves
    bounded = np.minimum(np.maximum(before, lower), upper)
    beyond, lengths = before - bounded, np.abs(steps)
    counted = np.where(beyond * steps > 0, 0.0, lengths)
    longest = (counted - np.abs(beyond)).max(axis=1)
    excess = (counted / (_LONGEST_STEP + np.abs(beyond))).max(axis=1)
    return longest, 1 / np.maximum(excess, 1)
