"""What each statistic of the data is, at any weights of the rows. To add one, add it to `MEASURES`.

A statistic is a function either of some weighted sums, or of the rows in order. Arrays have the rows along
their last axis, and may have the replicates along their first.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.formula.ranges import NOT_NEGATIVE, UNBOUNDED, Range
from bootfit.stats.kernels.ranks import ranked_pairs
from bootfit.stats.statistics import survival
from bootfit.stats.statistics.survival import OfWeights

ROUNDING = 1e-13
_NORMAL_MAD = 1.4826


class Sums(ABC):
    """The sums over the rows that a statistic picks, as arrays or as what will give them."""

    @property
    @abstractmethod
    def columns(self) -> Sequence[Floats]: ...

    @abstractmethod
    def of(self, values: Floats | float, kind: Hashable, *places: int) -> Any:
        """`kind` says how the `values` were made from the columns at those places."""

    @abstractmethod
    def count(self) -> Any: ...

    @abstractmethod
    def less_mean(self, place: int) -> Floats: ...

    def weight(self) -> Any:
        return self.of(1.0, "weight")

    def plain(self, *places: int) -> Any:
        return self.of(math.prod(self.columns[place] for place in places), "plain", *places)

    def centred(self, *places: int) -> Any:
        """Of the product of those columns, each less its mean so that no digits cancel."""
        return self.of(math.prod(map(self.less_mean, places)), "centred", *places)


@dataclass(frozen=True)
class Weighted(Sums):
    """Some resamples of a statistic's rows."""

    drawn: Floats
    weights: Floats
    """What was drawn, times the job's."""
    values: Sequence[Floats]
    counted: bool
    """Whether the weights count copies."""
    at: float = 0.5

    @property
    def columns(self) -> Sequence[Floats]:
        return self.values

    def of(self, values: Floats | float, kind: Hashable, *places: int) -> Floats:
        return np.asarray(np.vecdot(self.weights, values) if places else self.weights.sum(axis=1) * values)

    def count(self) -> Floats:
        return np.asarray(self.drawn.sum(axis=1))

    def less_mean(self, place: int) -> Floats:
        return np.asarray(self.values[place] - (self.plain(place) / self.weight())[:, None])

    def sorted_by(self, place: int) -> Self:
        order = np.argsort(self.values[place])
        values = [_ordered(column, order) for column in self.values]
        return replace(self, weights=_ordered(self.weights, order), values=values)


Formula = tuple[Callable[..., Floats], list[Any]]
"""A function, and the sums that it takes."""
Found = TypeVar("Found")
OfUnits = Callable[[Sequence[Floats], Floats, Ints, float], Found]
"""It takes the rows' columns, weights and units, and what the statistic is `at`."""


@dataclass(frozen=True)
class Measure:
    of_sums: Callable[[Sums], Formula] | None = None
    of_rows: Callable[[Weighted], Floats] | None = None
    sorts: int | None = None
    """The column by which `of_rows` needs the rows sorted."""
    quick: OfUnits[OfWeights] | None = None
    """In place of `of_rows`, it gives a function of the units' weights that gathers nothing."""
    range: Callable[[Range], Range] = lambda of_mean: of_mean
    """From that of its first column's mean."""
    smooth: bool = True
    of_cases: bool = False
    """Whether it is a share of the rows whose first column is 1."""
    trials: OfUnits[float] | None = None
    """For any other share, how many independent trials it is worth if it is 0 or 1."""
    is_restricted: bool = False
    """Whether it cannot pass what it is `at`."""
    infinite_when: str = ""
    """As a `Statistic` has it."""

    def bounds(self, of_mean: Range, at: float) -> Range:
        low, high = self.range(of_mean)
        return low, at if self.is_restricted else high

    def __call__(self, rows: Weighted, *, is_sorted: bool = False) -> Floats:
        if self.of_sums:
            compute, sums = self.of_sums(rows)
            return compute(*sums)
        if self.quick:
            return _each_afresh(self.quick, rows)
        assert self.of_rows
        return self.of_rows(rows if is_sorted or self.sorts is None else rows.sorted_by(self.sorts))


def ranks(rows: Weighted, place: int = 0) -> Floats:
    """The weight below each row, and half of that tied with it. Copies have R's ranks, which start at 1."""
    order = np.argsort(rows.values[place])
    before, up_to = _around_ties(_ordered(rows.values[place], order), _ordered(rows.weights, order))
    return _ordered((before + up_to + (rows.weights is rows.drawn)) / 2, np.argsort(order))


def squares_about_mean(xx: Floats, x: Floats, weight: Floats) -> Floats:
    """What is left of a constant is 0."""
    squares = xx - x * x / weight
    return np.where(squares <= ROUNDING * xx, 0.0, squares)


def _mean(sums: Sums) -> Formula:
    return np.divide, [sums.plain(0), sums.weight()]


def _cov(sums: Sums) -> Formula:
    def compute(xy: Floats, x: Floats, y: Floats, weight: Floats, rows: Floats) -> Floats:
        return (xy - x * y / weight) / weight * _bessel(rows)

    return compute, [sums.centred(0, 1), sums.centred(0), sums.centred(1), sums.weight(), sums.count()]


def _var(sums: Sums, power: float = 1) -> Formula:
    def compute(xx: Floats, x: Floats, weight: Floats, rows: Floats) -> Floats:
        return np.asarray((squares_about_mean(xx, x, weight) / weight * _bessel(rows)) ** power)

    return compute, [sums.centred(0, 0), sums.centred(0), sums.weight(), sums.count()]


def _cor(sums: Sums) -> Formula:
    def compute(xy: Floats, xx: Floats, yy: Floats, x: Floats, y: Floats, weight: Floats) -> Floats:
        spread = np.sqrt(squares_about_mean(xx, x, weight) * squares_about_mean(yy, y, weight))
        return np.asarray(np.clip((xy - x * y / weight) / np.where(spread > 0, spread, np.nan), -1, 1))

    products = [sums.centred(*places) for places in ((0, 1), (0, 0), (1, 1), (0,), (1,))]
    return compute, [*products, sums.weight()]


def _f1(sums: Sums) -> Formula:
    return lambda both, x, y: 2 * both / (x + y), [sums.plain(0, 1), sums.plain(0), sums.plain(1)]


def _alpha(sums: Sums) -> Formula:
    items = range(len(sums.columns))

    def compute(weight: Floats, total_squares: Floats, *moments: Floats) -> Floats:
        plain, squares = moments[: len(items)], moments[len(items) :]
        apart = sum(squares_about_mean(xx, x, weight) for xx, x in zip(squares, plain, strict=True))
        together = squares_about_mean(total_squares, np.sum(plain, axis=0), weight)
        return np.asarray(len(items) / (len(items) - 1) * (1 - apart / together))

    total = sums.of(np.square(sum(map(sums.less_mean, items))), "squared total", *items)
    moments = [*(sums.centred(item) for item in items), *(sums.centred(item, item) for item in items)]
    return compute, [sums.weight(), total, *moments]


def _quantile(rows: Weighted, probability: float | None = None) -> Floats:
    """R's type 7 for copies, and else the least value whose share reaches the probability."""
    probability = rows.at if probability is None else probability
    running = np.cumsum(rows.weights, axis=1)
    values, total = np.broadcast_to(rows.values[0], running.shape), running[:, -1]

    def past(target: Floats) -> Floats:
        places = np.minimum((running <= target[:, None]).sum(axis=1), running.shape[1] - 1)
        return np.where(total > 0, values[np.arange(len(values)), places], np.nan)

    if not rows.counted:
        return past(total * (probability - 1e-12))
    position = (total - 1) * probability
    low, high = past(np.floor(position)), past(np.ceil(position))
    return np.asarray(low + position % 1 * (high - low))


def _mad(rows: Weighted) -> Floats:
    distances = np.abs(rows.values[0] - _quantile(rows)[:, None])
    return _NORMAL_MAD * _quantile(replace(rows, values=[distances]).sorted_by(0))


def _trimmed_mean(rows: Weighted) -> Floats:
    """Whole rows are cut, as in R, unless there are weights. The rows at the edges are then split."""
    running = np.cumsum(rows.weights, axis=1)
    total = running[:, -1:]
    cut = np.floor(total * rows.at) if rows.counted else total * rows.at
    kept = np.diff(np.clip(running, cut, total - cut), prepend=cut)
    return np.asarray(np.vecdot(kept, rows.values[0]) / (total - 2 * cut)[:, 0])


def _gini(rows: Weighted) -> Floats:
    running = np.cumsum(rows.weights, axis=1)
    below_less_above = 2 * running - rows.weights - running[:, -1:]
    return np.asarray(
        np.vecdot(rows.weights * below_less_above, rows.values[0]) / rows.plain(0) / running[:, -1]
    )


def _spearman(rows: Weighted) -> Floats:
    return MEASURES["cor"](replace(rows, values=[ranks(rows, 0), ranks(rows, 1)]))


def _auc(columns: Sequence[Floats], prior: Floats, units: Ints, _at: float) -> OfWeights:
    count = ranked_pairs(columns[1], columns[0], prior, units)
    return lambda drawn: np.divide(*count(drawn).T)


def _each_afresh(quick: OfUnits[OfWeights], rows: Weighted) -> Floats:
    """Columns that differ from one replicate to the next are sorted for each."""
    ones, places = np.ones(rows.weights.shape[1]), np.arange(rows.weights.shape[1])
    columns = (np.broadcast_to(column, rows.weights.shape) for column in rows.values)
    each = zip(rows.weights, *columns, strict=True)
    return np.concatenate([quick(own, ones, places, rows.at)(weights[None]) for weights, *own in each])


def _average_precision(rows: Weighted) -> Floats:
    """The mean, over the cases, of the precision at each one's own score."""
    outcome, score = rows.values
    cases = rows.weights * outcome
    found, called = (
        weights.sum(axis=1, keepdims=True) - _around_ties(score, weights)[0]
        for weights in (cases, rows.weights)
    )
    return np.asarray(np.where(cases > 0, cases * found / called, 0).sum(axis=1) / cases.sum(axis=1))


def _kappa(rows: Weighted) -> Floats:
    first, second = rows.values
    labels, total = np.intersect1d(first, second), rows.weight()
    chance = sum(
        np.vecdot(rows.weights, first == label) * np.vecdot(rows.weights, second == label) for label in labels
    )
    return np.asarray(1 - np.vecdot(rows.weights, first != second) / (total - chance / total))


def _around_ties(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For sorted values: the weight of those below each, and of those at most it."""
    running, places = np.cumsum(weights, axis=1), np.arange(values.shape[-1])
    firsts = np.maximum.accumulate(np.where(np.diff(values, prepend=np.nan) != 0, places, 0), axis=-1)
    lasts = np.where(np.diff(values, append=np.nan) != 0, places, len(places))
    lasts = np.minimum.accumulate(lasts[..., ::-1], axis=-1)[..., ::-1]
    return _ordered(running - weights, firsts), _ordered(running, lasts)


def _ordered(values: Floats, order: Ints) -> Floats:
    if order.ndim == 1 or values.ndim == 1:
        return values.take(order, axis=-1)
    return np.take_along_axis(values, order, axis=1)


def _bessel(rows: Floats) -> Floats:
    return np.where(rows > 1, rows / (rows - 1), np.nan)


def _always(low: float, high: float) -> Callable[[Range], Range]:
    return lambda _: (low, high)


_SPREAD, _SHARE, _CORRELATION = _always(*NOT_NEGATIVE), _always(0.0, 1.0), _always(-1.0, 1.0)
MEASURES = {
    "sum": Measure(
        lambda sums: (lambda total, _: total, [sums.plain(0), sums.weight()]),
        range=lambda of_mean: (of_mean[0], np.inf),
    ),
    "length": Measure(lambda sums: (np.asarray, [sums.weight()]), range=_SPREAD),
    "rows": Measure(lambda sums: (np.asarray, [sums.count()]), range=_always(1.0, np.inf)),
    "mean": Measure(_mean),
    "cov": Measure(_cov, range=_always(*UNBOUNDED)),
    "var": Measure(_var, range=_SPREAD),
    "sd": Measure(lambda sums: _var(sums, 0.5), range=_SPREAD),
    "cor": Measure(_cor, range=_CORRELATION),
    "f1": Measure(_f1, range=_SHARE, of_cases=True),
    "alpha": Measure(_alpha, range=_always(-np.inf, 1.0)),
    "quantile": Measure(of_rows=_quantile, sorts=0, smooth=False),
    "IQR": Measure(
        of_rows=lambda rows: _quantile(rows, 0.75) - _quantile(rows, 0.25),
        sorts=0,
        range=_SPREAD,
        smooth=False,
    ),
    "mad": Measure(of_rows=_mad, sorts=0, range=_SPREAD, smooth=False),
    "trimmed_mean": Measure(of_rows=_trimmed_mean, sorts=0),
    "gini": Measure(
        of_rows=_gini, sorts=0, range=lambda of_mean: (0.0, 1.0) if of_mean[0] == 0 else UNBOUNDED
    ),
    "spearman": Measure(of_rows=_spearman, range=_CORRELATION),
    "auc": Measure(quick=_auc, range=_SHARE, of_cases=True),
    "average_precision": Measure(of_rows=_average_precision, sorts=1, range=_SHARE, of_cases=True),
    "kappa": Measure(of_rows=_kappa, range=_CORRELATION),
    "survival": Measure(quick=survival.survival, range=_SHARE, trials=survival.trials_of_survival),
    "rmst": Measure(quick=survival.restricted_mean, range=_SPREAD, is_restricted=True),
    "median_survival": Measure(
        quick=survival.median,
        range=_SPREAD,
        smooth=False,
        infinite_when="a survival curve never falls to a half",
    ),
    "concordance": Measure(quick=survival.concordance, range=_SHARE, trials=survival.trials_of_concordance),
}
