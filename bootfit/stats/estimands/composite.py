"""A function of statistics, average predictions, or several models' coefficients.

Its jackknife is taken on a scale that has no ends: the log for a positive quantity, and the logit for a
bounded one, which for a correlation is Fisher's z.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.formula import Expression
from bootfit.formula.expression import unbracketed
from bootfit.formula.ranges import Range, range_of
from bootfit.formula.tree import Name
from bootfit.results import Classical, Robust
from bootfit.stats.cached import cached
from bootfit.stats.estimands.estimand import Flaw, Path, Quantity, classical_row
from bootfit.stats.estimands.primitives import Parameter, Primitive
from bootfit.stats.estimands.quantities import Asked
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.variance.effective_df import Adjustment
from bootfit.stats.variance.long_run import cosines
from bootfit.stats.variance.parts import ModelPart, Part, combine_parts

_STEP = 1e-4
"""In standard errors."""
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Noise:
    """What the jackknife shows of a quantity."""

    vectors: dict[ModelPart, Floats]
    """Its tangent's, for each model."""
    rests_on_one: bool
    adjustment: Adjustment
    skewness: float
    variance: float


@dataclass(frozen=True, eq=False)
class Composite(Quantity):
    label: str
    expression: Expression
    primitives: Sequence[Primitive]
    """For each of the expression's names."""
    resampling: SharedResampling
    bounds: Range
    against: float | None

    @classmethod
    def of(cls, asked: Asked, known: Mapping[str, Primitive], resampling: SharedResampling) -> Self:
        expression = asked.expression
        primitives = [known[name] for name in expression.names]
        bounds = range_of(expression.tree, {name: known[name].range for name in expression.names})
        return cls(
            asked.name, expression, primitives, resampling, bounds, _against(expression, primitives, bounds)
        )

    @property
    def name(self) -> str:
        return self.label

    @cached
    def estimate(self) -> float:
        value = self._evaluate([np.array([each.estimate]) for each in self._parameters])[0]
        return float(value) if np.isfinite(value) else np.nan

    @property
    def range(self) -> Range:
        return self.bounds

    @property
    def smooth(self) -> bool:
        return self.has_influence and not any(each.quantile for each in self.primitives)

    @property
    def has_influence(self) -> bool:
        return all(each.has_influence for each in self.primitives)

    @property
    def is_tied(self) -> bool:
        return any(part.fit.is_tied for part in self._noise.vectors)

    @property
    def alone(self) -> Primitive | None:
        """The primitive that it is, if it is no function of one."""
        return self.primitives[0] if isinstance(unbracketed(self.expression.tree), Name) else None

    @property
    def bends(self) -> bool:
        """Whether it is a curve of coefficients, as an indirect effect is, or is made from an R²."""
        if any(each.squared_terms or each.bends for each in self.primitives):
            return True
        has_coefficients = any(each.of_model and not each.averaged for each in self.primitives)
        return has_coefficients and not self.expression.linear()

    @property
    def adjustment(self) -> Adjustment:
        return self._noise.adjustment

    @property
    def variance(self) -> float:
        return self._noise.variance

    @property
    def skewness(self) -> float:
        return self._noise.skewness

    @property
    def may_have_a_tail(self) -> bool:
        return not np.isfinite(self.bounds).all()

    @property
    def flaw(self) -> Flaw | None:
        if np.isnan(self.estimate):
            return "undefined"
        if self._noise.rests_on_one:
            return "rests_on_one"
        if self.smooth and not np.sqrt(self.variance) > _ROUNDING * abs(self.estimate):
            return "no_variation"
        return None

    @property
    def robust(self) -> Robust:
        return Robust(type="jackknife", std_error=np.sqrt(self.variance) / self.adjustment.scale or None)

    def classical(self, level: float) -> Classical:
        """For a function of one model alone, with its rows held fixed."""
        if len(self._noise.vectors) == 1 and all(each.of_model for each in self.primitives):
            ((part, loadings),) = self._noise.vectors.items()
            return classical_row(part.fit, self.estimate, loadings, level)
        return Classical(std_error=None, statistic=None, p_value=None, lower=None, upper=None)

    def replicates(self, resamples: Resamples) -> Floats:
        values = self._evaluate([each.replicates(resamples) for each in self._parameters])
        # A division by an empty group's sum is no divergence.
        return (
            values
            if all(each.of_model for each in self.primitives)
            else np.where(np.isinf(values), np.nan, values)
        )

    def left_out(self) -> Floats:
        return (
            self._moved([_changes(each.influence(), self._count) for each in self._parameters])
            - self.estimate
        )

    def changes(self) -> Floats:
        return self._changes(
            [_changes(each.influence(), self._count) for each in self._parameters], self.adjustment
        )

    def gap(self, value: float) -> float:
        if not (self._has_own_scale and self.bounds[0] < value < self.bounds[1]):
            return self.estimate - value
        return float(np.diff(self._scaled(np.array([value, self.estimate])))[0] / self._stretch)

    def path(self) -> Path | None:
        if not self._has_own_scale or not self.variance:
            return None
        start, step = self._scaled(np.array(self.estimate)), np.sqrt(self.variance) * self._stretch
        return lambda steps: self._unscaled(start + steps * step)

    @cached
    def _parameters(self) -> list[Parameter]:
        return list(dict.fromkeys(each for primitive in self.primitives for each in primitive.parameters))

    @property
    def _count(self) -> int:
        return self.resampling.sampling.jackknife_size

    def _evaluate(self, values: Sequence[Floats]) -> Floats:
        of = dict(zip(self._parameters, values, strict=True))
        columns = [
            each.compute(*(of[parameter] for parameter in each.parameters)) for each in self.primitives
        ]
        return self.expression(np.array(columns).T)

    def _moved(self, moves: Sequence[Floats]) -> Floats:
        return self._evaluate(
            [each.estimate + move for each, move in zip(self._parameters, moves, strict=True)]
        )

    def _gradient(self, moves: Sequence[Floats]) -> Floats:
        sizes, errors = np.abs([each.estimate for each in self._parameters]), np.linalg.norm(moves, axis=1)
        steps = np.maximum(
            _STEP * np.minimum(errors, np.where(sizes > 0, sizes, np.inf)), 1e-8 * (sizes + errors)
        )
        nudges = np.diag(steps)
        return np.asarray(
            np.nan_to_num((self._moved(list(nudges)) - self._moved(list(-nudges))) / (2 * steps))
        )

    def _changes(self, moves: Sequence[Floats], adjustment: Adjustment) -> Floats:
        """In its own units. The tangent's stands in where leaving a unit out reaches an end of the range."""
        moved = self._moved(moves)
        changes = moved - self.estimate
        if self._has_own_scale:
            changes = (self._scaled(moved) - self._scaled(np.array(self.estimate))) / self._stretch
        ends = np.isclose(moved, self.bounds[0], 0, _ROUNDING * abs(self.estimate)) | ~np.isfinite(changes)
        if ends.any():
            changes[ends] = self._gradient(moves) @ np.array([move[ends] for move in moves])
        return cosines(changes) if self.resampling.scheme.is_for_series() else adjustment.centred(changes)

    @cached
    def _noise(self) -> Noise:
        nothing = Noise({}, False, Adjustment(np.nan, np.nan), 0.0, 0.0)
        if np.isnan(self.estimate):
            return nothing
        influences = [each.influence() for each in self._parameters]
        moves = [_changes(each, self._count) for each in influences]
        vectors: dict[Part, Floats] = {}
        for slope, influence in zip(self._gradient(moves), influences, strict=True):
            for part, vector in influence.items():
                vectors[part] = vectors.get(part, 0.0) + slope * vector
        models = {part: vector for part, vector in vectors.items() if isinstance(part, ModelPart)}
        averaged = any(each.averaged for each in self.primitives)
        if any(
            part.rests_on_one(vector, averaged)
            for part, vector in vectors.items()
            if part in models or not averaged
        ):
            return replace(nothing, vectors=models, rests_on_one=True)
        adjustment, skewness = combine_parts(vectors, self.resampling.sampling)
        changes = self._changes(moves, adjustment)
        if self.resampling.scheme.is_for_series():
            adjustment = Adjustment(len(changes), 1.0)
        return Noise(models, False, adjustment, skewness, float(changes @ changes))

    @cached
    def _has_own_scale(self) -> bool:
        """An R² may truly be 0, which no such scale reaches."""
        low, high = self.bounds
        bounded = np.isfinite(self.bounds).any() and low < self.estimate < high
        return bool(bounded) and self.smooth and not any(each.squared_terms for each in self.primitives)

    def _scaled(self, values: Floats) -> Floats:
        low, high = self.bounds
        from_low = np.log(values - low) if np.isfinite(low) else 0.0
        return np.asarray(from_low - (np.log(high - values) if np.isfinite(high) else 0.0))

    def _unscaled(self, values: Floats) -> Floats:
        low, high = self.bounds
        if np.isfinite(high - low):
            return np.asarray(low + (high - low) * special.expit(values))
        return low + np.exp(values) if np.isfinite(low) else high - np.exp(-values)

    @property
    def _stretch(self) -> float:
        """The scale's slope at the estimate."""
        return 1 / (self.estimate - self.bounds[0]) + 1 / (self.bounds[1] - self.estimate)


def _changes(influence: Mapping[Part, Floats], units: int) -> Floats:
    return sum((part.changes(vector) for part, vector in influence.items()), np.zeros(units))


def _against(expression: Expression, primitives: Sequence[Primitive], bounds: Range) -> float | None:
    """1 for a ratio of like things, 0 for what may have either sign, and otherwise none."""
    kinds = [each.kind for each in primitives]
    alike = np.array([[0.3 + 0.4 / (np.pi + kinds.index(kind)) for kind in kinds]])
    if np.isinf(expression(alike)[0]):
        return None
    if len(set(kinds)) < len(kinds) and np.isclose(expression(alike)[0], 1):
        return 1.0
    if len(primitives) == 1 and primitives[0].squared_terms:
        return None
    if bounds[0] < 0 < bounds[1]:
        return 0.0
    return expression.against() or None
