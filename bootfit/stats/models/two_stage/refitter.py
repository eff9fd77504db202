"""Both stages under new weights, from one resample's cross products of the first stage's basis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.effects import project_block
from bootfit.stats.models.basis.moments import NormalEquations
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.models.regression import Regression
from bootfit.stats.models.two_stage.first_stage import FirstStage


@dataclass(frozen=True)
class TwoStageRefitter(Reweighted):
    stage: FirstStage[Regression]

    @cached
    def equations(self) -> NormalEquations:
        return SecondStage.of(self.fit, self.stage)


@dataclass(frozen=True)
class SecondStage(NormalEquations):
    """These are X′W(P X) and X′W(P e), where P projects on the instruments."""

    whole: NormalEquations
    size: int
    """This many of its coordinates are the exogenous columns' and the instruments'."""
    terms: Floats
    """These are X times the fit's transform and then the fit's residuals, in its coordinates and residual."""

    @classmethod
    def of(cls, fit: Regression, stage: FirstStage[Regression]) -> Self:
        sample, basis = fit.sample, stage.whole.q
        whole = stage.whole.basis.normal_equations(stage.whole.columns, stage.whole.sampling)
        hidden = len(whole.rotation) - whole.rotation.shape[1]
        terms = np.zeros((stage.whole.rank + 1, fit.rank + 1))
        terms[:-1], terms[-1, -1] = basis.T @ fit.columns.T, 1
        instrumented = sample.x[:, sample.exogenous :] * sample.root_weights[:, None]
        terms[stage.size : -1, :-1] = (
            basis[:, stage.size :].T @ instrumented @ fit.transform[sample.exogenous :]
        )
        return cls(np.eye(fit.rank)[:, hidden:], whole, stage.size - hidden, terms[hidden:, hidden:])

    @property
    def block(self) -> int:
        return min(self.whole.block, max(4, 2**22 // len(self.terms) ** 2 // 4 * 4))

    @property
    def cost(self) -> float:
        return self.whole.cost + len(self.terms) ** 3

    def matrices(self, tiles: Iterator[Floats], block: int) -> Floats:
        products = self.whole.matrices(tiles, block)
        project_block(products, self.size)
        return np.asarray(self.terms.T @ products @ self.terms)
