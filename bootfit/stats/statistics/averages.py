"""A model's predictions with some of its inputs set, averaged over each resample's own rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.formula.effects import EffectGrid, Setting
from bootfit.formula.new_rows import Cell, NewRows
from bootfit.stats.cached import cached
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.models.level_effects import level_effects
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.models.outcomes import Curve, Outcome
from bootfit.stats.resampling.scheme import Tiles, Weights
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.mesh import NODES, Mesh
from bootfit.stats.statistics.statistic import Block, Influence, Statistic, block_for

_NUDGE = 1e-3
"""In standard errors."""
_STEP = 1e-5
"""Of a linear predictor."""
_ALIKE, _ROUNDING = 1e-9, 1e-14
_MOST_MESHES = 32
_CACHED_BLOCK = 128
"""With more replicates, a tile of predictions leaves the cache."""


@dataclass(frozen=True)
class Change:
    """Of each row's linear predictor. Only the columns that change are kept."""

    columns: Ints
    matrix: Floats
    """Columns by rows."""
    offset: Floats | None

    @classmethod
    def of(cls, rows: NewRows, among: Ints | None = None) -> Self:
        """From 0, in some or all of the columns."""
        columns = np.flatnonzero(rows.matrix.any(axis=0))
        columns = columns if among is None else np.intersect1d(columns, among)
        return cls(columns, np.ascontiguousarray(rows.matrix[:, columns].T), rows.offset)

    @property
    def is_shared(self) -> bool:
        """Whether one row stands for them all."""
        return bool(self.matrix.shape[1] == 1)

    def less(self, other: Self) -> Self:
        columns = np.union1d(self.columns, other.columns)
        matrix = np.zeros((len(columns), self.matrix.shape[1]))
        matrix[np.isin(columns, self.columns)] = self.matrix
        matrix[np.isin(columns, other.columns)] -= other.matrix
        offset = None if self.offset is None or other.offset is None else self.offset - other.offset
        return type(self)(columns[matrix.any(axis=1)], matrix[matrix.any(axis=1)], offset)

    def on(self, rows: slice | Ints | Bools) -> Floats:
        return self.matrix if self.is_shared else self.matrix[:, rows]

    def at(self, coefficients: Floats, rows: slice) -> Floats:
        left, right = coefficients[:, self.columns], self.on(rows)
        # With one column, `@` passes over BLAS for a loop that takes three times as long.
        change: Floats = np.einsum("kj,ji->ki", left, right) if len(right) == 1 else left @ right
        return change if self.offset is None else change + self.offset[rows]

    def total(self, weights: Floats, size: int) -> Floats:
        """Its rows' weighted sum, among so many columns."""
        total = np.zeros(size)
        total[self.columns] = self.matrix[:, 0] * weights.sum() if self.is_shared else self.matrix @ weights
        return total

    def take(self, rows: Ints) -> Self:
        return replace(self, matrix=self.on(rows), offset=None if self.offset is None else self.offset[rows])

    def if_alike(self, rows: Bools) -> tuple[Floats, float] | None:
        """The one change that those rows all have."""
        matrix = self.on(rows)
        values = np.vstack([matrix, np.zeros(matrix.shape[1]) if self.offset is None else self.offset[rows]])
        if (np.ptp(values, axis=1) > _ALIKE * np.abs(values).max(axis=1)).any():
            return None
        return values[:-1, 0], float(values[-1, 0])


@dataclass(frozen=True, eq=False)
class Scenario:
    """What is averaged: a change of the linear predictor, or the mean or its slope after that change.

    The mean's change starts from each row's own linear predictor, without the columns that are set.
    """

    change: Change
    predicts: bool
    slope: Change | None = None
    level: Cell | None = None
    """The value that the effect's column is set to, if no other is set."""
    outcome: Outcome | None = None
    """What is predicted, if that is not the link's mean."""

    @property
    def changes(self) -> list[Change]:
        return [self.change, self.slope] if self.slope else [self.change]

    @property
    def is_a_shift(self) -> bool:
        """Whether it predicts once every row's linear predictor has moved alike."""
        return self.predicts and self.change.is_shared and self.change.offset is None and not self.slope


class Averages(Statistic):
    """It has a number for each scenario and group."""

    estimates: list[float]
    of_model = True

    def __init__(self, coefficients: Coefficients, grid: EffectGrid) -> None:
        self.coefficients, self.fit, self.resampling = coefficients, coefficients.fit, coefficients.resampling
        self.smooth, self.has_closed_form = coefficients.smooth, coefficients.has_closed_form
        self.is_tied = coefficients.is_tied
        units = self._units_of(grid.rows)
        order = np.argsort(units, kind="stable")
        self.grid, self._units = replace(grid, rows=grid.rows[order], groups=grid.groups[order]), units[order]
        self._weights = self.fit.sample.row_weights[self.grid.rows]
        self.estimates, self._loadings, self._scenarios = [], list[Floats](), list[Scenario]()

    def _units_of(self, rows: Ints) -> Ints:
        return self.coefficients.refitter().scheme.sampling.of_rows[rows]

    def set_to(self, setting: Setting) -> Change:
        grid, offset = self.grid, self.fit.sample.offset
        change = Change.of(grid.encode(setting), grid.set_columns)
        if offset is None or change.offset is None or grid.sets_rows_alike:
            return replace(change, offset=None)
        return replace(change, offset=change.offset - offset[grid.rows])

    @property
    def cost(self) -> float:
        rows = len(self._units if self._weighted is None else self._weighted)
        if self._gains_from_mesh(self._scenarios):
            return 8 * rows + NODES * len(self._scenarios)
        return (
            rows * (2 + len(self._scenarios) * (4 + len(self.grid.labels) / 20)) if self._scenarios else 0.0
        )

    def add(self, scenario: Scenario) -> range:
        """Gives the index of each group's average."""
        fit, groups = self.fit, range(len(self.grid.labels))
        self._keep(scenario)
        if len(self._units) >= TILE:
            self.largest_block = min(self.largest_block, _CACHED_BLOCK)
        if self._needs_levels:
            self.has_closed_form = False
            self.largest_block = min(self.largest_block, block_for(len(fit.residuals)))
        found = self._averages([scenario], fit.coefficients[None], None)[0]
        self._loadings += self._gradients(scenario)
        if fit.link is IDENTITY:
            found[np.abs(found) < _ROUNDING * np.abs(fit.sample.y).max()] = 0.0
        self.estimates += [
            float(found[group, 0]) if self.identifies(scenario, group) else np.nan for group in groups
        ]
        return range(len(self.estimates) - len(groups), len(self.estimates))

    def _keep(self, scenario: Scenario) -> None:
        self._scenarios.append(scenario)
        cells = sum(change.matrix.size for kept in self._scenarios for change in kept.changes)
        cause = f"The effect of {self.grid.request.of} needs at least {cells:,} cells."
        self.grid.design.encoder.limits.enforce("max_design_cells", cells, cause)

    def _gradients(self, scenario: Scenario) -> list[Floats]:
        """Each group's, in the coordinates of Q. A slope's is by central differences."""
        fit, size = self.fit, len(self.fit.coefficients)
        if scenario.slope:
            step = _NUDGE * (np.sqrt(np.mean(fit.residuals**2)) or 1.0)
            nudged = fit.coefficients + step * np.vstack([fit.transform.T, -fit.transform.T])
            above, below = np.hsplit(self._averages([scenario], nudged, None)[0], 2)
            return list((above - below) / (2 * step))
        changes, slopes = [scenario.change], np.ones(1)
        if scenario.predicts:
            changes.append(self._unset)
            slopes = fit.link.slope(
                np.add(*(change.at(fit.coefficients[None], slice(None)) for change in changes))[0]
            )
        groups = (self._weights * (self.grid.groups == group) for group in range(len(self.grid.labels)))
        return [
            sum(change.total(weights * slopes, size) for change in changes) @ fit.transform / weights.sum()
            for weights in groups
        ]

    def influence(self, index: int) -> Influence:
        if self._needs_levels or (self.smooth and not self.has_closed_form):
            return Influence()
        scenario, group = divmod(index, len(self.grid.labels))
        vectors = {self.coefficients.geometry: self._loadings[index]}
        return Influence(vectors, self._recent_by_rows(self._scenarios[scenario], group))

    def identifies(self, scenario: Scenario, group: int) -> bool:
        """Whether it stays clear of the aliased coefficients."""
        weights, size = self._weights * (self.grid.groups == group), len(self.fit.coefficients)
        contrasts = np.array([change.total(weights, size) for change in scenario.changes])
        if scenario.predicts and self.fit.aliases.size:
            contrasts[0] -= self._own.total(weights, size)
        return bool(self.fit.identifies(contrasts).all())

    @cached
    def _own(self) -> Change:
        """The rows' own values of the columns that are set."""
        return Change.of(NewRows(self.fit.sample.x[self.grid.rows], None, ()), self.grid.set_columns)

    @cached
    def _unset(self) -> Change:
        """The rest of their linear predictor, with any absorbed effects as its offset."""
        fit, rows = self.fit, self.grid.rows
        x, offset = (
            fit.sample.x[rows],
            np.zeros(len(rows)) if fit.sample.offset is None else fit.sample.offset[rows],
        )
        if fit.sample.absorbed:
            offset = fit.linear_predictor[rows] - x @ fit.coefficients
        return Change.of(NewRows(x, offset, ()), np.setdiff1d(np.arange(x.shape[1]), self.grid.set_columns))

    @property
    def _needs_levels(self) -> bool:
        return bool(self.fit.sample.absorbed) and any(
            scenario.predicts and not scenario.outcome for scenario in self._scenarios
        )

    def _moved_levels(self, coefficients: Floats, drawn: Floats) -> Floats:
        """How far each resample moves the absorbed effects of the rows that are averaged."""
        fit, sample = self.fit, self.fit.sample
        predictor = fit.linear_predictor + (coefficients - fit.coefficients) @ sample.x.T
        weights = drawn * sample.row_weights
        moves = level_effects(fit, sample.absorbed, predictor, sample.y, weights, sample.absorbed)
        return moves[:, self.grid.rows]

    def _values(
        self,
        scenario: Scenario,
        coefficients: Floats,
        rows: slice,
        observed: Floats | float,
        curve: Curve | None = None,
    ) -> Floats:
        change = scenario.change.at(coefficients, rows)
        if not scenario.predicts:
            return np.broadcast_to(change, (len(change), len(self._weights[rows])))
        change = change + observed
        if curve and scenario.slope:
            above, below = (curve(change + step, self.grid.rows[rows]) for step in (_STEP, -_STEP))
            return (above - below) / (2 * _STEP) * scenario.slope.at(coefficients, rows)
        if curve:
            return curve(change, self.grid.rows[rows])
        return (
            self.fit.link.slope(change) * scenario.slope.at(coefficients, rows)
            if scenario.slope
            else self.fit.link.mean(change)
        )

    def replicates(self, block: Block) -> Floats:
        scheme = self.coefficients.refitter(block.resampling).scheme
        coefficients, lost = self.coefficients.fitting(block)
        tiles = scheme.passes(block.streams, several=False) if isinstance(scheme, Weights) else None
        moves = None
        if self._needs_levels:
            assert isinstance(scheme, Weights)
            moves = self._moved_levels(coefficients, scheme.row_weights(block.streams))
        drawn = self._on_weighted_rows
        moves = moves if moves is None or self._weighted is None else moves[:, self._weighted]
        averages = drawn._averages(drawn._scenarios, coefficients, tiles, lost if lost.any() else None, moves)
        return averages.reshape(-1, len(block.streams)).T

    @cached
    def _weighted(self) -> Ints | None:
        """The places of the rows that stand for their copies, if not all rows are drawn."""
        scheme = self.coefficients.refitter().scheme
        rows = scheme.weighted_rows if isinstance(scheme, Weights) else None
        return None if rows is None else np.flatnonzero(rows[self.grid.rows])

    @cached
    def _on_weighted_rows(self) -> "Averages":
        if (places := self._weighted) is None:
            return self
        fewer, grid = copy(self), self.grid
        fewer.grid = replace(grid, rows=grid.rows[places], groups=grid.groups[places])
        fewer._units, fewer._weights, fewer._unset = (
            self._units[places],
            self._weights[places],
            self._unset.take(places),
        )
        fewer._scenarios = [
            replace(
                scenario,
                change=scenario.change.take(places),
                slope=scenario.slope and scenario.slope.take(places),
            )
            for scenario in self._scenarios
        ]
        return fewer

    def _averages(
        self,
        scenarios: Sequence[Scenario],
        coefficients: Floats,
        tiles: Tiles | None,
        lost: Floats | None = None,
        moves: Floats | None = None,
        curves: Mapping[Outcome | None, Curve] | None = None,
    ) -> Floats:
        """Scenarios by groups by replicates. NaN for a missing group, or a change of a `lost` column."""
        if self._gains_from_mesh(scenarios):
            found = self._by_mesh(scenarios, coefficients, tiles, lost, moves, curves or {})
            if found is not None:
                return found
        groups = np.arange(len(self.grid.labels))
        sums = np.zeros((len(scenarios), len(groups), len(coefficients)))
        weights, needs_lost = np.zeros(sums.shape[1:]), np.zeros(sums.shape)
        predicts = any(scenario.predicts for scenario in scenarios)
        for rows, drawn in self._pieces(tiles, len(coefficients)):
            members = (self.grid.groups[rows] == groups[:, None]) * self._weights[rows]
            observed = self._unset.at(coefficients, rows) if predicts else 0.0
            if moves is not None:
                observed += moves[:, rows]
            weights += members @ drawn.T
            for place, scenario in enumerate(scenarios):
                values = self._values(
                    scenario, coefficients, rows, observed, (curves or {}).get(scenario.outcome)
                )
                if not np.isfinite(piece := members @ (values * drawn).T).all():
                    piece = members @ np.where(drawn > 0, values * drawn, 0.0).T
                sums[place] += piece
                if lost is not None:
                    moved = sum(
                        lost[:, change.columns] @ np.abs(change.on(rows)) for change in scenario.changes
                    )
                    needs_lost[place] += members @ (moved * drawn).T
        return np.where(needs_lost > 0, np.nan, sums / weights)

    def _gains_from_mesh(self, scenarios: Sequence[Scenario]) -> bool:
        """An outcome is slow to find for every row. With strata, it depends on more than the predictor."""
        has_outcomes = any(scenario.outcome for scenario in scenarios)
        gains = not self.fit.sample.absorbed if has_outcomes else len(scenarios) > 2
        gains &= len(self.grid.labels) <= min(len(self._units) // NODES, _MOST_MESHES)
        return gains and all(scenario.is_a_shift for scenario in scenarios)

    def _by_mesh(
        self,
        scenarios: Sequence[Scenario],
        coefficients: Floats,
        tiles: Tiles | None,
        lost: Floats | None,
        moves: Floats | None,
        curves: Mapping[Outcome | None, Curve],
    ) -> Floats | None:
        """The same, at a cost of rows plus scenarios. None if a row lies too far out."""
        mesh, changes = Mesh(len(coefficients), len(self.grid.labels)), [one.change for one in scenarios]
        for rows, drawn in self._pieces(tiles, len(coefficients)):
            observed = self._unset.at(coefficients, rows) + (0.0 if moves is None else moves[:, rows])
            if not mesh.add(observed, drawn * self._weights[rows], self.grid.groups[rows]):
                return None

        def predicted(scenario: Scenario, nodes: Floats) -> Floats:
            nodes, curve = nodes + scenario.change.at(coefficients, slice(None)), curves.get(scenario.outcome)
            return curve(nodes, np.zeros(nodes.shape[1], np.int64)) if curve else self.fit.link.mean(nodes)

        found = mesh.averages(partial(predicted, scenario) for scenario in scenarios)
        if lost is None:
            return found
        needs_lost = np.array([(lost[:, change.columns] @ np.abs(change.matrix)).T for change in changes])
        return np.where(needs_lost > 0, np.nan, found)

    def _pieces(self, tiles: Tiles | None, replicates: int) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, with their weights in each replicate. With no tiles, the rows are fixed."""
        if tiles is None:
            for start in range(0, len(self._units), TILE):
                yield (
                    slice(start, start + TILE),
                    np.ones((replicates, len(self._units[start : start + TILE]))),
                )
            return
        for number, tile in enumerate(tiles()):
            first, last = np.searchsorted(self._units, [number * TILE, (number + 1) * TILE])
            for start in range(first, last, TILE):
                rows = slice(start, min(start + TILE, last))
                yield rows, tile.take(self._units[rows] - number * TILE, axis=1)

    @cached
    def _recent_by_rows(self) -> Callable[[Scenario, int], Floats | float]:
        """A contrast asks for its two averages many times over, and all of them would not fit in memory."""
        return lru_cache(4)(self._by_rows)

    def _by_rows(self, scenario: Scenario, group: int) -> Floats | float:
        """The average's change as each unit leaves it, with the coefficients held."""
        if not isinstance(self.resampling.scheme, Weights):
            return 0.0
        coefficients, everything = self.fit.coefficients[None], slice(None)
        observed = self._unset.at(coefficients, everything)
        values = self._values(scenario, coefficients, everything, observed)[0]
        weights = self._weights * (self.grid.groups == group)
        gaps = weights * (np.average(values, weights=weights) - values)
        others = weights.sum() - self._by_unit(weights)
        return self._by_unit(gaps) / np.where(others > _ALIKE * weights.sum(), others, np.inf)

    def _by_unit(self, values: Floats) -> Floats:
        on_rows = np.zeros(len(self.fit.residuals))
        on_rows[self.grid.rows] = values
        return self.resampling.sampling.by_unit(self.coefficients.geometry.on_all_rows(on_rows))
