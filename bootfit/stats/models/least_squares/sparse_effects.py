"""A second absorbed factor with many levels, kept as sparse dummies in every replicate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.effects import PANEL, slope_sums
from bootfit.stats.models.fit import Fit


@dataclass(frozen=True)
class SparseEffects:
    """Stands in for `Moments`. Its sums are those of the slopes alone, which are Q's last columns."""

    rows: tuple[Ints, Ints, Floats, Ints, Floats, int]
    """As `slope_sums` takes them."""
    rotation: Floats
    cost: float
    block: int

    @classmethod
    def if_cheaper(cls, fit: Fit) -> Self | None:
        """Few dummies are faster as dense columns, which every replicate of a block shares."""
        if not fit.levels or len(fit.sample.absorbed) == 1:
            return None
        others = [np.unique(codes, return_inverse=True)[1] for codes in fit.sample.absorbed[1:]]
        firsts = np.cumsum([0, *(codes.max() + 1 for codes in others)])
        slopes, dummies, count = len(fit.kept), -(-int(firsts[-1]) // PANEL) * PANEL, len(fit.residuals)
        sizes = np.bincount(fit.levels.codes)
        touched = np.minimum(sizes * len(others), dummies) + slopes + 1
        cost = count * (len(others) + slopes + 2) ** 2 / 2 + touched @ touched / 2 + dummies**3 / 100
        if cost > _dense_cost(fit):
            return None
        order, roots = np.argsort(fit.levels.codes, kind="stable"), fit.root_weights
        own = (np.full(count, dummies + j) for j in range(slopes + 1))
        places = np.column_stack(
            [*(first + codes for first, codes in zip(firsts, others, strict=False)), *own]
        )
        values = np.column_stack([*[roots] * len(others), *fit.columns[-slopes - 1 :]])
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        rows = (fit.sampling.of_rows[order], bounds, roots[order], places[order], values[order], dummies)
        return cls(rows, np.eye(fit.rank)[:, fit.rank - slopes :], float(cost), 16)

    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        no_levels = np.zeros((0, self.rotation.shape[1] + 2, block))
        return slope_sums(np.hstack(list(tiles)), *self.rows), no_levels


def _dense_cost(fit: Fit) -> float:
    """In nanoseconds a replicate, as `Moments.cost` would be."""
    levels = fit.split_levels.count if fit.split_levels else 0
    return fit.rank**2 * (fit.sampling.count / 50 + (fit.rank + levels) / 10)
