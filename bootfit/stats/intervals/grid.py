"""The values that a bootstrap-t drawn at that very value does not reject (Hansen, 1999)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable, tail_shares
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod, pivot_count
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.autoregressive import GRID
from bootfit.stats.models.least_squares.fixed_x import whole_row_block
from bootfit.stats.models.least_squares.perturbation import perturbation_cost
from bootfit.stats.names import GRID_STAGE, VALUES
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.wild import wild_weights
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study

_STEPS = np.linspace(-30, 30, 121)
"""In standard errors. They include the grid's, between which a quantile is taken to be linear."""


@dataclass(frozen=True)
class Grid(ConfidenceCurve):
    estimate: float
    error: float
    """Negative for a quantity that falls as the lag's coefficient rises."""
    pivots: list[Draws]
    """The t statistics at each point of the grid."""

    @property
    def draws(self) -> int:
        return self.pivots[0].usable

    def bounds(self, level: float) -> Pair:
        low, high = tail_shares(level)
        lower, upper = sorted([self._end(high), self._end(low)])
        return lower, upper

    def errors(self, level: float) -> Pair:
        low, high = (
            abs(self._end(share + noise) - self._end(share - noise)) / 2
            for share in reversed(tail_shares(level))
            for noise in [self.pivots[0].share_error(share)]
        )
        return (low, high) if self.error > 0 else (high, low)

    def tails(self, value: float) -> Pair:
        step = (value - self.estimate) / self.error
        weights = [np.interp(step, GRID, indicator) for indicator in np.eye(len(GRID))]
        blend = np.array(weights) @ np.array([pivot.ordered for pivot in self.pivots])
        less, greater = Draws(0, blend).shares(-step)
        return (greater, less) if self.error > 0 else (less, greater)

    def _end(self, share: float) -> float:
        """Where the observed t, which falls as the value rises, meets that quantile of the drawn ones."""
        excess = _STEPS + np.interp(_STEPS, GRID, [pivot.quantile(share) for pivot in self.pivots])
        rising = np.maximum.accumulate(excess) if share > 0.5 else np.minimum.accumulate(excess[::-1])[::-1]
        return float(self.estimate + self.error * np.interp(0, rising, _STEPS, -np.inf, np.inf))


def multiple_of_lag(study: Study, quantity: Quantity) -> float:
    """Of the one lag of the response, if the quantity moves with that coefficient alone. Otherwise 0."""
    series = study.autoregressive
    return series.multiple(study.coefficients.targets.contrasts[quantity.index]) if series else 0.0


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    series, quantity = subject.study.autoregressive, subject.quantity
    if not series or not (multiple := multiple_of_lag(subject.study, quantity)):
        raise Unavailable(
            "it is for the coefficient of a plain lag of the response, where that is the only one"
        )
    drawn = [Draws(0, subject.column(GRID_STAGE, point)) for point in range(len(GRID))]
    return through_function(quantity, Grid(quantity.estimate, series.error * multiple, drawn))


def _work(study: Study, _quantities: Sequence[Quantity]) -> Work:
    series = study.autoregressive
    assert series

    def compute(_first: int, streams: Words) -> Arrays:
        return {VALUES: series.pivots(wild_weights(streams, "rademacher", len(series.linked)))}

    block, cost = whole_row_block(study.fit), len(GRID) * perturbation_cost(study.fit, 1)
    return Work(
        study.qualified(GRID_STAGE), study.key(GRID_STAGE), compute, pivot_count, block, cost, len(GRID)
    )


METHOD = IntervalMethod(
    description=lambda _: "grid bootstrap intervals (Hansen 1999)",
    curve=_curve,
    needs=frozenset({Capability.LAGGED_RESPONSE, Capability.ADDITIVE_ERRORS, Capability.INDEPENDENT_UNITS}),
    uses_replicates=False,
    work=_work,
    draws_for=lambda study, _: bool(study.autoregressive),
)
