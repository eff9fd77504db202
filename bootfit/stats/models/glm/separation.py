"""Which combinations of the coordinates have no finite estimate under some weights."""

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.errors import SeparationError
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.products import row_slices

_FLAT = 1e-10
_ORTHOGONAL = 1e-7


class SeparatedZeros(SeparationError):
    """The means of some `rows`, whose counts are 0, vanish as the `infinite` coefficients diverge."""

    def __init__(self, cause: str, *, hint: str, rows: Bools, infinite: list[str]) -> None:
        super().__init__(cause, hint=hint)
        self.rows, self.infinite = rows, infinite


def lost_and_diverging(
    likelihood: Likelihood, weights: Floats, shifts: Floats, shapes: Floats, loadings: Floats
) -> tuple[Bools, Bools]:
    """Mark the targets that a replicate's rows do not identify, and those along which they have gone flat.

    `shifts` are where Newton's method stopped.
    """
    _, lower, upper = likelihood.landmarks
    moves = likelihood.basis.moves(shifts)
    predictors = likelihood.start + moves
    at_an_end = np.isfinite(lower) | np.isfinite(upper)
    information = likelihood.family.information(np.clip(likelihood.start, lower, upper), likelihood.shape)
    at_start = weights * likelihood.prior * information
    curvatures = likelihood.derivatives(moves, weights, shapes)[1]
    curvatures *= (lower < predictors) & (predictors < upper)
    # Only a response at an end of its range can be fitted ever better.
    flat = _undetermined(likelihood, np.where(at_an_end, curvatures, at_start), loadings, _FLAT)
    if not flat.any():
        return flat, flat
    lost = flat & _undetermined(likelihood, at_start, loadings, LOST)
    return lost, flat & ~lost & at_start[:, at_an_end].any(axis=1, keepdims=True)


def leans_on(null: Floats, loadings: Floats) -> Bools:
    """Mark, replicates by targets, those that move along any column of the replicate's matrix."""
    moved = np.zeros((len(null), len(loadings)), bool)
    bound = _ORTHOGONAL**2 * np.vecdot(loadings, loadings)
    some = np.flatnonzero(null.any(axis=(1, 2)))
    for targets in row_slices(*loadings.shape):
        moved[some, targets] = np.square(loadings[targets] @ null[some]).sum(axis=2) > bound[targets]
    return moved


def _undetermined(likelihood: Likelihood, curvatures: Floats, loadings: Floats, least: float) -> Bools:
    sizes, directions = np.linalg.eigh(likelihood.basis.information(curvatures).matrices)
    small = sizes < least * np.maximum(sizes[:, -1:], 1)
    return leans_on(directions * small[:, None], loadings)
