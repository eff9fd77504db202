"""Statistics of the data, and a linear model's R² and σ, as functions of weighted sums."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.ranges import NOT_NEGATIVE, Range, range_of_mean
from bootfit.formula.statistics import Picked
from bootfit.stats.cached import cached
from bootfit.stats.estimands.primitives import Parameter, Primitive
from bootfit.stats.estimands.quantiles import SampleQuantile
from bootfit.stats.estimands.totals import Totals
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.variance.parts import ModelPart, RowsPart

_ROUNDING = 1e-13


@dataclass(frozen=True)
class Sums:
    """Over the rows that one statistic picks."""

    totals: Totals
    picked: Picked
    names: Sequence[str]
    """Of its columns."""
    own_weights: Floats | None
    owner: Hashable = None
    """Tells its sums from the job's, if it has weights of its own."""

    @cached
    def weights(self) -> Floats:
        return np.where(self.picked.rows, 1.0 if self.own_weights is None else self.own_weights, 0.0)

    def of(self, values: Floats | float, name: Hashable) -> Parameter:
        weighted = np.where(self.picked.rows, values, 0.0) * self.weights
        return self.totals.sum(weighted, self._part, (self.owner, name))

    def weight(self) -> Parameter:
        return self.of(1.0, "weight")

    def count(self) -> Parameter:
        return (
            self.weight()
            if self.own_weights is None
            else self.totals.sum(self.picked.rows.astype(float), self._part, "rows")
        )

    def plain(self) -> Parameter:
        return self.of(self.picked.columns[0], ("plain", self.names[0]))

    def centred(self, *places: int) -> Parameter:
        """Of the product of those columns, each less its mean so that no digits cancel."""
        columns = (self.picked.columns[place] for place in places)
        product = math.prod(each - each[self.picked.rows].mean() for each in columns)
        return self.of(product, ("centred", *(self.names[place] for place in places)))

    @property
    def range(self) -> Range:
        return range_of_mean(self.picked.columns[0][self.picked.rows])

    @cached
    def _part(self) -> RowsPart:
        return self.totals.part(self.weights)


def statistic(function: str, kind: str, sums: Sums, probability: float = 0.5) -> Primitive:
    if not sums.picked.rows.any():
        return Primitive(
            kind, [sums.weight()], lambda weight: weight * (0 if function in ("sum", "length") else np.nan)
        )
    if function in ("median", "quantile"):
        found = SampleQuantile.of(
            sums.totals, probability, sums.picked.columns[0], sums.weights, sums.own_weights is not None
        )
        return Primitive(f"{kind} at {probability}", [found.parameter()], range=sums.range, quantile=found)
    return _SMOOTH[function](kind, sums)


def _sum(kind: str, sums: Sums) -> Primitive:
    return Primitive(kind, [sums.plain()], range=(sums.range[0], np.inf))


def _length(kind: str, sums: Sums) -> Primitive:
    return Primitive(kind, [sums.weight()], range=NOT_NEGATIVE)


def _mean(kind: str, sums: Sums) -> Primitive:
    return Primitive(kind, [sums.plain(), sums.weight()], np.divide, sums.range)


def _cov(kind: str, sums: Sums) -> Primitive:
    def compute(xy: Floats, x: Floats, y: Floats, weight: Floats, rows: Floats) -> Floats:
        return (xy - x * y / weight) / weight * _bessel(rows)

    return Primitive(
        kind, [sums.centred(0, 1), sums.centred(0), sums.centred(1), sums.weight(), sums.count()], compute
    )


def _var(kind: str, sums: Sums) -> Primitive:
    def compute(xx: Floats, x: Floats, weight: Floats, rows: Floats) -> Floats:
        return _squares(xx, x, weight) / weight * _bessel(rows)

    return Primitive(
        kind, [sums.centred(0, 0), sums.centred(0), sums.weight(), sums.count()], compute, NOT_NEGATIVE
    )


def _sd(kind: str, sums: Sums) -> Primitive:
    variance = _var(kind, sums)
    return replace(variance, compute=lambda *each: np.sqrt(variance.compute(*each)))


def _cor(kind: str, sums: Sums) -> Primitive:
    def compute(xy: Floats, xx: Floats, yy: Floats, x: Floats, y: Floats, weight: Floats) -> Floats:
        spread = np.sqrt(_squares(xx, x, weight) * _squares(yy, y, weight))
        return np.asarray(np.clip((xy - x * y / weight) / np.where(spread > 0, spread, np.nan), -1, 1))

    products = [sums.centred(*places) for places in ((0, 1), (0, 0), (1, 1), (0,), (1,))]
    return Primitive(kind, [*products, sums.weight()], compute, (-1.0, 1.0))


_SMOOTH = {"sum": _sum, "length": _length, "mean": _mean, "cov": _cov, "var": _var, "sd": _sd, "cor": _cor}


def fit_statistic(figure: str, totals: Totals, part: ModelPart, intercept: bool) -> Primitive:
    """To first order a refit lowers no sum of squares, so what it does lower has no influence."""
    fit, refitter = part.fit, part.refitter
    assert isinstance(refitter, Reweighted)
    sample, intercept = fit.sample, intercept or bool(fit.levels)
    weights, y = sample.row_weights, sample.y if sample.offset is None else sample.y - sample.offset
    y = y - np.average(y, weights=weights) if intercept else y
    rows = totals.part(part.on_all_rows(weights))
    columns = (np.square(fit.residuals), weights * y * y, weights * y, weights, np.ones(len(y)))
    sums = [totals.sum(part.on_all_rows(each), rows, (part, place)) for place, each in enumerate(columns)]
    explained = Parameter(0.0, lambda each: refitter.explained(each.streams) * totals.scales(each), dict)

    def compute(
        lowered: Floats, squares: Floats, yy: Floats, y: Floats, weight: Floats, count: Floats
    ) -> Floats:
        unexplained, df = np.maximum(squares - lowered, 0), count - fit.parameters
        share = unexplained / (_squares(yy, y, weight) if intercept else yy)
        figures = {
            "sigma": np.sqrt(unexplained / df),
            "r_squared": 1 - share,
            "adj_r_squared": 1 - share * (count - intercept) / df,
        }
        return np.asarray(figures[figure])

    ranges = {"sigma": NOT_NEGATIVE, "r_squared": (0.0, 1.0), "adj_r_squared": (-np.inf, 1.0)}
    terms = 0 if figure == "sigma" else fit.parameters - intercept
    return Primitive(figure, [explained, *sums], compute, ranges[figure], squared_terms=terms)


def _squares(xx: Floats, x: Floats, weight: Floats) -> Floats:
    """About the mean. What is left of a constant is 0."""
    squares = xx - x * x / weight
    return np.where(squares <= _ROUNDING * xx, 0.0, squares)


def _bessel(rows: Floats) -> Floats:
    return np.where(rows > 1, rows / (rows - 1), np.nan)
