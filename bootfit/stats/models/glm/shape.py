"""A family's extra parameter, by a root of its profile score. It is never below 0."""

from collections.abc import Callable

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.models.glm.likelihood import Likelihood

Maximiser = Callable[[Floats, Ints, Floats, Floats], Bools]
"""Takes weights, replicates, shifts and shapes. Moves those replicates' shifts, and says which converged."""

_SETTLED = 2e-8  # in standard errors
_MOST_STEPS = 100


@np.errstate(all="ignore")
def maximise_with_shape(
    likelihood: Likelihood,
    maximise: Maximiser,
    weights: Floats,
    replicates: Ints,
    shifts: Floats,
    shapes: Floats,
) -> Bools:
    """As `maximise`, but it moves the shapes too, if the family has one. By secants, within a bracket."""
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
        score, information = likelihood.totals(score_shape, shifts[active], weights, active, shape)
        step = np.where(information > 0, score / information, 0.0)
        lower[active] = np.where(step > 0, shape, lower[active])
        upper[active] = np.where(step > 0, upper[active], shape)
        stretch = (shape - last_shapes[active]) / (last_steps[active] - step)
        proposed = _safeguarded(shape, step, stretch, lower[active], upper[active])
        last_shapes[active], last_steps[active] = shape, step
        settled = np.abs(proposed - shape) * np.sqrt(information / likelihood.own.mean()) < _SETTLED
        converged[active] = settled
        active = active[~settled]
        shapes[active] = proposed[~settled]
    return converged[replicates]


def _safeguarded(shape: Floats, step: Floats, stretch: Floats, lower: Floats, upper: Floats) -> Floats:
    """Fisher's scoring `step`, stretched by the secant. Where the score does not fall, a bold stride."""
    stride = np.sign(step) * np.maximum(2 * np.abs(step), shape)
    secant = np.where(stretch > 0, step * stretch, stride)
    proposed = np.maximum(shape + np.where(np.isnan(stretch), step, secant), 0)
    proposed = np.minimum(proposed, 10 * (shape + np.abs(step)))
    inside = (proposed == shape) | ((lower < proposed) & (proposed < upper))
    return np.where(inside, proposed, (np.maximum(lower, 0) + upper) / 2)
