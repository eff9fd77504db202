"""A series regressed on its previous value, and that regression rerun on series drawn from it.

The nearer the lag's coefficient is to 1, the more its t statistic leans below the truth. So that statistic is
drawn anew at several true values (Hansen, 1999, "The grid bootstrap and the autoregressive model").
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.formula import Design
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.series import add_slope_sums, fill_lags
from bootfit.stats.models.fit import Fit

GRID = np.array([-3.5, -2, -1, 0, 1, 2, 3, 4.5])
"""These are in standard errors from the estimate."""
_MATERIAL_BIAS = 0.2


@dataclass(frozen=True)
class Autoregressive:
    fit: Fit
    column: int
    linked: Bools
    """It says whether a row's lag is the response of the row before it, as it is not after a gap."""

    @classmethod
    def of(cls, design: Design, fit: Fit) -> Self | None:
        """Give None unless the model's only use of the response's past is one plain lag."""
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
        """Kendall's bias, (1 + 3ρ) / n, may matter beside a plain autoregression's standard error."""
        rows, persistence = len(self.linked), min(self.estimate, 1)
        return bool((1 + 3 * persistence) > _MATERIAL_BIAS * np.sqrt(rows * max(1 - persistence**2, 0)))

    def multiple(self, contrast: Floats) -> float:
        """Give the contrast's multiple of the lag's coefficient, or 0 if it involves any other."""
        return float(contrast[self.column]) if np.count_nonzero(contrast) == 1 else 0.0

    def pivots(self, signs: Floats) -> Floats:
        """Give the true value's t statistic, draws by grid points, with the residuals times `signs`."""
        fit, roots = self.fit, np.array(self.fit.root_weights)
        errors = np.ascontiguousarray((signs * over_leverage(fit.residuals, fit.leverage, 0.5)).T)
        observed, others = fit.sample.x[:, self.column] * roots, self._others
        unexplained, lag_part = (x - others @ (others.T @ x) for x in (errors, observed))
        (lags, fitted), sums = np.empty((2, *errors.shape)), np.zeros((len(GRID), 5, len(signs)))
        for value, its_sums in zip(self.estimate + self.error * GRID, sums, strict=True):
            exogenous = (
                fit.sample.y * roots - value * observed - fit.residuals - (self.estimate - value) * lag_part
            )
            fill_lags(value, exogenous, errors, roots, observed, self.linked, lags)
            add_slope_sums(its_sums, lags, np.matmul(others, others.T @ lags, out=fitted), unexplained)
        squares, products, *fourths = sums.transpose(1, 2, 0)
        gaps = products / squares
        variances = fourths[0] - 2 * gaps * fourths[1] + gaps**2 * fourths[2]
        return np.asarray(np.nan_to_num(products / np.sqrt(np.maximum(variances, 0))))

    @cached
    def _others(self) -> Floats:
        """This is a basis for the other terms."""
        return np.asarray(self.fit.q @ np.linalg.qr(self.loadings[:, None], mode="complete")[0][:, 1:])


def lag_columns(design: Design) -> list[int]:
    """List the design's columns that are made from a lag of the response."""
    lags = set(design.model.response_lags)
    return [column for term in design.terms if lags & set(term.variables) for column in term.columns]
