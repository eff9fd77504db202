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
from bootfit.stats.fit import Fit, Targets
from bootfit.stats.nesting import Nested

_STEP = 1e-4


@dataclass(frozen=True)
class Function:
    """A function of the coefficients numbered `columns`."""

    expression: Expression
    columns: Ints
    steps: Floats

    def __call__(self, coefficients: Floats) -> Floats:
        return self.expression(coefficients[:, self.columns])

    def gradients(self, coefficients: Floats) -> Floats:
        """By central differences, in its own columns, at each row of `coefficients`."""
        at, nudges = coefficients[None, :, self.columns], np.diag(self.steps)[:, None, :]
        points = np.concatenate([at + nudges, at - nudges]).reshape(-1, len(self.columns))
        above, below = self.expression(points).reshape(2, len(self.columns), -1)
        return np.asarray((above - below).T / (2 * self.steps))


@dataclass(frozen=True)
class Hypothesis:
    """That the quantities numbered `indices` equal `values`."""

    indices: range
    values: Floats


@dataclass(frozen=True)
class Quantities:
    """They are numbered: the linear ones, from the terms on, and then the functions."""

    names: Sequence[str]
    linear: Targets
    functions: Sequence[Function]
    estimates: Floats
    loadings: Floats
    """How each moves with Q's coordinates, at the estimate."""
    terms: range
    predictions: range
    hypotheses: Sequence[Hypothesis]
    derived: range
    denominators: Mapping[int, range]
    new_rows: Floats
    notes: Sequence[Note]

    @classmethod
    def of(cls, spec: Spec, design: Design, fit: Fit, smaller: Nested | None, limits: Limits) -> Self:
        listing = _Listing(design, fit, Coefficients(design.names, limits))
        known = np.isin(np.arange(len(design.names)), fit.kept)
        terms = listing.add(design.names, np.where(known[:, None], np.eye(len(known)), np.nan))
        predictions = listing.add_predictions(spec)
        hypotheses = [listing.add_hypothesis(test) for test in spec.tests or ()]
        if smaller:
            hypotheses.append(
                Hypothesis(listing.add(["compare"] * len(smaller.values), smaller.contrasts), smaller.values)
            )
        expressions = [listing.coefficients.expression(text) for text in (spec.derived or {}).values()]
        derived = listing.add_functions(list(spec.derived or ()), expressions)
        parts = {index: list(each.denominators()) for index, each in zip(derived, expressions, strict=True)}
        denominators = {
            index: listing.add_functions([part.text for part in each], each) for index, each in parts.items()
        }
        linear = fit.targets(np.vstack(listing.contrasts), np.concatenate(listing.offsets))
        functions, at = listing.functions, linear.estimates[None, : len(terms)]
        estimates = np.concatenate([linear.estimates, *(function(at) for function in functions)])
        slopes = (function.gradients(at) @ linear.loadings[function.columns] for function in functions)
        estimates[~np.isfinite(estimates)] = np.nan
        return cls(
            listing.names, linear, functions, estimates, np.vstack([linear.loadings, *slopes]),
            terms, predictions, hypotheses, derived, denominators, listing.new_rows, listing.notes,
        )  # fmt: skip

    @property
    def shown(self) -> list[int]:
        return [*self.terms, *self.predictions, *self.derived]

    def function(self, index: int) -> Function | None:
        place = index - len(self.linear.estimates)
        return self.functions[place] if place >= 0 else None

    def values(self, linear: Floats) -> Floats:
        """Replicates by quantities, from the replicates of the linear ones."""
        return np.column_stack([linear, *(function(linear) for function in self.functions)])

    def errors(self, linear: Floats, covariances: Floats) -> Floats:
        """Each replicate's standard errors, by the delta method at its own coefficients."""
        loadings = self.linear.loadings
        variances = [np.einsum("btr,tr->bt", loadings @ covariances, loadings)]
        for function in self.functions:
            slopes = function.gradients(linear) @ loadings[function.columns]
            variances.append(np.einsum("br,brs,bs->b", slopes, covariances, slopes))
        return np.asarray(np.sqrt(np.maximum(np.column_stack(variances), 0)))


@dataclass
class _Listing:
    design: Design
    fit: Fit
    coefficients: Coefficients
    names: list[str] = field(default_factory=list)
    contrasts: list[Floats] = field(default_factory=list)
    offsets: list[Floats] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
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

    def add_functions(self, names: Sequence[str], expressions: Sequence[Expression]) -> range:
        for expression in expressions:
            columns = self._columns(expression.names, expression.text)
            size = np.abs(self.fit.coefficients[columns])
            error = self.fit.sigma * np.linalg.norm(self.fit.transform[columns], axis=1)
            steps = np.maximum(
                _STEP * np.minimum(error, np.where(size > 0, size, np.inf)), 1e-8 * (size + error)
            )
            self.functions.append(Function(expression, columns, np.where(steps > 0, steps, _STEP)))
        return self._number(names)

    def _number(self, names: Sequence[str]) -> range:
        self.names += names
        return range(len(self.names) - len(names), len(self.names))

    def _columns(self, names: list[str], text: str) -> Ints:
        columns = np.array([self.design.names.index(name) for name in names])
        for column in np.setdiff1d(columns, self.fit.kept):
            cause = f"{text} uses {self.design.names[column]}, which is aliased and so has no estimate."
            raise FitError(cause, hint="Drop the terms that repeat it.")
        return columns
