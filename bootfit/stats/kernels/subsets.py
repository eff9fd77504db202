"""Every subset of a model's terms, for a block of cross-product matrices at once (Furnival, 1971).

Terms are decided in turn. Taking one eliminates its columns from the matrix of the later ones, so a subset
costs a few operations on average. The matrix is the last axis, so every loop vectorises.
"""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel, subroutine

_ALIASED = 1e-13
_TIE = 1e-12


def search(products: Floats, bounds: Ints, needs: Ints, penalties: Floats, scores: Floats) -> Ints:
    """The subset, as bits, with the least RSS × penalties[its rank] in each matrix.

    `products` is [X, y]′[X, y] for columns of about unit length. Term t has the columns from `bounds[t]` and
    needs the earlier terms `needs[t]`. If `scores` has room, it gets the first matrix's score of each subset.
    """
    terms, size, block = len(needs), len(products), products.shape[2]
    left, ranks = np.empty((terms + 1, size, size, block)), np.zeros((terms + 1, block), np.int64)
    left[0], best = products, np.zeros(block, np.int64)
    _visit(left, ranks, bounds, needs, penalties, scores, best, np.full(block, np.inf))
    return best


@kernel
def _visit(
    left: Floats,
    ranks: Ints,
    bounds: Ints,
    needs: Ints,
    penalties: Floats,
    scores: Floats,
    best: Ints,
    least: Floats,
) -> None:
    terms, size, block, inverse = len(needs), left.shape[1], len(best), np.empty(len(best))
    taken, depth, subset, term = np.empty(terms, np.int64), 0, 0, 0
    while depth > 0 or term < terms:
        if term == terms:
            depth -= 1
            subset, term = subset ^ (1 << taken[depth]), taken[depth] + 1
            continue
        if needs[term] & subset == needs[term]:
            _take(left, ranks, depth, bounds[term], bounds[term + 1], inverse)
            taken[depth], depth, subset = term, depth + 1, subset | (1 << term)
            for k in range(block):
                score = max(left[depth, size - 1, size - 1, k], _ALIASED) * penalties[ranks[depth, k]]
                if score < least[k] * (1 + _TIE) and (
                    score < least[k] * (1 - _TIE) or subset & best[k] == subset
                ):
                    best[k], least[k] = subset, score
            if len(scores):
                scores[subset] = (
                    max(left[depth, size - 1, size - 1, 0], _ALIASED) * penalties[ranks[depth, 0]]
                )
        term += 1


@subroutine
def _take(left: Floats, ranks: Ints, depth: int, start: int, stop: int, inverse: Floats) -> None:
    """Eliminate the columns `start` to `stop` from the lower triangle at `depth`, into the next."""
    source, target, size = np.uint64(depth), np.uint64(depth + 1), np.uint64(left.shape[1])
    for column in range(np.uint64(start), np.uint64(stop)):
        for k in range(len(inverse)):
            pivot = left[source, column, column, k]
            inverse[k] = 1 / pivot if pivot > _ALIASED else 0.0
            ranks[target, k] = ranks[source, k] + (pivot > _ALIASED)
        for i in range(column + np.uint64(1), size):
            for j in range(column + np.uint64(1), i + np.uint64(1)):
                for k in range(len(inverse)):
                    part = left[source, i, column, k] * left[source, j, column, k] * inverse[k]
                    left[target, i, j, k] = left[source, i, j, k] - part
        source = target
