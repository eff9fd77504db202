"""All that a job estimates: its terms, predictions, hypotheses and derived quantities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.errors import FitError
from bootfit.formula import Coefficients, Design, Expression
from bootfit.results import Note
from bootfit.settings import Limits
from bootfit.spec import Spec, Test
from bootfit.stats.estimands.derived import Function
from bootfit.stats.models.fit import Fit, Targets

_STEP = 1e-4


@dataclass(frozen=True)
class Hypothesis:
    """That the quantities numbered `indices` equal `values`."""

    indices: range
    values: Floats


@dataclass(frozen=True)
class Quantities:
    """They are numbered from the terms on. In `linear`, a function's place is held by its tangent."""

    names: Sequence[str]
    linear: Targets
    functions: Mapping[int, Function]
    estimates: Floats
    loadings: Floats
    """How each moves with Q's coordinates, at the estimate."""
    terms: range
    predictions: range
    hypotheses: Sequence[Hypothesis]
    derived: range
    denominators: Mapping[int, range]
    against: Mapping[int, float | None]
    """What a derived quantity's p-value tests."""
    new_rows: Floats
    notes: Sequence[Note]

    @classmethod
    def of(
        cls, spec: Spec, design: Design, fit: Fit, smaller: tuple[Floats, Floats] | None, limits: Limits
    ) -> Self:
        """`smaller` gives the contrasts that a smaller model holds fixed, and their values."""
        listing = _Listing(design, fit, Coefficients(design.names, limits))
        known = np.isin(np.arange(len(design.names)), fit.kept)
        terms = listing.add(design.names, np.where(known[:, None], np.eye(len(known)), np.nan))
        predictions = listing.add_predictions(spec)
        hypotheses = [listing.add_hypothesis(test) for test in spec.tests or ()]
        if smaller:
            contrasts, values = smaller
            hypotheses.append(Hypothesis(listing.add(["compare"] * len(values), contrasts), values))
        expressions = [listing.coefficients.expression(text) for text in (spec.derived or {}).values()]
        derived = listing.add_expressions(list(spec.derived or ()), expressions)
        parts = {index: list(each.denominators()) for index, each in zip(derived, expressions, strict=True)}
        denominators = {
            index: listing.add_expressions([part.text for part in each], each)
            for index, each in parts.items()
        }
        linear = fit.targets(np.vstack(listing.contrasts), np.concatenate(listing.offsets))
        functions, estimates = listing.functions, linear.estimates.copy()
        for index, function in functions.items():
            estimates[index] = function(fit.coefficients[None])[0]
        estimates[~np.isfinite(estimates)] = np.nan
        against = {index: each.against() for index, each in zip(derived, expressions, strict=True)}
        return cls(
            listing.names, linear, functions, estimates, linear.loadings,
            terms, predictions, hypotheses, derived, denominators, against, listing.new_rows, listing.notes,
        )  # fmt: skip

    @property
    def shown(self) -> list[int]:
        return [*self.terms, *self.predictions, *self.derived]

    def values(self, linear: Floats) -> Floats:
        """Replicates by quantities, from the replicates of the linear ones."""
        values = linear.copy()
        for index, function in self.functions.items():
            values[:, index] = function(linear)
        return values

    def tangent_errors(self, covariances: Floats) -> Floats:
        """Each replicate's standard errors of the linear ones."""
        return _roots(np.einsum("btr,tr->bt", self.loadings @ covariances, self.loadings))

    def errors(self, linear: Floats, covariances: Floats) -> Floats:
        """Each replicate's standard errors, by the delta method at its own coefficients."""
        errors = self.tangent_errors(covariances)
        for index, function in self.functions.items():
            slopes = function.gradients(linear) @ self.loadings[function.columns]
            errors[:, index] = _roots(np.einsum("br,brs,bs->b", slopes, covariances, slopes))
        return errors


def _roots(variances: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(variances, 0)))


@dataclass
class _Listing:
    design: Design
    fit: Fit
    coefficients: Coefficients
    names: list[str] = field(default_factory=list)
    contrasts: list[Floats] = field(default_factory=list)
    offsets: list[Floats] = field(default_factory=list)
    functions: dict[int, Function] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    new_rows: Floats = field(default_factory=lambda: np.empty((0, 0)))

    def add(self, names: Sequence[str], contrasts: Floats, offsets: Floats | None = None) -> range:
        self.contrasts.append(contrasts)
        self.offsets.append(np.zeros(len(names)) if offsets is None else offsets)
        return self._number(names)

    def add_predictions(self, spec: Spec) -> range:
        if not spec.predict:
            return self._number([])
        rows = self.design.encode(spec.predict)
        self.new_rows = rows.matrix
        self.notes += rows.notes
        contrasts = np.where(self.fit.identifies(rows.matrix)[:, None], rows.matrix, np.nan)
        return self.add([f"row {number}" for number in range(1, len(contrasts) + 1)], contrasts, rows.offset)

    def add_hypothesis(self, test: Test) -> Hypothesis:
        contrasts, values = np.zeros((len(test.hypotheses), len(self.design.names))), []
        for contrast, text in zip(contrasts, test.hypotheses, strict=True):
            weights, value = self.coefficients.hypothesis(text)
            contrast[self._columns(list(weights), text)] = list(weights.values())
            values.append(value)
        scaled = contrasts / self.fit.scale
        if np.linalg.matrix_rank(scaled / np.linalg.norm(scaled, axis=1, keepdims=True)) < len(contrasts):
            raise FitError(f"One of {test.hypotheses} repeats or contradicts the others.", hint="Drop it.")
        return Hypothesis(self.add(test.hypotheses, contrasts), np.array(values))

    def add_expressions(self, names: Sequence[str], expressions: Sequence[Expression]) -> range:
        """One that is linear in the coefficients is treated as a coefficient is."""
        contrasts, offsets = np.zeros((len(names), len(self.design.names))), np.zeros(len(names))
        for place, expression in enumerate(expressions):
            columns = self._columns(expression.names, expression.text)
            if not (form := expression.linear()):
                function = Function(expression, columns, self._steps(columns))
                self.functions[len(self.names) + place] = function
                form = function.tangent(self.fit.coefficients)
            contrasts[place, columns], offsets[place] = form
        return self.add(names, contrasts, offsets)

    def _steps(self, columns: Ints) -> Floats:
        """For numerical derivatives: small beside both a coefficient and its standard error."""
        size, spread = np.abs(self.fit.coefficients[columns]), np.sqrt(np.mean(self.fit.residuals**2))
        error = spread * np.linalg.norm(self.fit.transform[columns], axis=1)
        steps = np.maximum(_STEP * np.minimum(error, np.where(size > 0, size, np.inf)), 1e-8 * (size + error))
        return np.where(steps > 0, steps, _STEP)

    def _number(self, names: Sequence[str]) -> range:
        self.names += names
        return range(len(self.names) - len(names), len(self.names))

    def _columns(self, names: list[str], text: str) -> Ints:
        columns = np.array([self.design.names.index(name) for name in names])
        for column in np.setdiff1d(columns, self.fit.kept):
            cause = f"{text} uses {self.design.names[column]}, which is aliased and so has no estimate."
            raise FitError(cause, hint="Drop the terms that repeat it.")
        return columns
