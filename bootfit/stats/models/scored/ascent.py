"""BFGS for many sets of weights at once, (Nocedal and Wright, 2006, chapter 6)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.models.scored.objective import Objective

_MOST_STEPS, _AFRESH, _LONGEST = 1000, 100, 3.0
_SETTLED = 1e-10
"""Twice what a step would still gain in log likelihood: the square of its length in standard errors."""
_OVERSHOT, _FLATTEST, _ROUNDING = 0.9, 1e-12, 1e-8
_NUDGE, _CELLS = 1e-4, 2**19


class Ascent(NamedTuple):
    parameters: Floats
    inverses: Floats
    """These estimate the inverse information. It grows without end along a direction that diverges."""
    converged: Bools


@np.errstate(all="ignore")
def ascend(objective: Objective, weights: Floats, start: Floats, inverse: Floats) -> Ascent:
    count, settled = len(weights), _SETTLED * objective.sample.row_weights.mean()
    found = Ascent(np.tile(start, (count, 1)), np.tile(inverse, (count, 1, 1)), np.zeros(count, bool))
    active, at, inverses, lengths = (
        np.arange(count),
        found.parameters.copy(),
        found.inverses.copy(),
        np.ones(count),
    )
    scores, heights = objective.climb(at, weights)
    for number in range(1, _MOST_STEPS):
        # A long flat valley, as on a boundary, can spoil an inverse.
        spoilt = ~(np.vecdot(np.matvec(inverses, scores), scores) >= 0)
        inverses[spoilt | (not objective.can_diverge and number % _AFRESH == 0)] = inverse
        steps = np.matvec(inverses, scores)
        gains = np.vecdot(steps, scores)
        if not (going := np.isfinite(gains) & (gains >= settled)).all():
            ended = active[~going]
            found.parameters[ended], found.inverses[ended] = (at + steps)[~going], inverses[~going]
            found.converged[ended] = np.abs(gains[~going]) < settled
            active, at, inverses, lengths = active[going], at[going], inverses[going], lengths[going]
            steps, scores, heights, weights = steps[going], scores[going], heights[going], weights[going]
        if not len(active):
            break
        steps *= (lengths * np.minimum(1, _LONGEST / objective.reach(at, steps)))[:, None]
        later, reached = objective.climb(at + steps, weights)
        before, after = np.vecdot(steps, scores), np.vecdot(steps, later)
        _update(inverses, steps, scores - later, before - after)
        taken = (after > -_OVERSHOT * before) & (reached >= heights - _ROUNDING * np.abs(heights))
        at[taken], scores[taken], heights[taken] = (at + steps)[taken], later[taken], reached[taken]
        lengths = np.where(taken, 1.0, lengths / 2)
    return found


def _update(inverses: Floats, steps: Floats, falls: Floats, curvatures: Floats) -> None:
    """Where the likelihood bends the wrong way, the next step is only made longer."""
    inverses[curvatures <= 0] *= 2
    scales = np.where(curvatures > 0, 1 / curvatures, 0.0)[:, None]
    falls = np.where(scales > 0, falls, 0.0)
    turned = np.matvec(inverses, falls)
    half = scales * (steps * (1 + scales * np.vecdot(falls, turned)[:, None]) / 2 - turned)
    change = half[:, :, None] * steps[:, None, :]
    inverses += change + change.mT


def inverse_information(
    objective: Objective, weights: Floats, at: Floats, floor: float = _FLATTEST
) -> Floats:
    """Every direction is given a curvature of at least `floor` times the largest."""
    information = -derivatives(objective.scores, objective, weights, at)
    sizes, directions = np.linalg.eigh(np.nan_to_num(information + information.T) / 2)
    sizes = np.maximum(np.abs(sizes), floor * (np.abs(sizes).max() or 1.0))
    return np.asarray((directions / sizes) @ directions.T)


def derivatives(
    function: Callable[[Floats, Floats], Floats], objective: Objective, weights: Floats, at: Floats
) -> Floats:
    """Give a function's values by the parameters, by central differences."""
    identity, size = np.eye(len(at)), max(_CELLS // weights.size, 1)
    nudges = _NUDGE / objective.reach(np.tile(at, (len(at), 1)), identity)
    points = np.vstack([at + nudges * identity, at - nudges * identity])
    pieces = (points[first : first + size] for first in range(0, len(points), size))
    above, below = np.split(
        np.vstack([function(some, np.repeat(weights, len(some), axis=0)) for some in pieces]), 2
    )
    return np.asarray((above - below).T / (2 * nudges))
