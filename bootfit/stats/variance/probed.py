"""The jackknife's traces where absorbed effects are iterated, and so have no basis to find them from.

The jackknife is applied to the residuals of random signs. Over those probes, the mean product of two units'
changes is their entry in L (Hutchinson, 1989).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.models.fit import Fit
from bootfit.stats.resampling.strata import Strata
from bootfit.stats.variance.leave_one_out import LeaveOneOut

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LARGEST = 4096
"""The units whose entries with each other count in K. Each of the rest is too small to lower it."""
_BATCH, _BATCH_CELLS = 16, 2**23


@dataclass
class ProbedChanges:
    """One direction's, over the probes so far."""

    pulls: "csr_array"
    """From the rows' residuals to the units' changes."""
    by_leverage: Floats
    approximate: Bools
    largest: Ints
    strata: Strata | None
    _squares: Floats = field(default_factory=lambda: np.zeros(1))
    _stratum_squares: Floats = field(default_factory=lambda: np.zeros(1))
    _of_largest: list[Floats] = field(default_factory=list)

    @classmethod
    def of(cls, fit: Fit, leave_one_out: LeaveOneOut, direction: Floats, strata: Strata | None) -> Self:
        from scipy import sparse

        pull, rows = leave_one_out.pull(direction), np.arange(len(fit.residuals))
        own = leave_one_out.total(pull**2 * (1 - leave_one_out.leverage))
        units, approximate = rows, np.zeros(len(own), bool)
        if left_out := leave_one_out.left_out:
            units, approximate = fit.sampling.of_rows, left_out.approximate
            along = direction[:, None] + leave_one_out.total(leave_one_out.q.T * pull)
            pull = np.einsum("ri,ri->i", left_out.columns, along[:, units])
        largest = np.argpartition(-own, min(_LARGEST, len(own) - 1))[:_LARGEST]
        return cls(sparse.csr_array((pull, (units, rows))), own, approximate, largest, strata)

    def add(self, residuals: Floats) -> None:
        changes = self.pulls @ residuals
        self._of_largest.append(changes[self.largest])
        self._squares = self._squares + np.einsum("ij,ij->i", changes, changes)
        if self.strata:
            totals = self.strata.members @ changes
            self._stratum_squares = self._stratum_squares + np.einsum("ij,ij->i", totals, totals)

    @property
    def own(self) -> Floats:
        """The diagonal of L."""
        return np.where(self.approximate, self._squares / self._count, self.by_leverage)

    @property
    def df(self) -> float:
        """For two probes' changes a and b, the mean of (a′b)² is tr L², and that of a′a·b′b is (tr L)²."""
        changes, shares = np.hstack(self._of_largest), self.own / self.own.sum()
        products, pairs = changes.T @ changes, np.triu_indices(self._count, 1)
        sizes = np.outer(products.diagonal(), products.diagonal())
        among_largest = (
            np.square(products[pairs]).sum() / sizes[pairs].sum() * shares[self.largest].sum() ** 2
        )
        return float(1 / (among_largest + np.square(np.delete(shares, self.largest)).sum()))

    @property
    def overlaps(self) -> Floats:
        """As `Traces` holds them."""
        assert self.strata
        return np.asarray((self.strata.members @ self._squares - self._stratum_squares) / self._count)

    @property
    def _count(self) -> int:
        return sum(each.shape[1] for each in self._of_largest)


def probed_changes(
    fit: Fit, leave_one_out: LeaveOneOut, directions: Floats, strata: Strata | None
) -> Iterator[ProbedChanges]:
    assert fit.crossed
    size = int(np.clip(_BATCH_CELLS // len(fit.residuals), 1, _BATCH))
    for first in range(0, len(directions), size):
        batch = [
            ProbedChanges.of(fit, leave_one_out, each, strata) for each in directions[first : first + size]
        ]
        for _, residuals in fit.crossed.probes(fit.q):
            for each in batch:
                each.add(residuals)
        yield from batch
