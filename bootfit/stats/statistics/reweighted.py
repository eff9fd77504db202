"""A model's coefficients, where its weights are learnt again in each resample."""

from collections.abc import Callable

from bootfit.arrays import Floats
from bootfit.stats.models.by_weights import ByWeights
from bootfit.stats.models.refitter import Refits
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.statistic import Block, Statistic


class ReweightedCoefficients(Statistic):
    def __init__(self, plain: Coefficients, multipliers: Callable[[Block], Floats]) -> None:
        """`multipliers` are of the fit's own weights, on its rows."""
        self.plain, self.multipliers, self.resampling = plain, multipliers, plain.resampling
        self.estimates, self.smooth = plain.estimates[: len(plain.fit.coefficients)], plain.smooth
        self._model = ByWeights(plain.fit)

    @property
    def cost(self) -> float:
        return self._model.refitter.cost + 5 * len(self.plain.fit.residuals)

    def refits(self, block: Block) -> Refits:
        return self._model.refit(block.once(self.multipliers))

    def replicates(self, block: Block) -> Floats:
        return block.once(self.refits).values

    def fitting(self, block: Block) -> tuple[Floats, Floats]:
        return block.once(self.refits).fitting(self.plain.fit)

    def rests_on_one(self, index: int) -> bool:
        return self.plain.rests_on_one(index)
