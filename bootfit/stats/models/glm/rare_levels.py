"""Levels with so few events, or so few of the others, that many resamples have none.

Such a level's rows are then fitted exactly in the limit, and say nothing of the rest. Taking them out saves
the many steps that would lead there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.separation import leans_on
from bootfit.stats.models.regression import Regression

_FEW, _MOST_LEVELS = 10, 50
_FAR = 40.0
"""A move of the linear predictor that makes an outcome certain."""
_ROUNDING, _LEAST_LEFT = 1e-8, 1e-3


@dataclass(frozen=True)
class RareLevel:
    rows: Ints
    exceptions: Ints
    """Without these the level is separated. Both are places among the likelihood's rows."""
    escape: Floats
    """This shift takes its rows to their end of the range, and moves no other."""

    def is_separated(self, weights: Floats) -> Bools:
        return np.asarray(weights[:, self.rows].any(axis=1) & ~weights[:, self.exceptions].any(axis=1))

    def moves(self, loadings: Floats) -> Bools:
        return np.asarray(leans_on(self.escape[None, :, None] / np.linalg.norm(self.escape), loadings)[0])


def rare_levels(fit: Regression, likelihood: Likelihood) -> Iterator[RareLevel]:
    """The sample's `more` are the codes of its factors. A level must have one direction to itself."""
    if fit.levels or fit.sampling.clustered:
        return
    places, (_, lower, upper) = np.arange(len(likelihood.y))[likelihood.order], likelihood.landmarks
    for codes in (codes[places] for codes in fit.sample.more):
        for end, side in ((lower, -1), (upper, 1)):
            counts = np.bincount(codes, np.isinf(end))
            for level in np.flatnonzero((counts <= _FEW) & (counts < np.bincount(codes)))[:_MOST_LEVELS]:
                rows = np.flatnonzero(codes == level)
                q, roots = fit.q[places[rows]], fit.root_weights[places[rows]]
                direction, shares = roots @ q, np.linalg.eigvalsh(q.T @ q)
                is_own = direction @ direction > (1 - _ROUNDING) * (roots @ roots)
                if is_own and (shares > 1 - _LEAST_LEFT).sum() == 1:
                    yield RareLevel(rows, rows[np.isinf(end[rows])], side * _FAR * direction)
