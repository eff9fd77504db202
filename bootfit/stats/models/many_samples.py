"""Refits on many samples at once, each with its own design, by Newton's method from the estimate."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.fit import LinearFit

_MOST_STEPS, _SETTLED, _LEAST_LEFT = 12, 1e-5, 1e-4


def refit_together(fit: Fit, x: Floats, y: Floats, offset: Floats | None, weights: Floats) -> Floats:
    """Give every sample's coefficients, or NaN for one that needs an exact refit.

    In Q's coordinates the equations are near the identity, and so lose no digits.
    """
    family, found = fit.likelihood and fit.likelihood.family, np.full((len(x), x.shape[2]), np.nan)
    is_special = fit.levels or fit.first_stage or not (family or isinstance(fit, LinearFit))
    if is_special or (family and (family.shape or (y != y[0]).any())):
        return found
    shifts, x = np.zeros((len(x), fit.rank)), x if x.strides[0] else x[:1]
    q = x @ fit.transform
    start = x @ fit.coefficients + (0.0 if offset is None else offset)
    known = np.asarray(np.isfinite(weights).all(axis=1))
    weights = np.where(known[:, None], weights, 0.0)
    if not family:
        shifts = _step(q, weights * (y - start), weights)
    for _ in range(_MOST_STEPS if family else 0):
        assert family
        gradients, curvatures = family.rows(start + np.matvec(q, np.nan_to_num(shifts)), y[0], 0.0)
        step = _step(q, weights * gradients, weights * curvatures)
        shifts += step
        known = np.abs(step).max(axis=1) < _SETTLED * np.sqrt(np.mean(fit.residuals**2))
        if (known | np.isnan(shifts).any(axis=1)).all():
            break
    found[np.ix_(known, fit.kept)] = (fit.coefficients + shifts @ fit.transform.T)[np.ix_(known, fit.kept)]
    return found


def _step(q: Floats, gradients: Floats, curvatures: Floats) -> Floats:
    hessians = np.swapaxes(q * curvatures[:, :, None], 1, 2) @ q
    sizes, directions = np.linalg.eigh(np.nan_to_num(hessians, posinf=0, neginf=0))
    sizes[sizes <= _LEAST_LEFT * sizes[:, -1:]] = np.nan
    return np.asarray(np.matvec(directions, np.vecmat(np.vecmat(gradients, q), directions) / sizes))
