"""Solve a wide design's normal equations without forming them (Hestenes and Stiefel, 1952).

A step costs the rows times the columns, where forming Q′WQ costs the rows times their square.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Reals
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.products import add_table, aligned, fill_excess
from bootfit.stats.models.conditioning import Conditioning
from bootfit.stats.models.products import in_singles
from bootfit.stats.models.regression import Regression

_ERROR = 3e-7
"""An error of this length may be left, in units of the least standard deviation of any direction."""
_MOST_STEPS = 50
_LEAST_GAIN = 1.5
_HELD_BYTES = 2**26


@dataclass(frozen=True)
class ConjugateGradients:
    fit: Regression
    conditioning: Conditioning

    @classmethod
    def if_cheaper(cls, fit: Regression, conditioning: Conditioning) -> Self | None:
        solver = cls(fit, conditioning)
        return solver if _LEAST_GAIN * 4 * solver._steps < fit.rank else None

    @property
    def block(self) -> int:
        """A block's weights are held whole."""
        return int(np.clip(_HELD_BYTES // self._basis.itemsize // len(self.fit.residuals) // 4 * 4, 8, 128))

    @property
    def cost(self) -> float:
        """A replicate takes about this many nanoseconds."""
        return len(self.fit.residuals) * (1 + self._steps * self.fit.rank * self._basis.itemsize / 100)

    def shifts(self, tiles: Iterator[Floats], block: int) -> Floats | None:
        """Give replicates by Q's coordinates, or None if one of them does not converge."""
        sides, excesses = np.zeros((self.fit.rank, block)), []
        for start, weights in zip(range(0, len(self.fit.residuals), TILE), tiles, strict=True):
            weights = np.ascontiguousarray(weights)
            add_table(sides, self._scores, weights, start)
            excesses.append(aligned(*weights.shape, kind=self._basis.dtype))
            fill_excess(weights, excesses[-1])
        residuals = sides.T / self.conditioning.least_sd
        shifts, directions, squares = np.zeros_like(residuals), residuals, np.vecdot(residuals, residuals)
        for _ in range(_MOST_STEPS):
            active = ~(squares <= self._tolerance**2)
            if not active.any():
                return np.asarray((shifts + residuals) * self.conditioning.least_sd)
            products = self._multiply(excesses, directions)
            lengths = np.where(active, squares / np.vecdot(directions, products), 0)[:, None]
            shifts, residuals = shifts + lengths * directions, residuals - lengths * products
            last_squares, squares = squares, np.vecdot(residuals, residuals)
            directions = residuals + np.where(active, squares / last_squares, 0)[:, None] * directions
        return None

    def _multiply(self, excesses: list[Reals], vectors: Floats) -> Floats:
        """Multiply by the replicates' Q′WQ, which is I + Q′(W − I)Q."""
        rounded, products = vectors.astype(self._basis.dtype, order="C"), np.array(vectors.T, order="C")
        room = aligned(len(vectors), TILE, kind=self._basis.dtype)
        for start, excess in zip(range(0, len(self.fit.residuals), TILE), excesses, strict=True):
            basis = self._basis[:, start : start + TILE]
            moves = np.matmul(rounded, basis, out=room if excess.shape == room.shape else None)
            moves *= excess
            add_table(products, self._basis, moves, start)
        return products.T

    @property
    def _tolerance(self) -> float:
        """The residual is added as a last step, and so leaves only Q′WQ − I times itself."""
        return _ERROR * self.conditioning.floor / min(1.0, 4 * float(self.conditioning.departures.max()))

    @property
    def _steps(self) -> float:
        reduction = self._tolerance / np.sqrt(self.fit.rank) * self.conditioning.least_sd
        return float(np.log(reduction / self.conditioning.most_sd) / np.log(self.conditioning.rate)) + 0.5

    @cached
    def _basis(self) -> Reals:
        columns = self.fit.sampling.in_order(self.fit.columns[:-1])
        return in_singles(columns) if self.conditioning.allows_singles else columns

    @cached
    def _scores(self) -> Floats:
        columns = self.fit.sampling.in_order(self.fit.columns)
        return np.asarray(columns[:-1] * columns[-1])
