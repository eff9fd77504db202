"""BFGS steps for a block of replicates together, from each one's information at the estimate."""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.newton import bfgs_steps

Scores = Callable[[Ints, Floats], tuple[Floats, Bools]]
"""From some replicates and their shifts to their scores, and whether each is still near enough to trust."""

_MOST_PASSES = 30
_LAST_STEP, _ERROR = 5e-7, 1e-8  # the root mean square over the coordinates, in units of `noise`


@np.errstate(all="ignore")
def settle(
    scores_at: Scores, replicates: Ints, shifts: Floats, inverses: Floats, scores: Floats, noise: float
) -> Bools:
    """Move the `shifts` of these `replicates`, which have these `scores`, and say which of them settled.

    Their `inverses` are updated too. `noise` is about the standard deviation of a coordinate.
    """
    settled, active = np.zeros(len(shifts), bool), replicates
    steps, trusted = np.matvec(inverses[active], scores), np.ones(len(active), bool)
    last_sizes, last_rates = np.zeros(len(active)), np.ones(len(active))
    for _ in range(_MOST_PASSES):
        shifts[active] += steps
        # A wild step can spoil an inverse, so a short step alone shows nothing.
        squares = np.maximum(np.vecdot(steps, steps), np.vecdot(scores, scores))
        sizes = np.sqrt(squares / shifts.shape[1]) / noise
        rates = np.fmin(sizes / last_sizes, 1)
        done = trusted & (sizes < _LAST_STEP) & (sizes * np.maximum(rates, last_rates) < _ERROR)
        settled[active] = done
        going = np.flatnonzero(trusted & np.isfinite(sizes) & ~done)
        if not len(going):
            break
        active, steps, last_scores = active[going], steps[going], scores[going]
        last_sizes, last_rates = sizes[going], rates[going]
        scores, trusted = scores_at(active, shifts[active])
        bfgs_steps(inverses, active, steps, last_scores - scores, scores)
    return settled[replicates]
