"""Whether neighbouring residuals are alike only because the table is sorted."""

from itertools import pairwise

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.resampling.series import lag_one

_CORRELATED, _SIGNIFICANT = 0.3, 3.0
_CHANCE = 1.65
_OUT_OF_ORDER = 0.05
"""A table that is sorted within a few groups turns back at the start of each."""
_DEGREE, _MOST_STEPS = 4, 9


def is_correlated(values: Floats) -> bool:
    return lag_one(values - values.mean()) > max(_CORRELATED, _SIGNIFICANT / np.sqrt(len(values)))


def is_only_sorted(residuals: Floats, response: Floats, predictors: list[Floats]) -> bool:
    """By the response, by a predictor, or by a few groups that the model may lack.

    A series may rise throughout too, but its rows are still alike once that rise is taken out.
    """
    graded = [values for values in predictors if len(np.unique(values)) > _DEGREE]
    if _is_sorted(response):
        return not any(is_correlated(_less_curve(values, response)) for values in graded)
    residuals = residuals - residuals.mean()
    curves = (_less_curve(residuals, values) for values in graded if _is_sorted(values))
    if any(_explains(residuals, rest, _DEGREE - 1) for rest in curves):
        return True
    return not any(map(_is_a_clock, graded)) and _moves_in_steps(residuals)


def _is_sorted(values: Floats) -> bool:
    changes = np.diff(values)
    rises, falls = np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)
    return bool(min(rises, falls) <= _OUT_OF_ORDER * (rises + falls))


def _is_a_clock(values: Floats) -> bool:
    """Its steps are even, to within the lengths of months."""
    changes = np.diff(values)
    return bool(np.ptp(changes) < 0.15 * abs(changes.mean()))


def _less_curve(values: Floats, along: Floats) -> Floats:
    basis = np.vander((along - along.mean()) / (np.ptp(along) or 1), _DEGREE + 1)
    return np.asarray(values - basis @ np.linalg.lstsq(basis, values)[0])


def _explains(residuals: Floats, rest: Floats, parameters: int) -> bool:
    """Whether a fit that leaves `rest` beats an autoregression by the BIC, and leaves no correlation."""
    rows = len(residuals)
    by_lag = residuals @ residuals * (1 - lag_one(residuals) ** 2)
    fits_better = rest @ rest * rows ** ((parameters - 1) / rows) < by_lag
    return bool(fits_better and lag_one(rest) < _CHANCE / np.sqrt(rows))


def _moves_in_steps(residuals: Floats) -> bool:
    """Binary segmentation (Scott and Knott, 1974). A step counts for its size, and twice for its place."""
    rest, edges = residuals.copy(), [0, len(residuals)]
    for steps in range(1, min(_MOST_STEPS, len(rest) - 1) + 1):
        _, start, cut, stop = max(_best_cut(rest, *span) for span in pairwise(edges) if span[1] > span[0] + 1)
        rest[start:cut] -= rest[start:cut].mean()
        rest[cut:stop] -= rest[cut:stop].mean()
        edges = sorted([*edges, cut])
        if _explains(residuals, rest, 3 * steps):
            return True
    return False


def _best_cut(centred: Floats, start: int, stop: int) -> tuple[float, int, int, int]:
    """Give the fall in the sum of squares, and the edges of the two parts."""
    before = np.arange(1.0, stop - start)
    gains = np.cumsum(centred[start : stop - 1]) ** 2 * (1 / before + 1 / before[::-1])
    return float(gains.max()), start, start + 1 + int(gains.argmax()), stop
