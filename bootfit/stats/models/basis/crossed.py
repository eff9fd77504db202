"""A basis with several large absorbed factors, whose effects are found by iteration and never as dummies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.crossed import LANES, sum_by_cell
from bootfit.stats.kernels.picks import draw_signs
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.models.basis.absorbed import Absorbed, ByLevel
from bootfit.stats.models.basis.cells import CrossedCells, effects_rank
from bootfit.stats.models.basis.dense import Basis, divided
from bootfit.stats.models.basis.information import CrossedInformation, Information
from bootfit.stats.models.basis.levels import Levels, level_bounds
from bootfit.stats.models.basis.within import IteratedEffects
from bootfit.stats.resampling.design import SamplingDesign

_PASSES = 3
_EXPLAINED = 1e-12
_FEWEST_PROBES, _MOST_PROBES, _PROBE_CELLS = 64, 256, 2**26
UNSOLVED = 1e-9
"""A share of a sum of squares that is below this may be only what the iteration left."""


@dataclass(frozen=True)
class CrossedLevels(Levels):
    """`codes`, `entries`, `count` and `projected` are the largest factor's alone."""

    roots: Floats
    cells: CrossedCells

    @classmethod
    def of_all(cls, absorbed: Sequence[Ints], root_weights: Floats) -> Self:
        largest = Levels.of(absorbed[0], root_weights)
        cells = CrossedCells.of(largest.codes, absorbed[1:])
        return cls(largest.codes, largest.entries, np.array(root_weights), cells)

    @cached
    def rank(self) -> int:
        return effects_rank([codes.astype(np.int64) for codes in (self.cells.levels, *self.cells.places)])

    def within(self, column: Floats) -> Floats:
        return self.all_within(column[None])[0, :]

    def all_within(self, columns: Floats) -> Floats:
        """A pass solves for what the last one left. What is left of a sum of effects is set to 0."""
        rest = columns
        for _ in range(_PASSES):
            rest = self.residuals(rest)
        rest[np.abs(rest).max(axis=1) <= _EXPLAINED * np.abs(columns).max(axis=1)] = 0
        return rest

    def residuals(self, columns: Floats) -> Floats:
        """These are good to about eight digits."""
        rest = super().residuals(columns)
        return super().residuals(rest - self._moves(self._effects(rest)))

    def probes(self, q: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Give what the other factors add to the fit of random signs, and the signs' residuals.

        Both are a few probes by rows. No seed changes them.
        """
        for signs, effects in zip(self._signs(), self._probe_effects, strict=True):
            fitted = super().residuals(self._moves(effects))
            yield fitted, super().residuals(signs) - fitted - signs @ q @ q.T

    def _effects(self, columns: Floats) -> Floats:
        cells = self.cells
        sums = sum_by_cell(cells.of_rows, cells.count, self.roots, columns)
        return cells.effects(self._masses, sums)[0]

    def _moves(self, effects: Floats) -> Floats:
        moves = np.zeros((effects.shape[1], len(self.roots)))
        for levels in self._others:
            levels.add_moves(moves, effects.T.copy(), slice(None))
        return moves

    def _signs(self) -> Iterator[Floats]:
        count = int(np.clip(_PROBE_CELLS // len(self.codes), _FEWEST_PROBES, _MOST_PROBES))
        for first in range(0, count - LANES + 1, LANES):
            signs = aligned(LANES, len(self.codes))
            draw_signs(open_streams(stream_key(0, "probes"), first, first + LANES), signs)
            yield signs

    @cached
    def _probe_effects(self) -> list[Floats]:
        return [self._effects(signs) for signs in self._signs()]

    @cached
    def _masses(self) -> Floats:
        return np.bincount(self.cells.of_rows, self.roots**2).astype(float)

    @cached
    def _others(self) -> list[Levels]:
        return [
            Levels(places[self.cells.of_rows].astype(np.int64), self.roots) for places in self.cells.places
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Crossed(Absorbed):
    """Q is at right angles to all the factors."""

    levels: CrossedLevels

    @cached
    def leverage(self) -> Floats:
        """The other factors' share would take a solve for every level. So it is estimated from probes, as in
        Kline, Saggio and Sølvsten (2020).
        """
        explained, left = np.zeros((2, len(self.roots)))
        for fitted, rest in self.levels.probes(self.columns.T):
            explained += np.einsum("ji,ji->i", fitted, fitted)
            left += np.einsum("ji,ji->i", rest, rest)
        shares = np.divide(left, explained + left, out=np.zeros(len(left)), where=left > UNSOLVED * explained)
        return np.asarray(1 - (1 - Basis(self.columns, self.levels).leverage) * shares)

    def moved_effects(self, units: SamplingDesign) -> Levels:
        return self.levels

    def normal_equations(self, columns: Floats, units: SamplingDesign) -> IteratedEffects:
        return IteratedEffects.of(columns, self.levels.cells, self.roots, units)

    @property
    def projection_cost(self) -> float:
        return self.levels.cells.cost(LANES) / LANES + 30 * len(self.roots)

    def row_order(self, units: SamplingDesign) -> Ints:
        return np.argsort(self.levels.cells.of_rows, kind="stable")

    def over(self, divisors: Floats, order: Ints | slice) -> Basis:
        cells = self.levels.cells
        bounds = level_bounds(cells.of_rows.astype(np.int64))
        return ByCell(divided(self.columns, divisors, order), bounds=bounds, cells=cells)


@dataclass(frozen=True, eq=False, kw_only=True)
class ByCell(ByLevel):
    """This is a likelihood's basis whose levels are the cells of several factors."""

    cells: CrossedCells

    def _eliminate(self, matrices: Floats, sums: Floats, masses: Floats) -> Information:
        return CrossedInformation.of(matrices, sums, masses, self.cells)
