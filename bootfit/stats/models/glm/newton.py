"""Newton's method with a safeguarded step, for several sets of weights at once. It is slow, and sure."""

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.newton import reach
from bootfit.stats.kernels.sandwich import invert
from bootfit.stats.models.basis.information import Information
from bootfit.stats.models.glm.likelihood import Likelihood

_CONVERGED = 1e-5  # the step after this one would be about its square
_PATIENCE, _ROUNDING = 100, 1e-2  # a step this short after so many is only rounding
_CREEPING, _SHORT, _STRIDE = 0.3, 0.1, 8.0
_MOST_STEPS = 400
_LEAST_CURVATURE = 1e-9  # times the gradient, so that a row far on its wrong side still asks for a step
_BATCH_CELLS = 2**18
_RIDGE = 1e-15  # of the trace: about what rounding can take from a pivot


def batches(likelihood: Likelihood, replicates: Ints) -> list[Ints]:
    """Take few enough at a time that their rows stay in cache."""
    size = max(1, _BATCH_CELLS // (len(likelihood.y) + likelihood.basis.width * likelihood.basis.rank))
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
    """A step is halved if the slope at its end has turned too far against its slope at the start."""
    found, converged, active = shifts.copy(), np.zeros(len(shifts), bool), np.arange(len(shifts))
    steps, slopes = np.zeros(shifts.shape), np.zeros(len(shifts))
    for count in range(_MOST_STEPS):
        moves = likelihood.basis.moves(shifts)
        gradients, curvatures = likelihood.derivatives(moves, weights, shapes)
        scores = likelihood.basis.scores(gradients)
        end_slopes = np.vecdot(scores, steps)
        overshot = ~(end_slopes >= -slopes / 4)

        np.maximum(curvatures, _LEAST_CURVATURE * np.abs(gradients), out=curvatures)
        full = _full_steps(likelihood.basis.information(curvatures), scores)
        predictors = likelihood.start + moves
        longest, safe = reach(predictors, likelihood.basis.moves(full), weights, *likelihood.landmarks)
        # Down an exponential tail every step is as long as the last, so stride, and allow it no overshoot.
        creeping = (end_slopes > _CREEPING * slopes) & (longest > _SHORT)
        full *= np.minimum(safe, np.where(creeping, _STRIDE, 1.0))[:, None]

        steps = np.where(overshot[:, None], steps / 2, full)
        slopes = np.where(overshot, slopes / 2, np.vecdot(scores, full) * ~creeping)
        shifts = shifts + np.where(overshot[:, None], -steps, steps)
        found[active] = shifts
        done = ~overshot & (longest < (_CONVERGED if count < _PATIENCE else _ROUNDING)) & np.isfinite(slopes)
        converged[active] = done
        if done.all():
            break
        if done.any():
            active, weights, shifts, shapes, steps, slopes = (
                values[~done] for values in (active, weights, shifts, shapes, steps, slopes)
            )
    return found, converged


def _full_steps(information: Information, scores: Floats) -> Floats:
    """A direction with no information is given no step."""
    inverses = information.matrices.copy()
    diagonals = np.einsum("kii->ki", inverses)
    diagonals += _RIDGE * diagonals.sum(axis=1, keepdims=True)
    invert(inverses)
    return information.steps(inverses, slice(None), scores)
