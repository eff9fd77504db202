"""How the errors' spread changes from row to row: a log-linear model for the size of the residuals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.fit import Fit

_MOST_ROWS = 20_000
_MOST_FEATURES = 8
_ROWS_A_FEATURE = 40


@dataclass(frozen=True)
class Feature:
    """A column of X or the fitted value, reshaped. Past the range of the data it stays level."""

    direction: Floats
    shape: Literal["line", "log", "fold"]
    low: float
    middle: float
    high: float

    def of(self, x: Floats) -> Floats:
        return self.reshape(x @ self.direction)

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
    def of(cls, fit: Fit, evidence: float, residuals: Floats | None = None) -> Self:
        """Add features by their score test, while that passes `evidence` and the cost of the search."""
        rows, size = _sizes(fit, fit.residuals if residuals is None else residuals)
        x = fit.sample.x[rows]
        candidates = dict(enumerate(_candidates(fit, x)))
        chosen: list[Feature] = []
        while True:
            basis = _basis(chosen, x)
            coefficients = _gamma_regression(basis, size)
            misfit, q = size / np.exp(basis @ coefficients) - 1, np.linalg.qr(basis)[0]
            scores = {index: _score(values, q, misfit) for index, (_, values) in candidates.items()}
            full = len(chosen) >= min(_MOST_FEATURES, 1 + len(rows) // _ROWS_A_FEATURE)
            if full or not scores or not max(scores.values()) > evidence + np.log(len(scores)):
                root = np.linalg.inv(q.T @ basis) * misfit.std()
                return cls(tuple(chosen), coefficients, root)
            chosen.append(candidates.pop(max(scores, key=scores.__getitem__))[0])

    def at(self, x: Floats) -> Floats:
        return np.exp(_basis(self.features, x) @ self.coefficients)

    def log_error(self, x: Floats) -> Floats:
        """The standard error of the log of `at`."""
        return np.asarray(np.linalg.norm(_basis(self.features, x) @ self.root_covariance, axis=1))


def by_weight(fit: Fit, residuals: Floats) -> Floats:
    """The power of each row's weight that its weighted residual follows: 0 for precision, ½ for sampling."""
    if fit.sample.weights is None or not np.ptp(fit.sample.weights):
        return np.ones(len(residuals))
    (rows, size), logs = _sizes(fit, residuals), np.log(fit.sample.weights)
    logs -= logs.mean()
    power = _gamma_regression(np.column_stack([np.ones(len(rows)), logs[rows]]), size)[1]
    return np.asarray(np.exp(power * logs))


def _sizes(fit: Fit, residuals: Floats) -> tuple[Ints, Floats]:
    """Rows spread through the table, and the sizes of their standardized residuals."""
    rows = np.flatnonzero(1 - fit.leverage > LOST)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(int)]
    return rows, np.abs(over_leverage(residuals[rows], fit.leverage[rows], 0.5))


def _candidates(fit: Fit, x: Floats) -> Iterator[tuple[Feature, Floats]]:
    columns = [(np.eye(1, x.shape[1], j)[0], x[:, j]) for j in fit.kept]
    for direction, values in [
        *columns,
        *([(fit.coefficients, x @ fit.coefficients)] if fit.rank > 2 else []),
    ]:
        low, middle, high = values.min(), np.median(values), values.max()
        graded = ((low < values) & (values < high)).any()
        shapes: dict[Literal["line", "log", "fold"], bool]
        shapes = {"line": low < high, "log": graded and low > 0, "fold": low < middle < high}
        features = (Feature(direction, shape, low, middle, high) for shape, fits in shapes.items() if fits)
        yield from ((feature, feature.reshape(values)) for feature in features)


def _basis(features: list[Feature] | tuple[Feature, ...], x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), *(feature.of(x) for feature in features)])


def _score(values: Floats, q: Floats, misfit: Floats) -> float:
    rest = values - q @ (values @ q)
    new = rest @ rest > 1e-10 * (values @ values)
    return float((rest @ misfit) ** 2 / (rest @ rest) / misfit.var()) if new else 0.0


def _gamma_regression(basis: Floats, size: Floats) -> Floats:
    """Fisher scoring with a log link, in steps short enough not to overshoot."""
    coefficients, inverse = np.eye(basis.shape[1])[0] * np.log(size.mean() or 1), np.linalg.pinv(basis)
    for _ in range(25):
        step = inverse @ (size / np.exp(basis @ coefficients) - 1)
        stride = np.abs(basis @ step).max()
        coefficients += step / max(1, stride)
        if stride < 1e-3:
            break
    return np.asarray(coefficients)
