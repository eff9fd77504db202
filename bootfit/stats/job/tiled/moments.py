"""The sums and products of some columns by cell, and a few rows that have the same ones."""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.errors import FitError
from bootfit.stats.kernels.triangles import add_rows, as_factors


class StandIns(NamedTuple):
    """Rows that stand in for the cells that are not empty."""

    places: Ints
    """Their places among the rows of all the cells."""
    columns: Floats
    weights: Floats
    copies: Floats


class CellMoments:
    """The first column is a constant. A cell's rows are kept as the R of their QR, which loses no digits."""

    def __init__(self, cells: int, width: int, values: Floats) -> None:
        self._triangles, self._counts = np.zeros((cells, width, width)), np.zeros(cells)
        self.log_weights = 0.0
        self.true_values = np.append([np.inf, -np.inf], values)
        """The least and the greatest that were seen, and then the given `values`."""

    def add(self, cells: Ints, rows: Floats, weights: Floats) -> None:
        add_rows(self._triangles, cells, np.ascontiguousarray(rows), weights)
        self._counts += np.bincount(cells, minlength=len(self._counts))
        self.log_weights += float(np.log(weights).sum())

    def see(self, values: Floats, where: Bools | bool = True) -> None:
        low, high = self.true_values[:2]
        self.true_values[:2] = values.min(initial=low, where=where), values.max(initial=high, where=where)

    def stand_ins(self, cells: Ints, slots: Bools) -> StandIns:
        """A row for each of those cells' `slots` that is set. They are R's, rotated to equal weights."""
        filled, size = np.flatnonzero(self._counts[cells]), int(slots.sum())
        triangles, counts = self._triangles[cells[filled]], self._counts[cells[filled]]
        if not np.isfinite(triangles).all():
            cause = "The squares of some values are too large to be finite."
            raise FitError(cause, hint="Rescale the columns.")
        weights, width = triangles[:, 0, 0] / size, triangles.shape[1]
        spreads = _rotation(size)[:, 1:width] @ as_factors(triangles)[:, 1:] / np.sqrt(weights)[:, None, None]
        rows = triangles[:, :1] + spreads  # Past its diagonal, the first row holds the means.
        rows[:, :, 0] = 1
        places = (filled[:, None] * len(slots) + np.flatnonzero(slots)).ravel()
        return StandIns(places, rows.reshape(-1, width), weights.repeat(size), (counts / size).repeat(size))


def _rotation(size: int) -> Floats:
    """The discrete cosine basis, whose first column is constant."""
    cosines = np.cos(np.outer(np.arange(size) + 0.5, np.arange(size)) * np.pi / size)
    return np.asarray(cosines / np.linalg.norm(cosines, axis=0))
