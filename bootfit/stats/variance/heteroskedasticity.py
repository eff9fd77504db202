"""How the errors' spread changes from row to row: a log-linear model for the size of the residuals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.basis.one_factor import OneFactor
from bootfit.stats.models.fit import Fit

_MOST_ROWS = 20_000
_MOST_FEATURES = 8
_ROWS_A_FEATURE = 40
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Feature:
    """A column of X or the fitted value, reshaped. Past the range of the data it stays level."""

    direction: Floats
    shape: Literal["line", "log", "fold"]
    low: float
    middle: float
    high: float

    def of(self, x: Floats) -> Floats:
        used = np.flatnonzero(self.direction)
        return self.reshape(x[:, used[0]] * self.direction[used[0]] if len(used) == 1 else x @ self.direction)

    def reshape(self, values: Floats) -> Floats:
        values = np.clip(values, self.low, self.high)
        if self.shape == "log":
            return np.log(values / self.middle)
        centred = (values - self.middle) / (self.high - self.low)
        return np.abs(centred) if self.shape == "fold" else centred


@dataclass(frozen=True)
class Spread:
    features: tuple[Feature, ...]
    coefficients: Floats
    root_covariance: Floats

    @classmethod
    def of(cls, fit: Fit, evidence: float) -> Self:
        """Add features by their score test, while that passes `evidence` and the cost of the search."""
        rows, size = _sizes(fit)
        candidates, levels = _Candidates.of(fit, rows), _LevelCandidates.of(fit, rows)
        chosen, basis = list[Feature](), np.ones((1, len(rows)))
        while True:
            coefficients = _gamma_regression(basis.T, size)
            misfit, q = size / np.exp(coefficients @ basis) - 1, np.linalg.qr(basis.T)[0]
            scores = [pool.scores(q, misfit) for pool in (candidates, levels) if pool]
            count = sum(map(len, scores)) - len(chosen)
            full = len(chosen) >= min(_MOST_FEATURES, 1 + len(rows) // _ROWS_A_FEATURE)
            if full or not count or not np.concatenate(scores).max() > evidence + np.log(count):
                return cls(tuple(chosen), coefficients, np.linalg.inv((basis @ q).T) * misfit.std())
            best, dense = int(np.concatenate(scores).argmax()), len(candidates.features)
            chosen.append(
                levels.feature(fit, best - dense) if levels and best >= dense else candidates.features[best]
            )
            basis = np.vstack([basis, chosen[-1].of(fit.sample.x)[rows]])

    def at(self, x: Floats) -> Floats:
        return np.exp(_basis(self.features, x) @ self.coefficients)

    def log_error(self, x: Floats) -> Floats:
        """Give the standard error of the log of `at`."""
        return np.asarray(np.linalg.norm(_basis(self.features, x) @ self.root_covariance, axis=1))


def _sizes(fit: Fit) -> tuple[Ints, Floats]:
    """Give rows spread through the table, and the sizes of their standardized residuals."""
    rows = np.flatnonzero(1 - fit.leverage > LOST)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(int)]
    return rows, np.abs(over_leverage(fit.residuals[rows], fit.leverage[rows], 0.5))


@dataclass(frozen=True)
class _Candidates:
    features: list[Feature]
    values: Floats
    """These are features by rows."""

    @classmethod
    def of(cls, fit: Fit, rows: Ints) -> Self:
        x, dense = fit.sample.x, np.setdiff1d(fit.kept, fit.basis.terms)
        directions = [np.eye(1, x.shape[1], j)[0] for j in dense]
        columns = list(np.ascontiguousarray(x[np.ix_(rows, dense)].T))
        if fit.rank > 2:
            directions.append(fit.coefficients)
            columns.append((x @ fit.coefficients)[rows])
        found = [pair for pairs in map(_reshaped, directions, columns) for pair in pairs]
        values = np.reshape([column for _, column in found], (-1, len(rows)))
        return cls([feature for feature, _ in found], values)

    def scores(self, q: Floats, misfit: Floats) -> Floats:
        return _scores(
            self.values @ np.column_stack([q, misfit]), np.vecdot(self.values, self.values), q, misfit
        )


@dataclass(frozen=True)
class _LevelCandidates:
    """A large factor's columns are candidates as they are."""

    terms: Ints
    codes: Ints
    values: Floats

    @classmethod
    def of(cls, fit: Fit, rows: Ints) -> Self | None:
        if not isinstance(fit.basis, OneFactor):
            return None
        terms, codes = fit.basis.terms, fit.basis.levels.codes[rows]
        return cls(terms, codes, fit.sample.x[rows, terms[codes]])

    def scores(self, q: Floats, misfit: Floats) -> Floats:
        columns = (*q.T, misfit, self.values)
        sums = np.column_stack(
            [np.bincount(self.codes, self.values * column, len(self.terms)) for column in columns]
        )
        return _scores(sums[:, :-1].astype(float), sums[:, -1].astype(float), q, misfit)

    def feature(self, fit: Fit, level: int) -> Feature:
        direction = np.eye(1, len(fit.coefficients), self.terms[level])[0]
        return next(_reshaped(direction, np.where(self.codes == level, self.values, 0.0)))[0]


def _reshaped(direction: Floats, values: Floats) -> Iterator[tuple[Feature, Floats]]:
    low, middle, high = values.min(), np.median(values), values.max()
    tie = _ROUNDING * max(abs(low), abs(high))
    graded = ((low + tie < values) & (values < high - tie)).any()
    shapes: dict[Literal["line", "log", "fold"], bool]
    shapes = {"line": low + tie < high, "log": graded and low > 0, "fold": low + tie < middle < high - tie}
    features = (Feature(direction, shape, low, middle, high) for shape, fits in shapes.items() if fits)
    yield from ((feature, feature.reshape(values)) for feature in features)


def _basis(features: tuple[Feature, ...], x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), *(feature.of(x) for feature in features)])


def _scores(products: Floats, squares: Floats, q: Floats, misfit: Floats) -> Floats:
    """Score candidates by their squares and products with `q` and `misfit`. Those in `q` score 0."""
    along = products[:, :-1]
    rest = squares - np.vecdot(along, along)
    rest[rest <= 1e-10 * squares] = np.inf
    return np.asarray((products[:, -1] - along @ (misfit @ q)) ** 2 / rest / misfit.var())


def _gamma_regression(basis: Floats, size: Floats) -> Floats:
    """Use Fisher scoring with a log link, in steps short enough not to overshoot."""
    coefficients, inverse = np.eye(basis.shape[1])[0] * np.log(size.mean() or 1), np.linalg.pinv(basis)
    for _ in range(25):
        step = inverse @ (size / np.exp(basis @ coefficients) - 1)
        stride = np.abs(basis @ step).max()
        coefficients += step / max(1, stride)
        if stride < 1e-3:
            break
    return np.asarray(coefficients)
