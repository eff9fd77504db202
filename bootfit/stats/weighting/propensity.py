"""Weights that make the treated rows and the others alike (Li, Morgan and Zaslavsky, 2018)."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.results import Arm, Balance, BalanceRow, Note
from bootfit.contract.spec import PropensityTarget
from bootfit.errors import BootfitError, FitError, SeparationError
from bootfit.formula import build
from bootfit.formula.effects import cell_of, group_suffix
from bootfit.formula.reweighting import Reweighting, in_propensity
from bootfit.formula.rows import why_level_is_lost
from bootfit.formula.table_scope import column_value
from bootfit.settings import Limits
from bootfit.stats.kernels.elementary import exponentiate
from bootfit.stats.models.by_weights import ByWeights
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.fitting import fit_design
from bootfit.stats.weighting.learnt import LearntWeights
from bootfit.tables import Table

_FACTORS: dict[PropensityTarget, Callable[[Floats, Bools], Floats]] = {
    "all": lambda odds, _: np.add(odds, 1, out=odds),
    "treated": lambda odds, treated: np.where(treated, 1.0, odds),
    "overlap": lambda odds, _: odds / (1 + odds),
}
"""From each row's odds against the arm that it is in."""
_POPULATIONS: dict[PropensityTarget, Callable[[Floats, Bools], Floats]] = {
    "all": lambda factors, _: np.ones(factors.shape),
    "treated": lambda factors, treated: np.broadcast_to(1.0 * treated, factors.shape),
    "overlap": lambda factors, _: factors * (1 - factors),
}
_LARGEST_LOG_ODDS = 30.0
_BINS = 20
_POOR_OVERLAP = 1.8
"""How many times the variance of an arm's mean may grow, by the weights that the model expects it to have."""


class PropensityWeights(LearntWeights):
    def __init__(
        self, step: Reweighting, target: PropensityTarget, table: Table, limits: Limits, incomplete: Bools
    ) -> None:
        """The table's `incomplete` rows are left out, as something that the job estimates cannot use them."""
        try:
            design = build(step.spec, table, limits)
        except BootfitError as error:
            raise in_propensity(error) from None
        values = {name: column_value(name, table).take(design.rows) for name in step.columns}
        kept = np.flatnonzero(
            ~np.any([incomplete[design.rows], *(v.gaps() for v in values.values())], axis=0)
        )
        if not len(kept):
            raise FitError("No row has all the values that the propensity model and the outcomes need.")
        if why := why_level_is_lost(design.response_name, design.notes):
            raise FitError("The propensity needs both arms.", hint=why)
        if np.ptp(design.response) and not np.ptp(design.response[kept]):
            arm = "control" if design.response[kept[0]] else "treated"
            why = f"Missing values in the outcomes or their terms removed every {arm} row."
            raise FitError("The propensity needs both arms.", hint=why)
        self.design = self.frame = design.take(kept)
        self.target, self.treated, self._spec = target, self.design.response == 1, step.spec
        keys = np.column_stack([np.zeros(len(kept)), *(value.data[kept] for value in values.values())])
        levels, groups = np.unique(keys, axis=0, return_inverse=True) if values else (keys[:1], keys[:, 0])
        limits.enforce("max_questions", len(levels), f"The propensity has {len(levels):,} groups.")
        self._models: list[tuple[Ints, ByWeights, Floats]] = []
        self._log_odds = np.empty(len(kept))
        for number, level in enumerate(levels):
            cells = {name: cell_of(at, values[name]) for name, at in zip(values, level[1:], strict=True)}
            rows = np.flatnonzero(groups == number)
            fit = self._fit(rows, group_suffix(cells).replace(",", " for", 1))
            self._log_odds[rows] = fit.linear_predictor
            against = np.ascontiguousarray(fit.sample.x.T * np.where(self.treated[rows], -1, 1))
            self._models.append((rows, ByWeights(fit), against))
        self._against = np.where(self.treated, -self._log_odds, self._log_odds)
        self.factors = self._factors(np.zeros((1, len(kept))))[0]
        self.cost = sum(model.refitter.cost for _, model, _ in self._models) + 10 * len(kept)

    def under(self, multipliers: Floats) -> Floats:
        if len(self._models) == 1:
            return self._factors(self._moves(multipliers, *self._models[0][1:]))
        moves = np.empty(multipliers.shape)
        for rows, model, columns in self._models:
            own = multipliers.take(rows, axis=1)
            # A group that is not drawn needs no weights.
            moves[:, rows] = np.where(
                own.sum(axis=1, keepdims=True) == 0, 0, self._moves(own, model, columns)
            )
        return self._factors(moves)

    @staticmethod
    def _moves(multipliers: Floats, model: ByWeights, columns: Floats) -> Floats:
        fit = model.refitter.fit
        return np.asarray((model.refit(multipliers).fitting(fit)[0] - fit.coefficients) @ columns)

    def population(self, factors: Floats, rows: Ints) -> Floats:
        """How much each row counts, beside its sampling weight, among those whom the arms stand for."""
        return _POPULATIONS[self.target](factors, self.treated[rows])

    def balance(self) -> Balance:
        design, arms = self.design, (self.treated, ~self.treated)
        x, weights = design.matrix()[:, int(design.intercept) :], self.earlier * self.factors

        def gaps(weights: Floats) -> Floats:
            return np.asarray(np.subtract(*(weights[arm] @ x[arm] / weights[arm].sum() for arm in arms)))

        spread = np.sqrt(np.mean([_variances(x[arm], self.earlier[arm]) for arm in arms], axis=0))
        names = design.names[int(design.intercept) :]
        rows = zip(names, gaps(self.earlier) / spread, gaps(weights) / spread, strict=True)
        treated, control = (self._arm(arm, weights[arm]) for arm in arms)
        return Balance(
            treatment=design.response_name
            + (f" = {design.event}" if design.event not in (None, "TRUE") else ""),
            target=self.target,
            terms=[BalanceRow(term=term, before=before, after=after) for term, before, after in rows],
            treated=treated,
            control=control,
        )

    def notes(self) -> Iterator[Note]:
        """The trouble is the weights that a sample lacks, so this goes by those that it could have."""
        if self.design.event not in (None, "TRUE"):
            message = (
                f"The rows where {self.design.response_name} is {self.design.event} count as the treated."
            )
            yield Note(
                code="event", message=f"{message} To choose, write I({self.design.response_name} == ...)."
            )
        chances = expit(np.clip(self._log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        tilt = {"all": np.ones(len(chances)), "treated": chances}.get(self.target)
        if tilt is None:
            return
        shares = self.earlier / self.earlier.sum()
        growth = max(
            shares @ (tilt**2 / arm) * (shares @ arm) / (shares @ tilt) ** 2 for arm in (chances, 1 - chances)
        )
        if growth > _POOR_OVERLAP:
            message = (
                f"The arms overlap poorly: a row's chance of treatment is as low as {chances.min():.2g}, "
                f"and of no treatment as low as {1 - chances.max():.2g}. "
                "A sample often lacks the few rows that would weigh most, so no interval can be relied on. "
                "Set the propensity's target to overlap, for those who could have been in either arm."
            )
            yield Note(code="poor_overlap", message=message)

    def _fit(self, rows: Ints, where: str) -> Fit:
        """The weights do not depend on how the rows were sampled."""
        design = replace(self.design.take(rows), cluster=None, ways=(), strata=None, stratum_sizes=None)
        try:
            return fit_design(self._spec.model_copy(update={"scheme": None, "block_length": None}), design)
        except SeparationError as error:
            cause = f"In the propensity model{where}, some rows have no like in the other arm."
            raise SeparationError(cause, hint=str(error)) from None
        except BootfitError as error:
            raise in_propensity(error, where) from None

    def _factors(self, moves: Floats) -> Floats:
        """It overwrites the `moves` of the log odds against each row's arm."""
        exponentiate(moves, self._against, _LARGEST_LOG_ODDS)
        return _FACTORS[self.target](moves, self.treated)

    def _arm(self, rows: Bools, weights: Floats) -> Arm:
        counts = np.histogram(expit(self._log_odds[rows]), _BINS, (0, 1), weights=self.earlier[rows])[0]
        size = weights.sum() ** 2 / (weights @ weights)
        return Arm(rows=int(rows.sum()), effective_size=size, scores=(counts / counts.sum()).tolist())


def _variances(x: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum()
    return np.asarray(shares @ np.square(x - shares @ x) * len(x) / max(len(x) - 1, 1))
