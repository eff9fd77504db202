"""A family's extra parameter, by a root of its profile score. It is never below 0."""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.models.glm.likelihood import Likelihood

Maximiser = Callable[[Floats, Ints, Floats, Floats], Bools]
"""From weights, replicates, shifts and shapes, it moves those replicates' shifts and says which converged."""

_SETTLED = 2e-8  # in standard errors
_SLIGHT = 0.1  # a shape that hardly changes the variance, from which a step may reach 0
_GROWTH = 4
_MOST_STEPS = 200


@np.errstate(all="ignore")
def maximise_with_shape(
    likelihood: Likelihood,
    maximise: Maximiser,
    weights: Floats,
    replicates: Ints,
    shifts: Floats,
    shapes: Floats,
    in_basis: Callable[[Floats], Floats] = np.asarray,
) -> Bools:
    """Maximise, and move the shapes too if the family has one, by secants within a bracket.

    `in_basis` takes the shifts to Q's coordinates.
    """
    score_shape = likelihood.family.shape
    if score_shape is None:
        return maximise(weights, replicates, shifts, shapes)
    converged, active = np.zeros(len(shifts), bool), replicates
    lower, upper = np.full(len(shifts), -np.inf), np.full(len(shifts), np.inf)
    last_shapes, last_steps = np.full((2, len(shifts)), np.nan)
    for _ in range(_MOST_STEPS):
        active = active[maximise(weights, active, shifts, shapes)] if len(active) else active
        if not len(active):
            break
        shape = shapes[active]
        score, information = likelihood.totals(score_shape, in_basis(shifts[active]), weights, active, shape)
        step = np.where(information > 0, score / information, 0.0)
        lower[active] = np.where(step > 0, shape, lower[active])
        upper[active] = np.where(step > 0, upper[active], shape)
        stretch = (shape - last_shapes[active]) / (last_steps[active] - step)

        slight = shape * np.sqrt(information / likelihood.prior.sum()) < _SLIGHT
        least = np.where(slight, 0.0, shape / _GROWTH)
        secant = np.clip(shape + _secant(shape, step, stretch), least, _GROWTH * (shape + np.abs(step)))
        inside = (secant == shape) | ((lower[active] < secant) & (secant < upper[active]))
        proposed = np.where(inside, secant, (np.maximum(lower[active], 0) + upper[active]) / 2)

        last_shapes[active], last_steps[active] = shape, step
        settled = np.abs(proposed - shape) * np.sqrt(information / likelihood.prior.mean()) < _SETTLED
        converged[active] = settled
        active = active[~settled]
        shapes[active] = proposed[~settled]
    return converged[replicates]


def _secant(shape: Floats, step: Floats, stretch: Floats) -> Floats:
    """Take Fisher's scoring `step` at first. Later stretch it, or stride where the score does not fall."""
    stride = np.sign(step) * np.maximum(2 * np.abs(step), shape)
    return np.where(np.isnan(stretch), step, np.where(stretch > 0, step * stretch, stride))
