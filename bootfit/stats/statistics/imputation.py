"""The effect of a staggered treatment: each treated row, less what a fit to the untreated rows predicts.

After Borusyak, Jaravel and Spiess (2024) and Gardner (2022). A row that cannot be imputed is left out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.stats.cached import cached
from bootfit.stats.resampling.strata import adding
from bootfit.stats.resampling.variance import Variance
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.reweighted import ReweightedCoefficients
from bootfit.stats.statistics.statistic import Block, Statistic, block_for

_FEW_TREATED, _FEWEST_DONORS = 5.0, 3
_LOST = 1e-10


@dataclass(frozen=True)
class Panel:
    """A model's rows, without the treatment's own columns."""

    columns: Floats
    """Rows by the untreated fit's columns, and then the response."""
    weights: Floats
    units: Ints
    clusters: Ints
    times: Ints
    treated: Bools
    lags: Ints
    """Each treated row's place among the times since the start."""


class Imputation(Statistic):
    """Its numbers are the average effect on the treated, and then that at each time since the start."""

    def __init__(
        self,
        panel: Panel,
        plain: Coefficients,
        refitted: Coefficients | ReweightedCoefficients,
        multipliers: Callable[[Ints, Block], Floats],
        by_cluster: bool,
    ) -> None:
        """`multipliers` are for some of the panel's rows. `by_cluster` says that a cluster's are alike."""
        self.panel, self.fit, self.refitted, self.resampling = panel, plain.fit, refitted, plain.resampling
        self._multipliers, self._by_cluster, self._count = multipliers, by_cluster, panel.lags.max() + 1
        self._untreated = np.flatnonzero(~panel.treated)
        weights = panel.weights * ~panel.treated
        self._means = adding(panel.units, weights / np.bincount(panel.units, weights)[panel.units])
        rows = np.flatnonzero(panel.treated)
        gaps = panel.columns[rows] - (self._means @ panel.columns)[panel.units[rows]]
        gaps[np.abs(gaps) < _LOST * np.abs(panel.columns).max(axis=0)] = 0
        imputed = np.isfinite(gaps[:, -1]) & self.fit.identifies(np.nan_to_num(gaps[:, :-1]))
        self.rows, self.left_out_rows = rows[imputed], int((~imputed).sum())
        self._set_cells(gaps[imputed])
        self.estimates = self._averages(self._effects(self.fit.coefficients[None]), np.ones((1, 1)))[
            0
        ].tolist()
        self._refitter, cells = plain.refitter(), len(self._firsts) + 1 if by_cluster else len(panel.units)
        self.largest_block = min(4 * block_for(cells), self._refitter.block)

    @property
    def cost(self) -> float:
        rows = len(self._firsts) if self._by_cluster else 3 * len(self.panel.units)
        return rows * (4 + self.fit.rank / 10) + 3 * self._refitter.cost

    def replicates(self, block: Block) -> Floats:
        coefficients, lost = self.refitted.fitting(block)
        drawn = self._multipliers(self._firsts, block)
        effects = self._effects(coefficients) if self._by_cluster else self._by_rows(coefficients, block)
        if lost.any():
            some = np.flatnonzero(lost.any(axis=1))
            drawn[some] *= lost[some] @ self._reach.T == 0
        if not self._by_cluster:
            drawn[np.isnan(effects)] = 0
        return self._averages(effects if self._by_cluster else np.nan_to_num(effects), drawn)

    def placebo(self, index: int) -> Variance | None:
        """Each treated cluster's contrast is taken on those that stay untreated for all of its periods."""
        panel = self.panel
        rows = self.rows[panel.lags[self.rows] == index - 1] if index else self.rows
        shares = np.bincount(panel.clusters[rows], panel.weights[rows])
        if not len(rows) or shares.sum() ** 2 / (shares @ shares) > _FEW_TREATED:
            return None
        after = np.zeros(len(panel.units))
        after[rows] = panel.weights[rows] / shares.sum()
        before = np.nan_to_num(self._means.T @ np.bincount(panel.units, after))
        (residuals, known, starts), owners = self._residuals, np.flatnonzero(shares)
        after, before = (self._by_time(weights)[owners] for weights in (after, before))
        means = [weights @ residuals.T / (weights @ known.T) for weights in (after, before)]
        contrasts = (means[0] - means[1]) * after.sum(axis=1, keepdims=True)
        ends = panel.times.max() - (after[:, ::-1] > 0).argmax(axis=1)
        contrasts[starts <= ends[:, None]] = np.nan
        if (donors := np.isfinite(contrasts).sum(axis=1).min()) < _FEWEST_DONORS:
            return None
        errors = np.nanstd(contrasts, axis=1, ddof=1)
        error = float(np.sqrt(errors @ errors + errors.sum() ** 2 / donors))
        return Variance(np.asarray, error, float(donors - 1), float(donors - 1), 0.0) if error > 0 else None

    def _set_cells(self, gaps: Floats) -> None:
        """Rows that every resample weighs and imputes alike are summed."""
        panel, rows = self.panel, self.rows
        cells = renumbered(panel.lags[rows] * np.int64(panel.times.max() + 1) + panel.times[rows])
        within = panel.clusters[rows] if self._by_cluster else rows
        _, firsts, cells = np.unique(
            cells * len(panel.units) + within, return_index=True, return_inverse=True
        )
        self._firsts, self._weights = rows[firsts], np.bincount(cells, panel.weights[rows])
        shares = adding(cells, panel.weights[rows] / self._weights[cells]) if len(rows) else np.empty((0, 0))
        self._gaps, self._reach = np.ascontiguousarray((shares @ gaps).T), shares @ np.abs(gaps[:, :-1])
        self._lags, self._starts = np.unique(panel.lags[self._firsts], return_index=True)

    def _effects(self, coefficients: Floats) -> Floats:
        return np.asarray(np.column_stack([-coefficients, np.ones(len(coefficients))]) @ self._gaps)

    def _by_rows(self, coefficients: Floats, block: Block) -> Floats:
        """Where a unit's rows are weighted unevenly, its own effect moves with their weights."""
        panel, rows = self.panel, self._untreated
        residuals = panel.columns[:, -1:] - panel.columns[:, :-1] @ coefficients.T
        drawn, members = self._multipliers(rows, block).T, self._means[:, rows]
        levels = members @ (drawn * residuals[rows]) / (members @ drawn)
        return np.asarray(residuals[self._firsts] - levels[panel.units[self._firsts]]).T

    def _averages(self, effects: Floats, drawn: Floats) -> Floats:
        sums, weights = np.zeros((2, len(effects), 1 + self._count))
        drawn = drawn * self._weights
        if len(self._starts):
            sums[:, 1 + self._lags] = np.add.reduceat(effects * drawn, self._starts, axis=1)
            weights[:, 1 + self._lags] = np.add.reduceat(drawn, self._starts, axis=1)
        sums[:, 0], weights[:, 0] = sums.sum(axis=1), weights.sum(axis=1)
        return np.asarray(sums / weights)

    def _by_time(self, values: Floats) -> Floats:
        panel, periods = self.panel, self.panel.times.max() + 1
        cells = panel.clusters * np.int64(periods) + panel.times
        return np.asarray(np.bincount(cells, values, (panel.clusters.max() + 1) * periods), float).reshape(
            -1, periods
        )

    @cached
    def _residuals(self) -> tuple[Floats, Floats, Ints]:
        """Clusters by times: the mean untreated residual, and 1 where there is one. Then their starts."""
        panel, residuals = self.panel, np.zeros(len(self.panel.units))
        residuals[self._untreated] = self.fit.sample.y - self.fit.fitted
        weights, treated = (
            self._by_time(panel.weights * ~panel.treated),
            self._by_time(panel.treated.astype(float)) > 0,
        )
        starts = np.where(treated.any(axis=1), treated.argmax(axis=1), treated.shape[1])
        return (
            np.nan_to_num(self._by_time(panel.weights * residuals) / weights),
            (weights > 0).astype(float),
            starts,
        )
