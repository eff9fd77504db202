"""Exact refits of a quantile under new weights."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.check_loss.problem import Problem, band_size
from bootfit.stats.models.fit import ORTHOGONAL, Targets
from bootfit.stats.models.refitter import Refits, WeightedRefitter

if TYPE_CHECKING:
    from bootfit.stats.models.check_loss.fit import QuantileFit

_BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class QuantileRefitter(WeightedRefitter):
    fit: "QuantileFit"

    @property
    def block(self) -> int:
        """Each replicate is solved alone, so a block only shares the cost of drawing."""
        return min(64, max(1, _BLOCK_CELLS // len(self.fit.residuals)))

    @property
    def cost(self) -> float:
        count, rank = len(self.fit.residuals), self.fit.rank
        pivot = band_size(count, rank, self.fit.tau) * (2 + rank / 30) + 2 * rank**2
        return 10_000 + count * (6 + rank / 2) + 5 * rank * pivot

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        minima = [self._problem.minimum(each) for each in np.hstack(list(self.scheme.tiles(streams.copy())))]
        shifts, loadings = np.array([each.shift for each in minima]), targets.loadings
        values = self.fit.cleaned(targets.estimates + shifts @ loadings.T, loadings)
        for own, minimum in zip(values, minima, strict=True):
            if len(minimum.lost):
                lengths = np.outer(np.linalg.norm(minimum.lost, axis=1), np.linalg.norm(loadings, axis=1))
                own[(np.abs(minimum.lost @ loadings.T) > ORTHOGONAL * lengths).any(axis=0)] = np.nan
        return Refits(values, shifts)

    @cached
    def _problem(self) -> Problem:
        fit = self.fit
        columns = fit.columns / fit.root_weights
        return Problem.about(
            columns[:-1], columns[-1], fit.sample.row_weights, fit.tau, fit.sampling.of_rows, fit.basis
        )
