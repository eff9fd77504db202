"""The absorbed effects that go with given slopes, under each of some resamples' weights."""

from collections.abc import Sequence

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import IDENTITY

_SETTLED, _MOST_SWEEPS = 1e-10, 5000
_VANISHING = -700.0
"""The log of a mean of 0."""


def level_effects(
    fit: Fit, factors: Sequence[Ints], predictor: Floats, y: Floats, weights: Floats, others: Sequence[Ints]
) -> Floats:
    """Their sum on rows whose codes are `others`, or NaN where a resample does not identify that.

    `predictor` and `weights` are replicates by the fit's rows.
    """
    found = _sums(fit, factors, predictor, y, weights, others, start=0.0)
    if len(factors) == 1 or all(map(np.array_equal, factors, others)):
        return found
    # Levels that no row links have effects that depend on where the iteration starts.
    again = _sums(fit, factors, predictor, y, weights, others, start=1.0)
    return np.where(np.abs(found - again) < 1e-4 * (1 + np.abs(found)), found, np.nan)


def _sums(
    fit: Fit,
    factors: Sequence[Ints],
    predictor: Floats,
    y: Floats,
    weights: Floats,
    others: Sequence[Ints],
    start: float,
) -> Floats:
    """Each factor's effects are solved for exactly, with the others' held, until none moves."""
    effects = [start * np.tile(np.cos(np.arange(codes.max() + 1.0)), (len(weights), 1)) for codes in factors]
    predictor = predictor + sum(effect[:, codes] for effect, codes in zip(effects, factors, strict=True))
    scale = np.std(y) if fit.link is IDENTITY else 1.0
    moved = np.zeros(len(weights))
    for _ in range(_MOST_SWEEPS if len(factors) > 1 else 1):
        moved[:] = 0
        for effect, codes in zip(effects, factors, strict=True):
            shifts = _shifts(fit, codes, predictor, y, weights)
            shifts = np.maximum(shifts, _VANISHING - effect) if fit.link is not IDENTITY else shifts
            effect += shifts
            predictor += shifts[:, codes]
            moved = np.maximum(moved, np.abs(shifts).max(axis=1))
        if len(factors) == 1 or not (moved > _SETTLED * scale).any():
            moved[:] = 0
            break
    total = np.where(moved > np.sqrt(_SETTLED) * scale, np.nan, 0.0)[:, None]
    for effect, codes, wanted in zip(effects, factors, others, strict=True):
        total = total + np.where(_by_level(codes, weights) > 0, effect, np.nan)[:, wanted]
    return total


def _shifts(fit: Fit, codes: Ints, predictor: Floats, y: Floats, weights: Floats) -> Floats:
    if fit.link is IDENTITY:
        return np.asarray(
            np.nan_to_num(_by_level(codes, weights * (y - predictor)) / _by_level(codes, weights))
        )
    assert fit.likelihood
    predictor = np.maximum(predictor, _VANISHING / 4)
    information = weights * fit.likelihood.family.information(predictor, 0.0)
    ratios = _by_level(codes, information * y * np.exp(-predictor)) / _by_level(codes, information)
    return np.where(np.isnan(ratios), 0.0, np.log(ratios))


def _by_level(codes: Ints, values: Floats) -> Floats:
    return np.array([np.bincount(codes, row) for row in values])
