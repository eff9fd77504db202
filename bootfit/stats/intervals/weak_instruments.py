"""Invert a test that holds however weak the instruments are.

A value is an angle: the estimate plus its tangent in standard errors. Infinity is then a point like any
other, at which the test is that of the first stage.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import Alternative
from bootfit.stats.cached import cached
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable, halved
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped
from bootfit.stats.listing import Listing
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.variance.geometry import Vectors, variance_of
from bootfit.stats.variance.reduced_form import ReducedForm, instrumented_columns

_ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 65)
_ZOOMS, _POINTS, _ROUNDS = 4, 12, 6
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Evidence:
    """Against each of some values, with the other instrumented coefficients where they fit best."""

    form: ReducedForm
    mixes: Floats

    @classmethod
    def against(cls, form: ReducedForm, angles: Floats) -> Self:
        size = len(form.covariances)
        free = np.tile(np.eye(size)[:, 1:], (len(angles), 1, 1))
        free[:, 0, 0], free[:, 1, 0] = np.cos(angles), -np.sin(angles)
        best = tried = cls(form, free[:, :, 0])
        for _ in range(_ROUNDS if size > 2 else 0):
            tried = tried._improved(free)
            best = cls(form, np.where((tried.statistic < best.statistic)[:, None], tried.mixes, best.mixes))
        return best

    @cached
    def precisions(self) -> Floats:
        """The inverse covariance of each mix's coefficients. That of a perfect first stage is only large."""
        by_mix = np.einsum("gi,gj,ijlm->glm", self.mixes, self.mixes, self.form.covariances, optimize=True)
        return np.asarray(np.linalg.inv(by_mix + 1e-14 * self.form.covariances[0, 0]))

    @cached
    def scores(self) -> Floats:
        return np.asarray(np.einsum("glm,gm->gl", self.precisions, self.mixes @ self.form.coefficients.T))

    @cached
    def statistic(self) -> Floats:
        """Anderson and Rubin's, as Wald's."""
        return np.asarray((self.scores * (self.mixes @ self.form.coefficients.T)).sum(axis=1))

    def _improved(self, free: Floats) -> Self:
        """With an even spread, this one step finds the restricted LIML estimate, which is the minimum."""
        coefficients, across = self.form.coefficients @ free, free.transpose(0, 2, 1)
        signal = coefficients.transpose(0, 2, 1) @ self.precisions @ coefficients
        noise = np.einsum("gl,ijlm,gm->gij", self.scores, self.form.covariances, self.scores, optimize=True)
        noise = across @ noise @ free / np.maximum(self.statistic, 1e-300)[:, None, None]
        values, vectors = np.linalg.eig(np.linalg.pinv(signal + noise) @ signal)
        least = vectors.real[np.arange(len(free)), :, values.real.argmin(axis=1)]
        return type(self)(self.form, np.einsum("gik,gk->gi", free, least))


@dataclass(frozen=True)
class Inverted(ConfidenceCurve):
    """The smallest interval that holds every value that the test does not reject."""

    estimate: float
    error: float
    p_values: Callable[[Floats], Floats]
    """Of angles."""

    def bounds(self, level: float) -> Pair:
        angles, p_values, size = _ANGLES, self._on_grid, 1 - level
        if p_values[0] >= size:
            return -np.inf, np.inf
        for _ in range(_ZOOMS):
            if (kept := np.flatnonzero(p_values >= size)).size:
                return self._end(angles[kept[0]], angles[kept[0] - 1], size), self._end(
                    angles[kept[-1]], angles[kept[-1] + 1], size
                )
            best = int(np.clip(p_values.argmax(), 1, len(angles) - 2))
            p_values = self.p_values(angles := np.linspace(angles[best - 1], angles[best + 1], _POINTS))
        raise Unavailable("the instruments disagree, so that no value suits them all")

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        """A side means something only once the sign of the first stage is known."""
        return halved(max(self._p_value(value), self._on_grid[0]), self.estimate - value)

    def p_value(self, value: float, alternative: Alternative = "two-sided") -> float:
        return self._p_value(value) if alternative == "two-sided" else super().p_value(value, alternative)

    @cached
    def _on_grid(self) -> Floats:
        return self.p_values(_ANGLES)

    def _p_value(self, value: float) -> float:
        return float(self.p_values(np.arctan([(value - self.estimate) / self.error]))[0])

    def _end(self, inside: float, outside: float, size: float) -> float:
        for _ in range(_ZOOMS):
            angles = np.linspace(inside, outside, _POINTS)
            gaps = self.p_values(angles) - size
            last = min(max(np.flatnonzero(gaps >= 0), default=0), _POINTS - 2)
            inside, outside = angles[last : last + 2]
        angle = inside + (outside - inside) * gaps[last] / (gaps[last] - gaps[last + 1])
        return float(self.estimate + self.error * np.tan(angle))


def inverted(subject: Bootstrapped, p_values: Callable[[ReducedForm, Floats], Floats]) -> ConfidenceCurve:
    """`p_values` are of angles, given the reduced form with the quantity first, in standard errors.

    Any other noise, such as that of an average over the rows, widens the interval in proportion.
    """
    quantity, form = subject.quantity, reduced_form(subject.listing, subject.quantity)
    if not form:
        raise Unavailable("the instruments are too many, or rest on too few rows or clusters, to test")
    ((geometry, vector),) = _instrumented(quantity).items()
    columns = instrumented_columns(geometry.fit)
    loadings = vector[-len(columns) :]
    error = quantity.variance.error if quantity.has_geometry else variance_of({geometry: vector}).error
    axes, mix = np.linalg.qr(loadings[:, None], mode="complete")[0], np.eye(len(columns) + 1)
    mix[1:, 1:] = geometry.fit.transform[columns, -len(columns) :] @ axes * (error / (loadings @ axes[:, 0]))
    curve = Inverted(
        quantity.estimate, max(error, quantity.variance.error), partial(p_values, form.mixed(mix))
    )
    return through_function(quantity, curve) if quantity.has_geometry else curve


def reduced_form(listing: Listing, quantity: Quantity) -> ReducedForm | None:
    """That of the one model whose instrumented coefficients the quantity rests on."""
    studies = (study for study in listing.studies.values() if study.geometry in quantity.vectors)
    forms = (study.reduced_form for study in studies if study.fit.first_stage)
    return None if not_instrumented(quantity) else next(forms, None)


def not_instrumented(quantity: Quantity) -> str | None:
    vectors = _instrumented(quantity)
    if len(vectors) == 1:
        ((geometry, vector),) = vectors.items()
        exogenous = vector[: -len(instrumented_columns(geometry.fit))]
        if np.linalg.norm(exogenous) <= _ROUNDING * np.linalg.norm(vector):
            return None
    return "it is only for functions of one model's instrumented coefficients"


def _instrumented(quantity: Quantity) -> Vectors:
    return {geometry: vector for geometry, vector in quantity.vectors.items() if geometry.fit.first_stage}
