"""The jackknife's traces where absorbed effects are iterated, and so have no basis to find them from.

The jackknife is applied to the residuals of random signs. Over those probes, the mean product of two units'
changes is their entry in L (Hutchinson, 1989).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.models.basis.crossed import Crossed
from bootfit.stats.models.regression import Regression
from bootfit.stats.resampling.strata import Strata
from bootfit.stats.resampling.variance import Traces
from bootfit.stats.variance.leave_one_out import LeaveOneOut

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LARGEST = 4096
"""The entries among this many units count in K. Any other unit is too small to lower it."""
_BATCH, _BATCH_CELLS = 16, 2**23


@dataclass
class ProbedChanges:
    """Sums the units' changes in one direction, over the probes so far."""

    pulls: "csr_array"
    """It takes the rows' residuals to the units' changes."""
    by_leverage: Floats
    approximate: Bools
    largest: Ints
    strata: Strata | None
    _squares: Floats = field(default_factory=lambda: np.zeros(1))
    _stratum_squares: Floats = field(default_factory=lambda: np.zeros(1))
    _of_largest: list[Floats] = field(default_factory=list)

    @classmethod
    def of(
        cls, fit: Regression, leave_one_out: LeaveOneOut, direction: Floats, strata: Strata | None
    ) -> Self:
        from scipy import sparse

        pull, rows = leave_one_out.pull(direction), np.arange(len(fit.residuals))
        diagonal = leave_one_out.total(pull**2 * (1 - leave_one_out.leverage))
        units, approximate = rows, np.zeros(len(diagonal), bool)
        if left_out := leave_one_out.left_out:
            units, approximate = fit.sampling.of_rows, left_out.approximate
            along = direction[:, None] + leave_one_out.total(leave_one_out.q.T * pull)
            pull = np.einsum("ri,ri->i", left_out.columns, along[:, units])
        largest = np.argpartition(-diagonal, min(_LARGEST, len(diagonal) - 1))[:_LARGEST]
        return cls(sparse.csr_array((pull, (units, rows))), diagonal, approximate, largest, strata)

    def add(self, residuals: Floats) -> None:
        changes = self.pulls @ residuals
        self._of_largest.append(changes[self.largest])
        self._squares = self._squares + np.einsum("ij,ij->i", changes, changes)
        if self.strata:
            totals = self.strata.members @ changes
            self._stratum_squares = self._stratum_squares + np.einsum("ij,ij->i", totals, totals)

    def traces(self) -> Traces:
        diagonal = np.where(self.approximate, self._squares / self._count, self.by_leverage)
        off_diagonal = (
            diagonal.sum() ** 2 * self._concentration(diagonal / diagonal.sum()) - diagonal @ diagonal
        )
        if not self.strata:
            return Traces(diagonal, off_diagonal, 1.0)
        overlaps = (self.strata.members @ self._squares - self._stratum_squares) / self._count
        return Traces(diagonal, off_diagonal, 1.0, overlaps)

    def _concentration(self, shares: Floats) -> float:
        """Estimate 1 / K. For two probes' changes, the mean of (a′b)² is tr L², and of a′a·b′b is (tr L)²."""
        changes = np.hstack(self._of_largest)
        products, pairs = changes.T @ changes, np.triu_indices(self._count, 1)
        sizes = np.outer(products.diagonal(), products.diagonal())
        among_largest = (
            np.square(products[pairs]).sum() / sizes[pairs].sum() * shares[self.largest].sum() ** 2
        )
        return float(among_largest + np.square(np.delete(shares, self.largest)).sum())

    @property
    def _count(self) -> int:
        return sum(changes.shape[1] for changes in self._of_largest)


def probed_traces(
    fit: Regression, basis: Crossed, leave_one_out: LeaveOneOut, directions: Floats, strata: Strata | None
) -> Iterator[Traces]:
    size = int(np.clip(_BATCH_CELLS // len(fit.residuals), 1, _BATCH))
    for some in np.split(directions, range(size, len(directions), size)):
        batch = [ProbedChanges.of(fit, leave_one_out, direction, strata) for direction in some]
        for _, residuals in basis.levels.probes(fit.q):
            by_row = np.ascontiguousarray(residuals.T)
            for changes in batch:
                changes.add(by_row)
        yield from (changes.traces() for changes in batch)
