"""Solve a block of normal equations at once. The replicate is the last axis, so every loop vectorises.

`dense` packs the lower triangle of Q'WQ by rows, then Q'We. `levels` holds, for any column d that shares no
row with the others of its kind, d'W[Q, e, d]. Those are eliminated first, at a cost linear in their number.
"""

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.kernels.compile import kernel, subroutine

# Q'WQ is the identity on average, so its pivots can be judged on an absolute scale.
LOST = 1e-12
_SOUND = 1e-6


def solve_block(dense: Floats, levels: Floats) -> tuple[Floats, Floats, Bools]:
    """Give a replicate's solution, a null vector, and whether it is too near singular to trust.

    Both have the dense coordinates first. The null vector is a general mix of all that the resample lost, and
    zero if it lost nothing: a combination of coefficients is identified just where it is orthogonal to it.
    """
    size, block = levels.shape[1] - 2, levels.shape[2]
    inverse, doubtful = np.empty((size + len(levels), block)), np.zeros(block, np.bool_)
    if len(levels):
        eliminate_levels(dense, levels, inverse[size:])
    _factor(dense, inverse[:size], doubtful)
    solution = np.concatenate([dense[_start(size) :], levels[:, size]]) * inverse
    _substitute(dense, levels, inverse, solution)
    null = np.zeros(inverse.shape)
    if not inverse.all():
        null = (inverse == 0) * (1 + np.sqrt(np.arange(len(inverse)) + np.pi) % 1)[:, None]
        _substitute(dense, levels, inverse, null)
    return solution, null, doubtful


@subroutine
def _start(row: int) -> int:
    return row * (row + 1) // 2


@subroutine
def _subtract(target: Floats, left: Floats, right: Floats, scale: Floats) -> None:
    for k in range(len(target)):
        target[k] -= left[k] * right[k] * scale[k]


@kernel
def eliminate_levels(dense: Floats, levels: Floats, inverse: Floats) -> None:
    size = levels.shape[1] - 2
    for level in range(len(levels)):
        sums = levels[level]
        for k in range(inverse.shape[1]):
            inverse[level, k] = 1 / sums[size + 1, k] if sums[size + 1, k] > 0 else 0.0
        for i in range(size + 1):
            for j in range(min(i + 1, size)):
                _subtract(dense[_start(i) + j], sums[i], sums[j], inverse[level])


@kernel
def _factor(dense: Floats, inverse: Floats, doubtful: Bools) -> None:
    """LDL' in place, with L left times D. A lost pivot's inverse is zero, which drops its column."""
    size = len(inverse)
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            for earlier in range(j):
                left, right = dense[_start(i) + earlier], dense[_start(j) + earlier]
                _subtract(dense[_start(i) + j], left, right, inverse[earlier])
        if i < size:
            for k in range(len(doubtful)):
                pivot = dense[_start(i) + i, k]
                inverse[i, k] = 1 / pivot if pivot > _SOUND else 0.0
                doubtful[k] |= pivot <= _SOUND and abs(pivot) > LOST


@kernel
def _substitute(dense: Floats, levels: Floats, inverse: Floats, vector: Floats) -> None:
    size = levels.shape[1] - 2
    for i in range(size - 1, -1, -1):
        for j in range(i):
            _subtract(vector[j], dense[_start(i) + j], vector[i], inverse[j])
        for level in range(len(levels)):
            _subtract(vector[size + level], levels[level, i], vector[i], inverse[size + level])
