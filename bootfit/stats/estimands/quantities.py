"""All that is estimated from one model's coefficients alone, as arrays with a row for each quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.errors import FitError
from bootfit.formula import Design, Expression
from bootfit.results import Note
from bootfit.spec import Spec, qualified
from bootfit.stats.estimands.derived import Function
from bootfit.stats.models.fit import Fit, Targets

_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class Asked:
    name: str
    expression: Expression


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
    compared: range
    """The contrasts that a smaller model holds fixed."""
    asked: range
    against: Mapping[int, float | None]
    """What the p-value of each of `asked` tests."""
    new_rows: Floats
    notes: Sequence[Note]

    @classmethod
    def of(
        cls, model: str, spec: Spec, design: Design, fit: Fit, compared: Floats, asked: Sequence[Asked]
    ) -> Self:
        names = [qualified(model, name) for name in design.names]
        listing, known = _Listing(names, fit), np.isin(np.arange(len(names)), fit.kept)
        terms = listing.add(names, np.where(known[:, None], np.eye(len(known)), np.nan))
        predictions = listing.add_predictions(model, spec, design)
        contrasts = listing.add(["compare"] * len(compared), compared)
        own = listing.add_expressions([each.name for each in asked], [each.expression for each in asked])
        linear = fit.targets(np.vstack(listing.contrasts), np.concatenate(listing.offsets))
        functions, estimates = listing.functions, linear.estimates.copy()
        for index, function in functions.items():
            estimates[index] = function(fit.coefficients[None])[0]
        estimates[~np.isfinite(estimates)] = np.nan
        against = {index: each.expression.against() for index, each in zip(own, asked, strict=True)}
        return cls(
            listing.names, linear, functions, estimates, linear.loadings,
            terms, predictions, contrasts, own, against, listing.new_rows, listing.notes,
        )  # fmt: skip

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
    coefficients: list[str]
    fit: Fit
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

    def add_predictions(self, model: str, spec: Spec, design: Design) -> range:
        if not spec.predict:
            return self._number([])
        rows = design.encode(spec.predict)
        self.new_rows = rows.matrix
        self.notes += rows.notes
        contrasts = np.where(self.fit.identifies(rows.matrix)[:, None], rows.matrix, np.nan)
        return self.add(
            [qualified(model, f"row {number}") for number in range(1, len(contrasts) + 1)],
            contrasts,
            rows.offset,
        )

    def add_expressions(self, names: Sequence[str], expressions: Sequence[Expression]) -> range:
        """One that is linear in the coefficients is treated as a coefficient is."""
        contrasts, offsets = np.zeros((len(names), len(self.coefficients))), np.zeros(len(names))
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
        columns = np.array([self.coefficients.index(name) for name in names])
        for column in np.setdiff1d(columns, self.fit.kept):
            cause = f"{text} uses {self.coefficients[column]}, which is aliased and so has no estimate."
            raise FitError(cause, hint="Drop the terms that repeat it.")
        return columns
