"""A model's predictions or residuals on any rows, at the estimates or in some resamples."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import FitError
from bootfit.formula import NewRows
from bootfit.formula.predictor import ModelRows
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.level_effects import level_effects


@dataclass(frozen=True)
class Predictions:
    fit: Fit
    rows: ModelRows
    is_residual: bool

    @cached
    def encoded(self) -> NewRows:
        encoded = self.rows.encode({})
        if not self.fit.identifies(encoded.matrix).all() and not self.fit.sample.absorbed:
            cause = (
                f"The model of {self.rows.design.response_name} has aliased terms that some predictions need."
            )
            raise FitError(cause, hint="Drop the terms that repeat others on the rows that it is fitted to.")
        return encoded

    def at_estimates(self) -> Floats:
        fit, sample = self.fit, self.fit.sample
        predictor = sample.x @ fit.coefficients + (0.0 if sample.offset is None else sample.offset)
        effects = self.effects(predictor[None], sample.y, sample.row_weights[None])
        return self.at(fit.coefficients[None], effects, {})[0, :]

    def effects(self, predictor: Floats, y: Floats, weights: Floats) -> Floats | float:
        """The absorbed ones, from the rest of the linear predictor on the fit's own rows."""
        factors = [factor.codes for factor in self.rows.design.absorbed.values()]
        return level_effects(self.fit, factors, predictor, y, weights, self.rows.levels) if factors else 0.0

    def at(self, coefficients: Floats, effects: Floats | float, changed: Mapping[str, Floats]) -> Floats:
        """`changed` has the columns that differ between the replicates."""
        count = len(coefficients)
        if changed.keys() & self.rows.design.encoder.inputs:
            predictor = linear_predictor(self.rows.encode(changed, count), coefficients)
        else:
            predictor, offset = coefficients @ self.encoded.matrix.T, self.encoded.offset
            predictor = predictor if offset is None else predictor + offset
        if self.fit.reference.any():
            predictor -= (coefficients @ self.fit.reference)[:, None]
        means = self.fit.link.mean(predictor + effects if np.ndim(effects) else predictor)
        if not self.is_residual:
            return means
        return (self.rows.response(changed, count) if changed else self._response) - means

    @cached
    def _response(self) -> Floats:
        return self.rows.response({})


def linear_predictor(stacked: NewRows, coefficients: Floats) -> Floats:
    """Each replicate has its own rows among those `stacked`."""
    count, width = coefficients.shape
    predictor: Floats = np.matvec(stacked.matrix.reshape(count, -1, width), coefficients)
    return predictor if stacked.offset is None else predictor + stacked.offset.reshape(count, -1)
