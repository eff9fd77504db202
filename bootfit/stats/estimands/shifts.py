"""How far a coefficient moves from a smaller model to the job's."""

from dataclasses import dataclass

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.estimand import Estimand
from bootfit.stats.names import LARGER, SMALLER, VALUES
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.variance.effective_df import Adjustment
from bootfit.stats.variance.leave_one_out import LeaveOneOut
from bootfit.stats.variance.long_run import cosines


@dataclass(frozen=True, eq=False)
class CoefficientShift(Estimand):
    larger: ModelQuantity
    smaller: float
    loadings: Floats
    leave_one_out: LeaveOneOut
    """Both of the smaller model."""
    place: int
    """Its column in the comparison's stage."""
    is_a_series: bool
    has_own_larger: bool
    """Whether that stage refits the larger model too."""

    @property
    def name(self) -> str:
        return self.larger.name

    @property
    def estimate(self) -> float:
        return self.larger.estimate - self.smaller

    @cached
    def inferable(self) -> bool:
        return self.larger.inferable and not self.leave_one_out.rests_on_one(self.loadings[None])[0]

    @property
    def adjustment(self) -> Adjustment:
        """The larger model's stands in for its own."""
        return Adjustment(len(self.changes()), 1.0) if self.is_a_series else self.larger.adjustment

    def draws(self, chunks: Chunks) -> Draws:
        if self.has_own_larger:
            larger = chunks.column(SMALLER, LARGER, self.place)
        else:
            larger = self.larger.draws(chunks).values
        return Draws(self.estimate, larger - chunks.column(SMALLER, VALUES, self.place))

    def left_out(self) -> Floats:
        return self.larger.left_out() - self.leave_one_out.changes(self.loadings)

    def changes(self) -> Floats:
        return (
            cosines(self.left_out()) if self.is_a_series else self.larger.adjustment.centred(self.left_out())
        )
