"""A series regressed on its own previous value, and that regression rerun on series drawn from it.

The nearer the lag's coefficient is to 1, the more its t statistic leans below the truth. So that statistic is
drawn anew at each of several true values (Hansen, 1999, "The grid bootstrap and the autoregressive model").
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.formula import Design
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.series import lagged_responses
from bootfit.stats.models.fit import Fit

GRID = np.array([-3.5, -2, -1, 0, 1, 2, 3, 4.5])
"""In standard errors from the estimate."""
_MATERIAL_BIAS = 0.2


@dataclass(frozen=True)
class Autoregressive:
    fit: Fit
    column: int
    linked: Bools
    """Whether a row's lag is the response of the row before it, as it is not after a gap."""

    @classmethod
    def of(cls, design: Design, fit: Fit) -> Self | None:
        """None unless the model's only use of the response's past is one plain lag."""
        columns = lag_columns(design)
        if len(columns) != 1 or len(design.model.response_lags) != 1 or columns[0] not in fit.kept:
            return None
        linked = np.append(False, fit.sample.x[1:, columns[0]] == fit.sample.y[:-1])
        return cls(fit, columns[0], linked) if 2 * linked.sum() > len(linked) else None

    @property
    def estimate(self) -> float:
        return float(self.fit.coefficients[self.column])

    @property
    def loadings(self) -> Floats:
        return np.asarray(self.fit.transform[self.column])

    @cached
    def error(self) -> float:
        return float(np.linalg.norm(self.fit.q @ self.loadings * self.fit.residuals))

    @property
    def is_biased(self) -> bool:
        """Whether Kendall's bias, (1 + 3ρ) / n, matters beside a plain autoregression's standard error."""
        rows, persistence = len(self.linked), min(self.estimate, 1)
        return bool((1 + 3 * persistence) > _MATERIAL_BIAS * np.sqrt(rows * max(1 - persistence**2, 0)))

    def multiple(self, contrast: Floats) -> float:
        """Of the lag's coefficient, if the contrast moves with that alone. Otherwise 0."""
        return float(contrast[self.column]) if np.count_nonzero(contrast) == 1 else 0.0

    def pivots(self, signs: Floats) -> Floats:
        """Draws by grid points: the t statistic of the true value, with the residuals times `signs`."""
        fit, roots = self.fit, self.fit.root_weights
        errors = signs * over_leverage(fit.residuals, fit.leverage, 0.5)
        unexplained, observed = self._rest_of(errors), np.ascontiguousarray(fit.sample.x[:, self.column])
        columns = []
        for value in self.estimate + self.error * GRID:
            held = (fit.sample.y - value * observed) * roots
            exogenous = held - fit.residuals - (self.estimate - value) * self._rest_of(observed * roots)
            lags = self._rest_of(
                lagged_responses(value, (exogenous + errors) / roots, observed, self.linked) * roots
            )
            pulls = lags / np.square(lags).sum(axis=1, keepdims=True)
            gaps = (pulls * unexplained).sum(axis=1)
            columns.append(gaps / np.linalg.norm(pulls * (unexplained - gaps[:, None] * lags), axis=1))
        return np.asarray(np.nan_to_num(np.column_stack(columns)))

    def _rest_of(self, series: Floats) -> Floats:
        """What the other terms leave unexplained."""
        return np.asarray(series - series @ self._others @ self._others.T)

    @cached
    def _others(self) -> Floats:
        return np.asarray(self.fit.q @ np.linalg.qr(self.loadings[:, None], mode="complete")[0][:, 1:])


def lag_columns(design: Design) -> list[int]:
    """The design's columns that are made from a lag of the response."""
    lags = set(design.model.response_lags)
    return [column for term in design.terms if lags & set(term.variables) for column in term.columns]
