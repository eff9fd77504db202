"""The fit of an objective, and its refits under new weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.results import FitStatistics
from bootfit.errors import FitError, SeparationError
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Extra, Fit, Targets
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.least_squares.reweighted import Reweighted
from bootfit.stats.models.links import Link
from bootfit.stats.models.refitter import Refits, Refitter, WeightedRefitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.scored.ascent import ascend, derivatives, inverse_information
from bootfit.stats.models.scored.objective import Objective
from bootfit.stats.resampling.scheme import Scheme, Weights

Kind = Callable[[Sample, Floats, Floats, float], Objective]
_DIVERGING = 1e4
"""A variance that has grown this many times, as the scores vanished, is that of an infinite estimate."""
_START_FLOOR = 1e-3
_MANY_ROWS = 30
_BLOCK_CELLS, _USUAL_STEPS = 2**17, 6


@dataclass(frozen=True)
class ScoredFit(Fit):
    """Q is that of least squares, and shows what the design identifies. No sandwich on it is valid."""

    kind: Kind
    own_link: Link
    objective: Objective
    maximum: Floats
    """These are the objective's parameters at the estimate."""

    @classmethod
    def of(
        cls, kind: Kind, link: Link, sample: Sample, has_baseline: bool, names: Sequence[str] = ()
    ) -> Self:
        """A baseline, in each absorbed level or in all, is like an intercept that is not reported."""
        levels = sample.absorbed or (np.zeros(len(sample.y), np.int64),) * has_baseline
        working, length = solve(replace(sample, absorbed=levels)), np.linalg.norm(sample.root_weights)
        if not len(working.kept):
            raise FitError(
                "No term varies among the rows that the model compares.", hint="Add one that does."
            )
        turn = working.transform * length
        centre = np.average(sample.x, axis=0, weights=sample.weights) @ turn * has_baseline
        objective = kind(
            sample,
            working.columns[:-1] * (length / sample.root_weights),
            centre,
            -2 * np.linalg.slogdet(turn[working.kept])[1],
        )
        weights = objective.prepared(sample.row_weights[None, objective.rows])
        start = inverse_information(objective, weights, objective.start, _START_FLOOR)
        found = ascend(objective, weights, objective.start, start)
        if objective.can_diverge and _grown(np.eye(len(start)), found.inverses, start).any():
            loadings = np.pad(turn, ((0, 0), (0, len(start) - turn.shape[1])))
            infinite = [
                name
                for name, grown in zip(names, _grown(loadings, found.inverses, start)[0], strict=False)
                if grown
            ]
            cause = f"{', '.join(infinite):.200} has no finite estimate: the likelihood rises without end."
            raise SeparationError(cause, hint="Merge rare levels, or drop a term that decides the outcome.")
        if not found.converged[0]:
            raise FitError(
                "The fit did not converge.", hint="Rescale long-tailed terms, or simplify the model."
            )
        at = found.parameters[0]
        for _ in range(2):  # Newton's steps, which give the last digits
            step = inverse_information(objective, weights, at, 1e-6) @ objective.scores(at[None], weights)[0]
            at = at + step if objective.reach(at[None], step[None])[0] < 1e-2 else at
        coefficients = turn @ objective.estimates(at[None], weights)[0, : turn.shape[1]]
        working.columns[-1] = sample.root_weights * objective.residuals(at, weights)
        return cls(sample, *working._replace(coefficients=coefficients), kind, link, objective, at)

    @property
    def link(self) -> Link:
        return self.own_link

    @property
    def linear_predictor(self) -> Floats:
        return self.sample.x @ self.coefficients + (0.0 if self.sample.offset is None else self.sample.offset)

    @property
    def classical_df(self) -> float:
        return np.inf

    def classical_error(self, loadings: Floats) -> float:
        return float(self.length * np.sqrt(loadings @ self._covariance[: self.rank, : self.rank] @ loadings))

    @property
    def extras(self) -> Floats:
        return self.estimates[self.rank :]

    def extra(self, index: int) -> Extra:
        error = float(np.sqrt(self._covariance.diagonal()[self.rank + index]))
        return self.objective.extra(index, self.maximum, self.weights, error)

    @cached
    def reference(self) -> Floats:
        """As in R's coxph, it has the mean of each column but for those of 0 and ±1."""
        x = self.sample.x
        means = np.average(x, axis=0, weights=self.sample.weights) * ~np.isin(x, (-1, 0, 1)).all(axis=0)
        return np.asarray(means * bool(self.levels and self.link.mean is np.exp))

    def deviances(self, predictors: Floats, y: Floats) -> Floats:
        """A row has no likelihood of its own."""
        return np.full(np.shape(predictors), np.nan)

    def statistics(self, intercept: bool) -> FitStatistics:
        return self.objective.statistics(self.maximum, self.weights)

    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        """It has no classical test."""
        return np.nan, np.nan

    def refit(self, sample: Sample) -> Self:
        return self.of(self.kind, self.own_link, sample, bool(self.levels))

    def refitter(self, scheme: Scheme) -> Refitter:
        assert isinstance(scheme, Weights)
        return ScoredRefitter(self, scheme)

    @cached
    def length(self) -> float:
        """A slope on the objective's columns, times this, is a coordinate of Q."""
        return float(np.linalg.norm(self.sample.root_weights))

    @cached
    def weights(self) -> Floats:
        return self.objective.prepared(self.sample.row_weights[None, self.objective.rows])

    @cached
    def estimates(self) -> Floats:
        return np.asarray(self.objective.estimates(self.maximum[None], self.weights)[0])

    @cached
    def jacobian(self) -> Floats:
        """This is the derivative of the estimates in the parameters."""
        return derivatives(self.objective.estimates, self.objective, self.weights, self.maximum)

    @cached
    def restart(self) -> tuple[Floats, Floats]:
        at = self.objective.restart(self.maximum)
        return at, inverse_information(self.objective, self.weights, at, _START_FLOOR)

    @cached
    def _covariance(self) -> Floats:
        inverse = inverse_information(self.objective, self.weights, self.maximum)
        return self.objective.covariance(
            self.maximum, self.weights, self.jacobian @ inverse @ self.jacobian.T
        )


@dataclass(frozen=True)
class ScoredRefitter(WeightedRefitter):
    fit: ScoredFit

    @property
    def block(self) -> int:
        cells = self.fit.weights.size + len(self.fit.maximum) ** 2
        return min(256, 1 << max(_BLOCK_CELLS // cells, 16 if cells < 2**18 else 4).bit_length() - 1)

    @property
    def cost(self) -> float:
        return self._least_squares.cost + _USUAL_STEPS * (self.fit.objective.cost + 500)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        fit, objective = self.fit, self.fit.objective
        drawn = np.hstack(list(self.scheme.tiles(streams.copy())))
        weights = drawn.take(self._units, axis=1)
        if not self.scheme.is_whole:
            weights *= self.scheme.scales(drawn @ self._shares)[:, None]
        if fit.sample.weights is not None:
            weights *= fit.sample.weights[objective.rows]
        weights = objective.prepared(weights)
        found = ascend(objective, weights, *fit.restart)
        estimates = objective.estimates(np.nan_to_num(found.parameters), weights)
        estimates[~found.converged] = np.nan
        shifts = (estimates[:, : fit.rank] - fit.estimates[: fit.rank]) * fit.length
        values, extras = targets.at(shifts), estimates[:, fit.rank :].copy()
        if objective.can_diverge:
            slopes, others = np.vsplit(fit.jacobian, [fit.rank])
            for moved, start, loadings in (
                (values, targets.estimates, targets.loadings @ slopes),
                (extras, fit.extras, others),
            ):
                grown = _grown(loadings, found.inverses, fit.restart[1]) & np.isfinite(moved)
                moved[grown] = np.copysign(np.inf, moved - start)[grown]
        if not self._keeps_every_direction:
            values[np.isnan(self._least_squares.refit(streams, targets).values)] = np.nan
        is_empty = ~weights.any(axis=1)
        values[is_empty] = extras[is_empty] = np.nan
        return Refits(
            values,
            shifts,
            extras=extras,
            finite_extras=estimates[:, fit.rank :],
            unconverged=~(found.converged | is_empty),
        )

    @cached
    def _keeps_every_direction(self) -> bool:
        """A resample all but surely does, if it draws rows one by one and many lie behind each direction."""
        return self.scheme.is_by_row and bool(self.fit.leverage.max() < 1 / _MANY_ROWS)

    @cached
    def _least_squares(self) -> Reweighted:
        return Reweighted(self.fit, self.scheme)

    @cached
    def _units(self) -> Ints:
        return self.fit.sampling.of_rows[self.fit.objective.rows]

    @cached
    def _shares(self) -> Floats:
        return np.bincount(self.fit.sampling.of_rows) / len(self.fit.sample.y)


def _grown(loadings: Floats, inverses: Floats, first: Floats) -> Bools:
    """Say, replicates by loadings, where a variance has grown without end."""
    return np.asarray(
        np.vecdot(loadings @ inverses, loadings) > _DIVERGING * np.vecdot(loadings @ first, loadings)
    )
