"""A generalized linear model's sums over the levels of its large factors."""

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.compile import kernel
from bootfit.stats.kernels.streams import u64


@kernel
def drop_empty_groups(weights: Floats, y: Floats, codes: Ints, count: int) -> None:
    """Give no weight to the groups in which a replicate has only zeros."""
    for replicate in range(len(weights)):
        row, totals = weights[replicate], np.zeros(count)
        for i in range(len(row)):
            totals[u64(codes[i])] += row[i] * y[i]
        if totals.all():
            continue
        for i in range(len(row)):
            row[i] *= totals[u64(codes[i])] > 0


@kernel
def profile_levels(gradients: Floats, curvatures: Floats, bounds: Ints) -> None:
    """Move the gradients to where the effect of every level, between consecutive `bounds`, is at its best.

    This is exact where the curvature is a multiple of exp(η) or exp(−η).
    """
    for replicate in range(len(gradients)):
        row, curved = gradients[replicate], curvatures[replicate]
        for level in range(len(bounds) - 1):
            rows = range(u64(bounds[level]), u64(bounds[level + 1]))
            gradient, curvature = 0.0, 0.0
            for i in rows:
                gradient += row[i]
                curvature += curved[i]
            step = gradient / curvature if curvature > 0 else 0.0
            for i in rows:
                row[i] -= step * curved[i]


@kernel
def add_level_moves(moves: Floats, shifts: Floats, codes: Ints, entries: Floats) -> None:
    for replicate in range(len(moves)):
        row, effects = moves[replicate], shifts[replicate]
        for i in range(len(row)):
            row[i] += effects[u64(codes[i])] * entries[i]


@kernel
def add_level_scores(scores: Floats, gradients: Floats, codes: Ints, entries: Floats) -> None:
    """`scores` are levels by replicates."""
    for i in range(len(codes)):
        totals, entry = scores[u64(codes[i])], entries[i]
        for replicate in range(len(gradients)):
            totals[replicate] += gradients[replicate, i] * entry
