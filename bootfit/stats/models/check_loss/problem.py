"""The check loss about a fit that is near its minimum, under any weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.errors import FitError
from bootfit.stats.kernels.bands import Rows, minimise
from bootfit.stats.models.check_loss.ties import row_uniforms, typical_size

_NUDGE = 1e-9
"""This is a share of a typical residual."""
_LOWER = 1e-7
"""τ is lowered by this share of one row, so that the lowest of several equally good fits is chosen."""
_REACH = 3.5
"""The band holds the rows within this many standard errors of the fit."""


@dataclass(frozen=True)
class Minimum:
    shift: Floats
    basis: Ints
    """The fit goes through these rows."""
    edges: Floats
    """An edge is the shift that raises the fit by 1 at one of those rows, and holds it at the others."""
    lost: Floats
    """Its rows are the directions in which nothing with any weight moves."""


@dataclass(frozen=True)
class Problem:
    rows: Rows
    order: Ints

    @classmethod
    def about(
        cls, columns: Floats, residuals: Floats, weights: Floats, tau: float, units: Ints, basis: Ints
    ) -> Self:
        """`columns` are orthonormal under `weights`. `basis` is the fit's, or empty if it is not a vertex."""
        rank, count = columns.shape
        typical = typical_size(residuals)
        nudges = _NUDGE * typical * row_uniforms(count)
        if len(basis) == rank:
            nudges -= np.linalg.solve(columns[:, basis].T, nudges[basis]) @ columns
        lengths, nudged = np.sqrt(np.einsum("ji,ji->i", columns, columns)), residuals + nudges
        reaches = np.maximum(lengths, 1e-100 * lengths.max(initial=1e-100))
        order = np.argsort(np.abs(nudged) / reaches, kind="stable")
        clearances = (residuals * np.where(nudged < 0, -1, 1) / reaches)[order]
        tau -= min(_LOWER / count, _LOWER * tau)
        rows = Rows(
            columns=columns.take(order, axis=1),
            lengths=lengths[order],
            weights=weights[order],
            units=units[order].astype(np.int64),
            residuals=residuals[order],
            nudges=nudges[order],
            sides=np.where(nudged[order] < 0, tau - 1, tau),
            clearances=np.minimum.accumulate(clearances[::-1])[::-1].copy(),
            spread=typical * np.sqrt(weights.sum()),
            tau=tau,
            band=band_size(count, rank, tau),
        )
        return cls(rows, order)

    def minimum(self, drawn: Floats) -> Minimum:
        """`drawn` multiplies the weights of a unit's rows."""
        rank = len(self.rows.columns)
        shift, basis, edges = np.empty(rank), np.empty(rank, np.int64), np.empty((rank, rank))
        if not minimise(self.rows, drawn, shift, basis, edges):
            raise FitError(
                "The search for the quantile's fit did not settle.",
                hint="Drop terms that nearly repeat others, or rows whose weights are nearly 0.",
            )
        filled = basis >= 0
        return Minimum(shift, self.order[basis[filled]], edges[filled], edges[~filled])


def band_size(count: int, rank: int, tau: float) -> int:
    return min(count, int(2 * _REACH * np.sqrt(tau * (1 - tau) * rank * count)) + 8 * rank + 32)
