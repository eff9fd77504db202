"""Both stages under new weights, from one resample's cross products of the first stage's basis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import project_block
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.reweighted import Reweighted, moments_of
from bootfit.stats.models.moments import NormalEquations, unpacked


class TwoStageRefitter(Reweighted):
    @cached
    def moments(self) -> NormalEquations:
        return ProjectedMoments.of(self.fit)


@dataclass(frozen=True)
class ProjectedMoments:
    """The second stage's normal equations: X′W(P X) and X′W(P e), where P projects on the instruments."""

    whole: NormalEquations
    size: int
    """How many of its coordinates are the exogenous columns' and the instruments'."""
    terms: Floats
    """X times the fit's transform, and then the fit's residuals, in its coordinates and its residual."""
    rotation: Floats

    @classmethod
    def of(cls, fit: Fit) -> Self:
        stage, sample = fit.first_stage, fit.sample
        assert stage
        basis, whole = stage.whole.q, moments_of(stage.whole)
        hidden = len(whole.rotation) - whole.rotation.shape[1]
        terms = np.zeros((stage.whole.rank + 1, fit.rank + 1))
        terms[:-1], terms[-1, -1] = basis.T @ fit.columns.T, 1
        instrumented = sample.x[:, sample.exogenous :] * sample.root_weights[:, None]
        terms[stage.size : -1, :-1] = (
            basis[:, stage.size :].T @ instrumented @ fit.transform[sample.exogenous :]
        )
        return cls(whole, stage.size - hidden, terms[hidden:, hidden:], np.eye(fit.rank)[:, hidden:])

    @property
    def block(self) -> int:
        return min(self.whole.block, max(4, 2**22 // len(self.terms) ** 2 // 4 * 4))

    @property
    def cost(self) -> float:
        return self.whole.cost + len(self.terms) ** 3

    def sums(self, tiles: Iterator[Floats], block: int) -> tuple[Floats, Floats]:
        rotation = self.whole.rotation[1 - len(self.terms) :]
        products = unpacked(*self.whole.sums(tiles, block), rotation)
        project_block(products, self.size)
        equations = self.terms.T @ products @ self.terms
        left, right = np.tril_indices(len(self.terms.T))
        return equations[:, left[:-1], right[:-1]].T.copy(), np.zeros((0, len(self.terms.T) + 1, block))
