"""What a fitting loop may ask of a design, and the answers where all its columns are dense."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.products import add_table
from bootfit.stats.models.basis.information import Information
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.basis.moments import Moments, NormalEquations
from bootfit.stats.models.products import Products, in_tiles, row_slices
from bootfit.stats.resampling.design import SamplingDesign

_SHARING = 4  # for fewer replicates, the rows' products cost more to form than they save


@dataclass(frozen=True, eq=False)
class Basis:
    """Holds a fit's Q as `dense` columns and the `levels` of at most one factor.

    A shift is in Q's coordinates. Stored coordinates are the dense columns' and then, if the factor is among
    the terms, its levels'. Shifts, weights and values have a row for every replicate.
    """

    columns: Floats
    """These are Q's, and a column is stored as a row."""
    levels: Levels | None = None
    terms: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """These columns of X are held as the `levels`."""

    @property
    def rank(self) -> int:
        return len(self.columns)

    @property
    def width(self) -> int:
        """A shift has this many coordinates."""
        return self.rank

    @property
    def dense(self) -> Floats:
        return self.columns

    @property
    def absorbed(self) -> Levels | None:
        """These are the levels, if they are fitted but not reported. Q is then at right angles to them."""
        return None

    @cached
    def leverage(self) -> Floats:
        leverage = np.einsum("ji,ji->i", self.dense, self.dense)
        return np.asarray(leverage + self.levels.entries**2 if self.levels else leverage)

    def stored(self, shifts: Floats) -> Floats:
        return shifts

    def in_q(self, coordinates: Floats) -> Floats:
        return coordinates

    def combined(self, coordinates: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """Combine the stored columns, on some of the rows."""
        return coordinates @ self.dense[:, rows]

    def moves(self, shifts: Floats) -> Floats:
        """Find how far the shifts move every row."""
        return self.combined(self.stored(shifts))

    def scores(self, values: Floats) -> Floats:
        """This is the transpose of `moves`."""
        return values @ self.columns.T

    def fill_moves(self, moves: Floats, coordinates: Floats, rows: slice) -> None:
        """Write a tile's moves, from stored coordinates."""
        np.matmul(coordinates, self.dense[:, rows], out=moves)

    def add_scores(self, scores: Floats, values: Floats, rows: slice) -> None:
        """Add a tile's share of the `scores`, which are stored coordinates by replicates."""
        add_table(scores, self.dense, values, rows.start)

    def cluster_scores(self, values: Floats, units: SamplingDesign) -> Floats:
        """Sum the rows times their `values`, and give clusters by stored coordinates."""
        return units.total(self.dense.T * values[:, None])

    def gram(self, weights: Floats) -> Floats:
        """Give Q′WQ for one set of weights, none of them negative."""
        pieces = (
            self.columns[:, rows] * np.sqrt(weights[rows]) for rows in row_slices(*self.columns.T.shape)
        )
        return sum((piece @ piece.T for piece in pieces), np.zeros((self.rank, self.rank)))

    def information(self, curvatures: Floats) -> Information:
        return Information.without_levels(self._grams(curvatures))

    def _grams(self, curvatures: Floats) -> Floats:
        if len(curvatures) < _SHARING:
            return np.array([self.gram(weights) for weights in np.maximum(curvatures, 0)])
        return self.products.matrices(in_tiles(curvatures), len(curvatures))

    @cached
    def products(self) -> Products:
        """These are the products of Q's columns, by row."""
        return Products.of(self.columns, SamplingDesign.of(self.columns.shape[1]))

    def split_levels(self, units: SamplingDesign) -> Levels | None:
        """Give any absorbed levels whose means a resample of the units can change."""
        return None

    def moved_effects(self, units: SamplingDesign) -> Levels | None:
        """Give any absorbed effects that must be fitted again when the units' errors are multiplied."""
        return self.split_levels(units)

    def moments(self, columns: Floats, units: SamplingDesign, others: Sequence[Floats] = ()) -> Moments:
        """`columns` are Q's and then the residuals. `others` are the residuals of more responses."""
        columns = np.vstack([columns, *others]) if others else columns
        return Moments.of(np.eye(self.rank), columns, self.split_levels(units), units, 1 + len(others))

    def normal_equations(self, columns: Floats, units: SamplingDesign) -> NormalEquations:
        """Choose the quickest way to sum them."""
        return self.moments(columns, units)

    @property
    def projection_cost(self) -> float:
        """Iterating for the absorbed effects on one column takes about this many nanoseconds."""
        return 0.0

    def leading(self, columns: Floats) -> "Basis":
        """Keep only these, which are Q's first columns."""
        return replace(self, columns=columns)

    def row_order(self, units: SamplingDesign) -> Ints | slice:
        """A likelihood takes the rows in this order."""
        return units.order

    def over(self, divisors: Floats, order: Ints | slice) -> "Basis":
        """Make a likelihood's basis, with the rows divided and in their `row_order`."""
        return Basis(divided(self.columns, divisors, order))

    def turned(self, directions: Floats) -> "Basis":
        """Keep only these combinations of a likelihood's columns."""
        return Basis(directions @ self.columns)

    def level_sums(self, values: Floats) -> Floats:
        """Sum the values over a likelihood's absorbed levels."""
        return values[:, :0]

    def cuts(self, step: int) -> Ints:
        """Cut a likelihood's rows into tiles of about this size, which hold whole absorbed levels."""
        count = self.columns.shape[1]
        return np.append(np.arange(0, count, step), count)


def divided(columns: Floats, divisors: Floats, order: Ints | slice) -> Floats:
    return np.asarray(np.divide(columns[:, order], divisors[order], order="C"))
