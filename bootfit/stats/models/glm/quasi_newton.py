"""BFGS steps for a block of replicates together, from each one's information at the estimate."""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Bools, Floats, Ints

Scores = Callable[[Ints, Floats], tuple[Floats, Bools]]
"""From some replicates and their shifts to their scores, and whether each is still near enough to trust."""

_MOST_PASSES = 30
_LAST_STEP, _ERROR = 5e-7, 1e-8  # the root mean square over the coordinates, in units of `noise`


@np.errstate(all="ignore")
def settle(
    scores_at: Scores, replicates: Ints, shifts: Floats, inverses: Floats, scores: Floats, noise: float
) -> Bools:
    """Move the `shifts` of these `replicates`, which have these `scores`, and say which of them settled.

    `noise` is about the standard deviation of a coordinate.
    """
    settled, active, inverses = np.zeros(len(shifts), bool), replicates, inverses[replicates]
    noise *= np.sqrt(shifts.shape[1])
    trusted, last_sizes = np.ones(len(active), bool), np.zeros(len(active))
    for _ in range(_MOST_PASSES):
        steps = np.matvec(inverses, scores)
        shifts[active] += steps
        # A wild step can spoil an inverse, so a short step alone shows nothing.
        sizes = np.sqrt(np.maximum(np.vecdot(steps, steps), np.vecdot(scores, scores))) / noise
        errors = sizes * np.fmin(sizes / last_sizes, 1)
        settled[active] = trusted & (sizes < _LAST_STEP) & (errors < _ERROR)
        going = trusted & np.isfinite(sizes) & ~settled[active]
        if not going.any():
            break
        if not going.all():
            active, inverses, scores, steps, sizes = (
                each[going] for each in (active, inverses, scores, steps, sizes)
            )
        last_scores, last_sizes = scores, sizes
        scores, trusted = scores_at(active, shifts[active])
        _update(inverses, steps, last_scores - scores)
    return settled[replicates]


def _update(inverses: Floats, steps: Floats, falls: Floats) -> None:
    """So that each inverse takes the fall in the score to the step (Nocedal and Wright, equation 6.17)."""
    curvatures = np.vecdot(steps, falls)
    scaled = steps / np.where(curvatures > 0, curvatures, np.inf)[:, None]
    predicted = np.matvec(inverses, falls)
    other = (steps + scaled * np.vecdot(falls, predicted)[:, None]) / 2 - predicted
    inverses += np.stack([scaled, other], axis=2) @ np.stack([other, scaled], axis=1)
