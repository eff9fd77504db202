"""Statistics of the data, and a linear model's R² and σ, as functions of weighted sums."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.ranges import NOT_NEGATIVE, Range, range_of_mean
from bootfit.formula.statistics import Picked
from bootfit.stats.cached import cached
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.measured import Measured
from bootfit.stats.statistics.measures import MEASURES, Sums, squares_about_mean
from bootfit.stats.statistics.quantiles import SampleQuantile
from bootfit.stats.statistics.statistic import Block, Function, Influence, Input, Statistic
from bootfit.stats.statistics.totals import Totals
from bootfit.stats.variance.geometry import Geometry


@dataclass(frozen=True)
class SharedSums(Sums):
    """The sums over the rows that one statistic picks, among the job's totals."""

    totals: Totals
    picked: Picked
    names: Sequence[str]
    """Those of its columns."""
    row_weights: Floats | None
    owner: Hashable = None
    """Tells its sums from the job's, if it has weights of its own."""

    @cached
    def weights(self) -> Floats:
        return np.where(self.picked.rows, 1.0 if self.row_weights is None else self.row_weights, 0.0)

    @property
    def columns(self) -> Sequence[Floats]:
        return self.picked.columns

    def of(self, values: Floats | float, kind: Hashable, *places: int) -> Input:
        weighted = np.where(self.picked.rows, values, 0.0) * self.weights
        return self.totals.sum(weighted, (self._key, kind, *(self.names[place] for place in places)))

    def count(self) -> Input:
        if self.row_weights is None:
            return cast(Input, self.weight())
        copies = self.picked.pooled.copies if self.picked.pooled else self.totals.resampling.copies
        rows = self.picked.rows.astype(float)
        return self.totals.sum(rows if copies is None else rows * copies, (self._key, "rows"))

    def less_mean(self, place: int) -> Floats:
        column = self.picked.columns[place]
        return np.asarray(column - column[self.picked.rows].mean())

    def geometry(self) -> Geometry:
        """That of its mean, which every statistic of the same rows and column shares."""
        key, totals = (self._key, self.names[0]), self.totals
        if key not in totals.means:
            totals.means[key] = Geometry.of_mean(
                totals.resampling, self.picked, self.names[0], self.row_weights
            )
        return totals.means[key]

    @property
    def range(self) -> Range:
        """The rows that it does not pick show the column's range too."""
        column = self.picked.true_values
        return range_of_mean(column[np.isfinite(column)])

    @cached
    def _key(self) -> Hashable:
        return self.owner, np.packbits(self.picked.rows).tobytes()


class Summary(Function):
    """A function of the sums over some rows."""

    def __init__(self, sums: SharedSums, compute: Callable[..., Floats], *inputs: Input) -> None:
        super().__init__(compute, *inputs)
        self.sums = sums

    def rests_on_one(self, index: int) -> bool:
        return self.resampling.sampling.fewest_units(self.sums.picked.rows) < 2


class Mean(Summary):
    def influence(self, index: int) -> Influence:
        geometry = self.sums.geometry()
        return Influence({geometry: geometry.fit.transform[0]})

    def left_out(self, index: int) -> Floats:
        return self.influence(index).changes()


class Total(Summary):
    """It is the rows' mean times their weight."""

    def influence(self, index: int) -> Influence:
        geometry, weight = self.sums.geometry(), self.inputs[1]
        rest = self.estimates[0] / weight.estimate * weight.left_out()
        return Influence({geometry: weight.estimate * geometry.fit.transform[0]}, rest)


_WITH_GEOMETRY = {"mean": Mean, "sum": Total}


def summary(function: str, kind: str, sums: SharedSums, at: float = 0.5) -> Input:
    """By the quickest way that its columns allow, if they are the same in every resample."""
    measure, rows = MEASURES[function], sums.picked.rows
    statistic: Statistic
    if not rows.any():
        empty = 0 if function in ("sum", "length") else np.nan
        return Input(Summary(sums, lambda weight: weight * empty, sums.weight()), kind=kind)
    if function == "quantile":
        statistic = SampleQuantile(sums.totals, at, sums.columns[0], sums.weights, sums.row_weights)
    elif measure.of_sums:
        compute, inputs = measure.of_sums(sums)
        statistic = _WITH_GEOMETRY.get(function, Summary)(sums, compute, *inputs)
    else:
        statistic = Measured(sums.totals.resampling, measure, sums.picked, sums.row_weights, at)
    if measure.of_cases:
        statistic.cases = sums.totals.resampling.sampling.fewest_units(rows & (sums.columns[0] == 1))
    return Input(statistic, kind=kind, range=measure.bounds(sums.range, at))


class Explained(Statistic):
    """How far a refit lowers its resample's sum of squared residuals. To first order, it does not."""

    has_closed_form = True

    def __init__(self, coefficients: Coefficients, totals: Totals) -> None:
        self.coefficients, self.totals = coefficients, totals
        self.resampling, self.estimates = totals.resampling, [0.0]

    def replicates(self, block: Block) -> Floats:
        refitter = self.coefficients.refitter(block.resampling)
        assert isinstance(refitter, Reweighted)
        return (refitter.explained(block.streams) * self.totals.scales(block))[:, None]


def fit_statistic(figure: str, totals: Totals, coefficients: Coefficients, intercept: bool) -> Input:
    fit, geometry = coefficients.fit, coefficients.geometry
    sample, intercept = fit.sample, intercept or bool(fit.sample.absorbed)
    weights, y = sample.row_weights, sample.y if sample.offset is None else sample.y - sample.offset
    y = y - np.average(y, weights=weights) if intercept else y
    columns = (np.square(fit.residuals), weights * y * y, weights * y, weights, np.ones(len(y)))
    sums = [
        totals.sum(geometry.on_all_rows(column), (geometry, place)) for place, column in enumerate(columns)
    ]

    def compute(
        lowered: Floats, squares: Floats, yy: Floats, y: Floats, weight: Floats, count: Floats
    ) -> Floats:
        unexplained, df = np.maximum(squares - lowered, 0), count - fit.parameters
        share = unexplained / (squares_about_mean(yy, y, weight) if intercept else yy)
        figures = {
            "sigma": np.sqrt(unexplained / df),
            "r_squared": 1 - share,
            "adj_r_squared": 1 - share * (count - intercept) / df,
        }
        return np.asarray(figures[figure])

    least = 1 - (len(y) - intercept) / fit.df_residual
    ranges = {"sigma": NOT_NEGATIVE, "r_squared": (0.0, 1.0), "adj_r_squared": (least, 1.0)}
    statistic = Function(compute, Input(Explained(coefficients, totals)), *sums)
    return Input(statistic, kind=figure, range=ranges[figure])
