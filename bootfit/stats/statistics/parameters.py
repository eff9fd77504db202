"""What a model gives beyond its coefficients: thresholds or variance components, and outcomes of new rows."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula import NewRows
from bootfit.stats.models.fit import Extra, Fit
from bootfit.stats.models.outcomes import Outcome, Refitted
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.reweighted import ReweightedCoefficients
from bootfit.stats.statistics.statistic import Block, Statistic, block_for


class Extras(Statistic):
    of_model = linked = True

    def __init__(self, plain: Coefficients, compute: Callable[[Block], Floats]) -> None:
        self.resampling, self.estimates, self._compute = plain.resampling, plain.fit.extras.tolist(), compute
        self._extra = cache(plain.fit.extra)

    def replicates(self, block: Block) -> Floats:
        return self._compute(block)

    def extra(self, index: int) -> Extra:
        return self._extra(index)


class NewOutcomes(Statistic):
    """It has a number for each of the `outcomes` of each new row in turn."""

    of_model = True

    def __init__(self, model: Coefficients, rows: NewRows, outcomes: Sequence[Sequence[Outcome]]) -> None:
        self.model, self.rows, self.outcomes, self.resampling = model, rows, outcomes, model.resampling
        self.largest_block = block_for(len(model.fit.residuals))
        known = np.repeat(model.fit.identifies(rows.matrix), [*map(len, outcomes)])
        self.estimates = np.where(known, self._at(in_data(model.fit))[0], np.nan).tolist()

    @property
    def cost(self) -> float:
        return (
            30
            * len(self.model.fit.residuals)
            * len({outcome.time for row in self.outcomes for outcome in row})
        )

    def replicates(self, block: Block) -> Floats:
        lost = self.model.fitting(block)[1] @ np.abs(self.rows.matrix).T > 0
        return np.where(
            np.repeat(lost, [*map(len, self.outcomes)], axis=1), np.nan, self._at(refitted(self.model, block))
        )

    def _at(self, fits: Refitted) -> Floats:
        predictors = fits.coefficients @ self.rows.matrix.T + (
            0.0 if self.rows.offset is None else self.rows.offset
        )
        curves, first = (
            {outcome: outcome.curve(fits) for outcome in {each for row in self.outcomes for each in row}},
            np.zeros(1, np.int64),
        )
        return np.hstack(
            [
                curves[outcome](predictors[:, [place]], first)
                for place, row in enumerate(self.outcomes)
                for outcome in row
            ]
        )


def in_data(fit: Fit) -> Refitted:
    return Refitted(fit.coefficients[None], fit.extras[None], np.ones((1, len(fit.residuals))))


def refitted(model: Coefficients | ReweightedCoefficients, block: Block) -> Refitted:
    """An extra that diverges is given where its search ended, as the coefficients are."""
    refits = block.once(model.refits)
    assert refits.finite_extras is not None
    return Refitted(model.fitting(block)[0], refits.finite_extras, block.once(model.multipliers))


def extras_of(model: Coefficients | ReweightedCoefficients, block: Block) -> Floats:
    extras = block.once(model.refits).extras
    assert extras is not None
    return extras
