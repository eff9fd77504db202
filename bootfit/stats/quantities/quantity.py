"""The one kind of quantity: an expression in some statistics' numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula import Expression
from bootfit.formula.expression import unbracketed
from bootfit.formula.ranges import Range, range_of
from bootfit.formula.tree import Name, calls
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import ORTHOGONAL
from bootfit.stats.models.links import LOG
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.quantities.group_means import OfGroupMeans
from bootfit.stats.resampling.variance import UNKNOWN, Variance, deciding_units
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.statistic import Block, Influence, Input
from bootfit.stats.variance.geometry import Vectors, are_one_regression, changes_of, variance_of
from bootfit.stats.variance.tail import Tail, unit_sizes

Flaw = Literal["aliased", "undefined", "rests_on_one", "no_variation"]
"""Why resampling can say nothing of a quantity."""

_STEP = 1e-4
"""For numerical derivatives, in standard errors."""
_ROUNDING, _NEGLIGIBLE = 1e-11, 1e-5
_LARGE_SHARE = 0.45
"""A cosine: one unit then holds a fifth of the variance."""
_KINKS = ("pmin", "pmax", "ifelse", "round", "floor", "ceiling")


@dataclass(frozen=True)
class Target:
    """Where a function of one model's coefficients alone, or its tangent, is among that model's targets."""

    coefficients: Coefficients
    index: int


@dataclass(frozen=True, eq=False)
class Quantity:
    name: str
    expression: Expression
    inputs: Sequence[Input]
    """One for each of the expression's names."""
    against: float | None = 0.0
    """The value that its p-value tests."""
    known_range: Range | None = None
    target: Target | None = None

    @property
    def resampling(self) -> SharedResampling:
        return self.inputs[0].statistic.resampling

    @property
    def index(self) -> int:
        """Its place among its model's targets."""
        assert self.target
        return self.target.index

    @property
    def loadings(self) -> Floats:
        """How it moves with the coordinates of its model's Q."""
        assert self.target
        return np.asarray(self.target.coefficients.targets.loadings[self.index])

    def from_targets(self, values: Floats) -> Floats:
        """From replicates of its model's targets."""
        return self.evaluate([values[:, source.index] for source in self.inputs])

    @cached
    def is_input(self) -> bool:
        """Whether it is a statistic's number as it stands."""
        return isinstance(unbracketed(self.expression.tree), Name)

    def evaluate(self, values: Sequence[Floats] | Floats) -> Floats:
        """From some values of each input."""
        return values[0] if self.is_input else self.expression(np.transpose(values))

    @cached
    def estimate(self) -> float:
        value = self.evaluate([np.array([source.estimate]) for source in self.inputs])[0]
        return float(value) if np.isfinite(value) else np.nan

    def replicates(self, block: Block) -> Floats:
        """Two-way replicates spread too far, so the inputs are first drawn in to their estimates."""
        block = block.under(self.resampling)
        drawn = [source.replicates(block) for source in self.inputs]
        if self.resampling.sampling.groupings and not self.flaw:
            centres = (source.estimate for source in self.inputs)
            shrinkage = block.scheme.shrinkage(self.variance)
            drawn = [
                centre + shrinkage * (values - centre) for centre, values in zip(centres, drawn, strict=True)
            ]
        values = self.evaluate(drawn)
        # A division by an empty group's sum is no divergence.
        return values if self.of_models or self.infinite_when else np.where(np.isinf(values), np.nan, values)

    @property
    def smooth(self) -> bool:
        return all(source.statistic.smooth for source in self.inputs)

    @property
    def has_closed_form(self) -> bool:
        """Leaving out either row of a pair takes the pair out of its model, so the rows' changes count it
        twice. A geometry allows for that. Anything else is computed again without each group.
        """
        counts_twice = any(source.statistic.counts_groups_twice for source in self.inputs)
        return self._inputs_have_closed_forms and (not counts_twice or self.has_geometry)

    @property
    def _inputs_have_closed_forms(self) -> bool:
        return (
            all(source.statistic.has_closed_form for source in self.inputs) and not self.resampling.supplied
        )

    @property
    def of_models(self) -> bool:
        return all(source.statistic.of_model for source in self.inputs)

    @property
    def infinite_when(self) -> str:
        return max(source.statistic.infinite_when for source in self.inputs)

    @property
    def is_opaque(self) -> bool:
        return any(source.statistic.is_opaque for source in self.inputs)

    @property
    def is_tied(self) -> bool:
        return any(source.statistic.is_tied for source in self.inputs)

    @cached
    def range(self) -> Range:
        """The values that it can take."""
        ranges = {name: source.range for name, source in zip(self.expression.names, self.inputs, strict=True)}
        low, high = self.known_range or range_of(self.expression.tree, ranges)
        least, most = self.of_group_means.range if self.of_group_means else (low, high)
        return max(low, least), min(high, most)

    @cached
    def steps(self) -> Floats:
        """For numerical derivatives: small beside both an input and its standard error."""
        sizes, errors = (
            np.abs([source.estimate for source in self.inputs]),
            np.array([*map(_error, self.inputs)]),
        )
        steps = np.maximum(
            _STEP * np.minimum(errors, np.where(sizes > 0, sizes, np.inf)), 1e-8 * (sizes + errors)
        )
        return np.where(steps > 0, steps, _STEP)

    def gradients(self, values: Floats) -> Floats:
        """By central differences, at each row of the inputs' `values`."""
        at, nudges = values[None], np.diag(self.steps)[:, None, :]
        points = np.concatenate([at + nudges, at - nudges]).reshape(-1, len(self.inputs))
        above, below = self.expression(points).reshape(2, len(self.inputs), -1)
        return np.asarray((above - below).T / (2 * self.steps))

    @cached
    def gradient(self) -> Floats:
        if self.is_input:
            return np.ones(1)
        form = self.expression.linear()
        return form[0] if form else self.gradients(np.array([[source.estimate for source in self.inputs]]))[0]

    def influence(self) -> Influence:
        return Influence.of_sum(self.gradient, [source.influence() for source in self.inputs])

    @property
    def vectors(self) -> Vectors:
        """Its loadings on each regression that it depends on."""
        return self._linearised[0]

    @property
    def has_geometry(self) -> bool:
        """Whether, to first order, it is a coefficient of one regression, with known weights on errors."""
        return self._linearised[1]

    @cached
    def _linearised(self) -> tuple[Vectors, bool]:
        if np.isnan(self.estimate) or not np.isfinite(self.gradient).all():
            return {}, False
        influence = self.influence()
        vectors, has_kink = influence.vectors, any(calls(self.expression.tree, name) for name in _KINKS)
        is_known = vectors and self.smooth and self._inputs_have_closed_forms
        if has_kink or not (is_known and are_one_regression(vectors)):
            return vectors, False
        if not np.any(influence.rest):
            return vectors, True
        rest = self.resampling.sampling.variance(np.asarray(influence.rest)).error
        scale = _NEGLIGIBLE * np.linalg.norm(changes_of(vectors)) + _ROUNDING * abs(self.estimate)
        return vectors, bool(rest <= scale)

    @property
    def is_log_linear(self) -> bool:
        """Whether it rests on a log-linear fit, where the rows with the largest errors also weigh most."""
        return not self.of_group_means and any(geometry.fit.link is LOG for geometry in self.vectors)

    @cached
    def of_group_means(self) -> OfGroupMeans | None:
        return OfGroupMeans.of(self.evaluate, self.inputs, self.gradient) if self.has_geometry else None

    def inputs_left_out(self) -> list[Floats]:
        """Each input's change as each unit is left out or, with no closed form, as each group of units is."""
        if not self.has_closed_form:
            return [source.statistic.without_groups(source.index) for source in self.inputs]
        size = self.resampling.sampling.jackknife_size
        return [np.broadcast_to(source.left_out(), size) for source in self.inputs]

    def left_out(self) -> Floats:
        moved = [
            source.moved(change) for source, change in zip(self.inputs, self.inputs_left_out(), strict=True)
        ]
        return np.asarray(self.evaluate(moved) - self.estimate)

    def changes(self) -> Floats:
        """Those behind its variance. With a geometry they are its tangent's."""
        return np.asarray(changes_of(self.vectors)) if self.has_geometry else self.left_out()

    def components(self) -> Floats:
        return self.variance.components(self.changes())

    @cached
    def variance(self) -> Variance:
        """The jackknife's. If some unit cannot be left out, it is the placebo's or unknown."""
        return self.placebo if self.placebo and not self.is_resampled else self._jackknife

    @property
    def is_resampled(self) -> bool:
        """Whether its replicates show all its noise."""
        return not (self.placebo and np.isnan(self._jackknife.error))

    @cached
    def placebo(self) -> Variance | None:
        """Its inputs' errors are added as if they moved together, which errs wide."""
        found = [source.statistic.placebo(source.index) for source in self.inputs]
        if not (variances := [variance for variance in found if variance]) or None in found:
            return None
        error = np.abs(self.gradient) @ [variance.error for variance in variances]
        return replace(min(variances, key=lambda variance: variance.df), error=float(error))

    @cached
    def _jackknife(self) -> Variance:
        if np.isnan(self.estimate) or self._rests_on_one:
            return UNKNOWN
        if self.has_geometry:
            target = self.target
            return target.coefficients.variances[target.index] if target else variance_of(self.vectors)
        changes = self.left_out()
        if not (np.isfinite(changes).all() or self.resampling.supplied):
            return UNKNOWN
        design = self.resampling.sampling if self.has_closed_form else self.resampling.groups
        return design.variance(changes)

    def sizes(self) -> Floats:
        """How much each unit's error moves it, as far as the design tells."""
        return unit_sizes(self.vectors, 0.0 if self.has_geometry else self.influence().rest)

    @cached
    def tail(self) -> Tail:
        sampling = self.resampling.sampling
        is_known = self.vectors and self.smooth and self.has_closed_form
        if is_known and sampling.is_independent and self.variance.error > 0:
            return Tail.of(self.sizes(), self.changes(), sampling)
        return Tail()

    @cached
    def trials_on_bound(self) -> float:
        """For a share whose every trial went one way, how many independent trials those are worth. Else 0."""
        on_bound = self.range == (0, 1) and min(abs(self.estimate), abs(1 - self.estimate)) < _ROUNDING
        if not (on_bound and self.resampling.sampling.is_independent):
            return 0.0
        if not self.of_group_means:
            return self.inputs[0].statistic.cases if self.is_input else 0.0
        by_fit = {geometry: geometry.response_pulls(vector) for geometry, vector in self.vectors.items()}
        pulls = np.sum([geometry.on_all_rows(values) for geometry, values in by_fit.items()], axis=0)
        if self.resampling.sampled_unit == "cluster":
            return deciding_units(np.sqrt(np.abs(self.resampling.sampling.by_unit(pulls))))
        squares = (values @ (values / geometry.fit.sample.row_copies) for geometry, values in by_fit.items())
        return float(pulls.sum() ** 2 / sum(squares))

    @cached
    def flaw(self) -> Flaw | None:
        if np.isnan(self.estimate):
            return "aliased" if self.target and self.is_input else "undefined"
        if not np.isfinite(self.gradient).all():
            return "undefined"
        if np.isnan(self.variance.error):
            return "rests_on_one"
        return (
            "no_variation" if self._shows_no_noise() and not (self.trials_on_bound or self.profile) else None
        )

    @cached
    def profile(self) -> tuple[Floats, Floats] | None:
        source = self.inputs[0]
        return source.statistic.extra(source.index).profile if self.is_input else None

    @property
    def _rests_on_one(self) -> bool:
        if self.target:
            return self.target.coefficients.rests_on_one(self.target.index)
        used = [source for source, slope in zip(self.inputs, self.gradient, strict=True) if slope]
        if not self.of_models and any(source.statistic.rests_on_one(source.index) for source in used):
            return True
        # An average leans a little on every unit's own effect, and sees that noise as the rows'.
        averaged = any(source.statistic.of_model and not source.statistic.linked for source in used)
        cosine = _LARGE_SHARE if averaged else ORTHOGONAL
        return any(
            geometry.need_one_unit(vector[None], cosine)[0] for geometry, vector in self.vectors.items()
        )

    def _shows_no_noise(self) -> bool:
        """A function that is flat at the estimate may still move in a resample, and so may a quantile."""
        if not (self.smooth and self.gradient.any()):
            return False
        if not (self.target and self.vectors):
            scale = np.abs(self.gradient) @ np.abs([source.estimate for source in self.inputs])
            return not self.variance.error > _ROUNDING * scale
        # An exact fit of every row has a note of its own.
        ((geometry, vector),) = self.vectors.items()
        return bool(self.variance.error < _ROUNDING * geometry.fit.sigma * np.linalg.norm(vector))


def _error(source: Input) -> float:
    """Roughly its standard error."""
    influence = source.influence()
    by_fits = (
        np.std(geometry.fit.residuals) * np.linalg.norm(vector)
        for geometry, vector in influence.vectors.items()
    )
    return float(np.nan_to_num(sum(by_fits) + np.linalg.norm(influence.rest)))
