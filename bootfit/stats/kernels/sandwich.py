"""The parts of a replicate's robust covariance that are not matrix products."""

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.kernels.compile import kernel, subroutine
from bootfit.stats.kernels.solve import LOST


def invert(matrices: Floats) -> Floats:
    """Overwrite every symmetric matrix with a generalised inverse, and give its rank.

    Any such inverse gives the same variance to what the resample identifies. Sweeping the largest pivot first
    (Goodnight, 1979) reveals the rank, at a twentieth of the cost of eigenvalues.
    """
    swept = np.zeros(matrices.shape[:2], np.bool_)
    _sweep_all(matrices, swept, np.empty(matrices.shape[1]))
    return np.asarray(swept.sum(axis=1), float)


@kernel
def _sweep_all(matrices: Floats, all_swept: Bools, pivot_row: Floats) -> None:
    size = len(pivot_row)
    for replicate in range(len(matrices)):
        matrix, swept = matrices[replicate], all_swept[replicate]
        for _ in range(size):
            best, pivot = -1, LOST
            for i in range(size):
                if not swept[i] and matrix[i, i] > pivot:
                    best, pivot = i, matrix[i, i]
            if best < 0:
                break
            _sweep(matrix, best, pivot_row)
            swept[best] = True
        for i in range(size):
            for j in range(size):
                matrix[i, j] = -matrix[i, j] if swept[i] and swept[j] else 0.0


@subroutine
def _sweep(matrix: Floats, k: int, pivot_row: Floats) -> None:
    inverse = 1 / matrix[k, k]
    for j in range(len(matrix)):
        pivot_row[j] = matrix[k, j]
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] -= pivot_row[i] * pivot_row[j] * inverse
    for j in range(len(matrix)):
        matrix[k, j] = matrix[j, k] = pivot_row[j] * inverse
    matrix[k, k] = -inverse


@kernel
def inflate_weights(weights: Floats, residuals: Floats, shifts: Floats, leverage: Floats) -> None:
    """Multiply a weight by the square of its row's new residual over 1 − h."""
    for replicate in range(len(weights)):
        for i in range(weights.shape[1]):
            weight = weights[replicate, i]
            rest = 1 - leverage[replicate, i] * min(weight, 1.0)
            inflated = (residuals[i] - shifts[replicate, i]) / rest
            weights[replicate, i] = weight * inflated * inflated if rest > LOST else 0.0


@kernel
def square_residuals(fitted: Floats, multipliers: Floats, base: Floats, start: int) -> None:
    """Overwrite a tile of refits' `fitted` values, from row `start` on, with their squared residuals."""
    for replicate in range(len(fitted)):
        row, drawn, scale = fitted[replicate], multipliers[replicate, start:], base[start:]
        for i in range(len(row)):
            row[i] = (drawn[i] * scale[i] - row[i]) ** 2


@kernel
def fill_scores(
    fitted: Floats, multipliers: Floats, base: Floats, pulls: Floats, start: int, scores: Floats
) -> None:
    """Fill replicates by directions by rows, from row `start` on, with the residuals times the `pulls`."""
    for replicate in range(len(fitted)):
        row, drawn, scale = fitted[replicate], multipliers[replicate, start:], base[start:]
        for direction in range(len(pulls)):
            pull, score = pulls[direction, start:], scores[replicate, direction]
            for i in range(len(row)):
                score[i] = (drawn[i] * scale[i] - row[i]) * pull[i]
