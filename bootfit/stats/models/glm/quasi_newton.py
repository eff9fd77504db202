"""BFGS steps for a block of replicates together, from their information at the estimate."""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.newton import bfgs_steps

Scores = Callable[[Ints, Floats], tuple[Floats, Bools]]
"""It takes some replicates and their shifts to their scores, and says which are near enough to trust."""
Solve = Callable[[Ints, Floats], Floats]
"""It takes some replicates and their scores to Newton's steps, by the information that they start from."""

_MOST_PASSES, _MOST_IN_DOUBT = 30, 12
"""A step that overshoots may come back, so one that is not trusted gets some more passes."""
_LAST_STEP, _ERROR = 5e-7, 1e-8  # the root mean square over the coordinates, in units of `noise`


@np.errstate(all="ignore")
def settle(
    scores_at: Scores, replicates: Ints, shifts: Floats, solve: Solve, scores: Floats, noise: float
) -> Bools:
    """Move the `shifts` of these `replicates`, which have these `scores`, and say which of them settled.

    `noise` is about the standard deviation of a coordinate. One that comes to rest where it is not trusted
    is left there, as a start for a surer method. One that never does is put back.
    """
    (settled, at_rest), active, start = np.zeros((2, len(shifts)), bool), replicates, shifts.copy()
    plain, trusted = np.ascontiguousarray(solve(active, scores)), np.ones(len(active), bool)
    steps, updates = plain.copy(), np.empty((_MOST_PASSES, len(shifts), 2, shifts.shape[1]))
    last_sizes, last_rates = np.zeros(len(active)), np.ones(len(active))
    for count in range(1, _MOST_PASSES + 1):
        shifts[active] += steps
        # A wild step can spoil an inverse, so a short step alone shows nothing.
        squares = np.maximum(np.vecdot(steps, steps), np.vecdot(scores, scores))
        sizes = np.sqrt(squares / shifts.shape[1]) / noise
        rates = np.fmin(sizes / last_sizes, 1)
        done = (sizes < _LAST_STEP) & (sizes * np.maximum(rates, last_rates) < _ERROR)
        at_rest[active], settled[active] = done, done & trusted
        going = np.flatnonzero((trusted | (count <= _MOST_IN_DOUBT)) & np.isfinite(sizes) & ~done)
        if not len(going):
            break
        active, steps, last_scores, last_plain = active[going], steps[going], scores[going], plain[going]
        last_sizes, last_rates = sizes[going], rates[going]
        scores, trusted = scores_at(active, shifts[active])
        plain = np.ascontiguousarray(solve(active, scores))
        bfgs_steps(updates[:count], active, steps, last_scores - scores, last_plain - plain, scores, plain)
    shifts[~at_rest] = start[~at_rest]
    return settled[replicates]
