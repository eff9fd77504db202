"""A model's average predictions, from each resample's weights on the rows.

That serves weights that are learnt again, and outcomes that depend on the weights themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.errors import FitError
from bootfit.formula.effects import EffectGrid, cell_label
from bootfit.stats.models.outcomes import Curve, Outcome
from bootfit.stats.models.products import in_tiles
from bootfit.stats.resampling.strata import adding
from bootfit.stats.statistics.averages import Averages, Scenario
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.parameters import in_data, refitted
from bootfit.stats.statistics.reweighted import ReweightedCoefficients
from bootfit.stats.statistics.statistic import Block, Influence, block_for


@dataclass(frozen=True)
class Population:
    """How much each of a model's rows counts in an average."""

    weights: Floats
    multipliers: Callable[[Block], Floats]
    is_augmented: bool = False
    """Whether each arm's weighted mean residual is added, which makes a treatment's effect doubly robust."""


class ReweightedAverages(Averages):
    def __init__(
        self,
        plain: Coefficients,
        model: Coefficients | ReweightedCoefficients,
        grid: EffectGrid,
        population: Population,
    ) -> None:
        super().__init__(plain, grid)
        self.largest_block = block_for(len(self.fit.residuals))
        self.model, self.population, self._weights = model, population, population.weights[self.grid.rows]
        self.has_closed_form, self.is_tied, self.smooth = False, False, model.smooth
        self._arms: dict[range, Floats] = {}
        """For the averages that are augmented: the weights of their arm's rows, by group."""

    def add(self, scenario: Scenario) -> range:
        if scenario.outcome:
            return self._add_outcome(scenario, scenario.outcome)
        added = super().add(scenario)
        if self.population.is_augmented and scenario.level is not None:
            grid, weights = self.grid, self.fit.sample.row_weights[self.grid.rows]
            self._arms[added] = adding(grid.groups, weights * grid.rows_with(scenario.level))
            if not self._arms[added].sum(axis=1).all():
                level = cell_label(scenario.level)
                cause = f"An effect averages over rows in which {grid.request.of} is never {level}."
                raise FitError(
                    cause, hint="For the effect on the treated, set the propensity's target to treated."
                )
            found = self._mean_residuals(
                added, self.fit.fitted[grid.rows][None], np.ones((1, len(grid.rows)))
            )
            self.estimates[added.start :] = (self.estimates[added.start :] + found[0]).tolist()
        return added

    def _add_outcome(self, scenario: Scenario, outcome: Outcome) -> range:
        self._keep(scenario)
        fits, first = in_data(self.fit), len(self.estimates)
        (found,) = self._averages([scenario], fits.coefficients, None, curves={outcome: outcome.curve(fits)})
        self.estimates += [
            float(value) if self.identifies(scenario, group) else np.nan
            for group, (value,) in enumerate(found)
        ]
        return range(first, len(self.estimates))

    def influence(self, index: int) -> Influence:
        return Influence()

    def rests_on_one(self, index: int) -> bool:
        columns = self._scenarios[index // len(self.grid.labels)].change.columns
        return len(columns) == 1 and self.model.rests_on_one(int(columns[0]))

    def replicates(self, block: Block) -> Floats:
        (coefficients, lost), rows = self.model.fitting(block), self.grid.rows
        multipliers = block.once(self.model.multipliers)
        moves = self._moved_levels(coefficients, multipliers) if self._needs_levels else None
        tiles = partial(in_tiles, block.once(self.population.multipliers))
        outcomes = {scenario.outcome for scenario in self._scenarios}
        curves: dict[Outcome | None, Curve] = {
            each: each.curve(refitted(self.model, block)) for each in outcomes if each
        }
        found = self._averages(
            self._scenarios, coefficients, tiles, lost if lost.any() else None, moves, curves
        )
        found = found.reshape(-1, len(coefficients)).T
        if self._arms:
            predictors = np.add(*(part.at(coefficients, slice(None)) for part in (self._unset, self._own)))
            means = self.fit.link.mean(predictors if moves is None else predictors + moves)
            for added in self._arms:
                found[:, added] += self._mean_residuals(added, means, multipliers[:, rows])
        return found

    def _mean_residuals(self, added: range, means: Floats, multipliers: Floats) -> Floats:
        residuals = np.where(multipliers == 0, 0.0, multipliers * (self.fit.sample.y[self.grid.rows] - means))
        return np.asarray(self._arms[added] @ residuals.T / (self._arms[added] @ multipliers.T)).T

    def _units_of(self, rows: Ints) -> Ints:
        return rows
