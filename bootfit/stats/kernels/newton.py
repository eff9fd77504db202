"""Logistic refits by Newton's method, a block of replicates at a time.

`basis` has a row for each coordinate, scaled so that the information at the estimate is the identity. So a
refit that starts there needs few steps, and its pivots can be judged on an absolute scale.
"""

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.kernels.compile import kernel

SATURATED = 18.0
"""A row fitted with log odds past this, and rightly, says nothing more: its chance is within 2e-8 of
certain.
"""
_CONVERGED = 1e-5  # the step after this one would be about its square
_LONGEST_STEP = 10.0
_MOST_STEPS = 200
_SOUND = 1e-4
_LOST, _FLAT = 1e-12, 1e-10
_ORTHOGONAL = 1e-7


@kernel
def refit_block(
    basis: Floats,
    start: Floats,
    signs: Floats,
    own: Floats,
    weights: Floats,
    loadings: Floats,
    estimates: Floats,
    cluster: Ints,
    covariances: Floats,
) -> tuple[Floats, Floats]:
    """Each replicate's targets, and the shift of its coordinates. Fills `covariances` if it has any room.

    `signs` are +1 for an event and −1 for none. A target is NaN where the resample does not identify it, and
    infinite where the resample separates it.
    """
    values, shifts = np.empty((len(weights), len(estimates))), np.empty((len(weights), len(basis)))
    for k in range(len(weights)):
        rows = np.flatnonzero(weights[k])
        signed = np.empty((len(basis), len(rows)))
        for j in range(len(basis)):
            for i in range(len(rows)):
                signed[j, i] = basis[j, rows[i]] * signs[rows[i]]
        copies, margins = weights[k][rows], start[rows] * signs[rows]
        shifts[k], sound = maximise(signed, margins, copies * own[rows])
        values[k] = estimates + loadings @ shifts[k]
        if not sound:
            _mark_unbounded(values[k], signed, margins, copies * own[rows], loadings)
        if len(covariances):
            groups = cluster[rows] if len(cluster) else cluster
            covariances[k] = _robust_covariance(signed, margins, copies, own[rows], groups)
    return values, shifts


@kernel
def maximise(signed: Floats, margins: Floats, weights: Floats) -> tuple[Floats, bool]:
    """The shift that maximises the likelihood, and whether every direction is well determined there.

    `margins` are the log odds of each row's own outcome, and are moved in place. `signed` is the basis with
    each row's sign. The shift is NaN if there is no convergence.
    """
    shift, step, moves = np.zeros(len(signed)), np.zeros(len(signed)), np.zeros(len(margins))
    scaled, pulls, curvatures, slope = (
        np.empty_like(signed),
        np.empty_like(margins),
        np.empty_like(margins),
        0.0,
    )
    for _ in range(_MOST_STEPS):
        for i in range(len(margins)):
            miss = 1 / (1 + np.exp(margins[i]))
            pulls[i], curvatures[i] = weights[i] * miss, weights[i] * miss * (1 - miss)
        gradient = signed @ pulls
        if gradient @ step < -slope / 4:  # the last step overshot
            step, moves, slope = step / 2, moves / 2, slope / 2
            shift -= step
            margins -= moves
            continue
        for j in range(len(signed)):
            for i in range(len(margins)):
                scaled[j, i] = signed[j, i] * curvatures[i]
        step, least_pivot = _solve(scaled @ signed.T, gradient)
        moves = step @ signed
        longest = _longest(margins, moves)
        if longest > _LONGEST_STEP:
            step, moves = step * (_LONGEST_STEP / longest), moves * (_LONGEST_STEP / longest)
        slope = (gradient * step).sum()
        shift += step
        margins += moves
        if longest < _CONVERGED:
            return shift, least_pivot > _SOUND
    return shift * np.nan, True


@kernel
def _longest(margins: Floats, moves: Floats) -> float:
    """The largest move of a row that is not saturated both before and after it."""
    longest = 0.0
    for i in range(len(moves)):
        if min(margins[i], margins[i] + moves[i]) < SATURATED:
            longest = max(longest, abs(moves[i]))
    return longest


@kernel
def _solve(matrix: Floats, vector: Floats) -> tuple[Floats, float]:
    """By elimination, in place, passing over the lost pivots. Also gives the least pivot."""
    size, solution, least = len(vector), vector.copy(), np.inf
    for i in range(size):
        least = min(least, matrix[i, i])
        if matrix[i, i] > _LOST:
            for j in range(i + 1, size):
                factor = matrix[i, j] / matrix[i, i]
                solution[j] -= factor * solution[i]
                for k in range(j, size):
                    matrix[j, k] -= factor * matrix[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            solution[i] -= matrix[i, j] * solution[j]
        solution[i] = solution[i] / matrix[i, i] if matrix[i, i] > _LOST else 0.0
    return solution, least


@kernel
def _mark_unbounded(
    values: Floats, signed: Floats, margins: Floats, weights: Floats, loadings: Floats
) -> None:
    """A target diverges if the rows identify it, but the likelihood has gone flat along it."""
    informed = signed * np.sqrt(weights * (margins < SATURATED) / (2 + 2 * np.cosh(margins)))
    loose = _unidentified(informed, loadings, _FLAT)
    lost = _unidentified(signed * np.sqrt(weights), loadings, _LOST)
    for j in range(len(values)):
        if lost[j]:
            values[j] = np.nan
        elif loose[j]:
            values[j] = np.copysign(np.inf, values[j])


@kernel
def _unidentified(columns: Floats, loadings: Floats, least: float) -> Bools:
    sizes, directions = np.linalg.eigh(columns @ columns.T)
    null = directions * (sizes < least * max(sizes[-1], 1.0))
    lengths = np.square(loadings).sum(axis=1)
    return np.asarray(np.square(loadings @ null).sum(axis=1) > _ORTHOGONAL**2 * lengths)


@kernel
def _robust_covariance(signed: Floats, margins: Floats, copies: Floats, own: Floats, cluster: Ints) -> Floats:
    """HC3, or CR1 if the rows, sorted by it, have a `cluster`. Each copy of a row or cluster is its own."""
    miss = 1 / (1 + np.exp(margins))
    curvatures = own * miss * (1 - miss)
    sizes, directions = np.linalg.eigh((signed * (copies * curvatures)) @ signed.T)
    pull = ((directions / np.where(sizes > _LOST, sizes, np.inf)) @ directions.T) @ signed
    scale = np.sqrt(copies) * own * miss
    if not len(cluster):
        rest = 1 - (pull * signed).sum(axis=0) * curvatures * np.minimum(copies, 1)
        scores = pull * (scale / np.where(rest > _LOST, rest, np.inf))
        return np.asarray(scores @ scores.T)
    totals, count, drawn = np.zeros((len(cluster), len(signed))), -1, 0.0
    for i in range(len(cluster)):
        if i == 0 or cluster[i] != cluster[i - 1]:
            count, drawn = count + 1, drawn + copies[i]
        for j in range(len(signed)):
            totals[count, j] += pull[j, i] * scale[i]
    rows, rank = copies.sum(), (sizes > _LOST).sum()
    totals = totals[: count + 1]
    return np.asarray(totals.T @ totals * (drawn / (drawn - 1) * (rows - 1) / (rows - rank)))
