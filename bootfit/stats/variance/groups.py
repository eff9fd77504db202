"""A fit that gives each of some groups its own mean. Whatever its link, it estimates just those means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.ranges import Range, range_of_mean
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.links import IDENTITY, LOG, LOGIT, Link
from bootfit.stats.resampling.uniforms import fixed_uniforms

_ROUNDING = 1e-12
_FIRST_ROWS = 1000
_REFUNDS = 0.1
"""Values are still amounts if the negative ones take back under this share of the others' total."""


@dataclass(frozen=True)
class Groups:
    means: Floats
    directions: Floats
    """Each mean's own direction in Q's coordinates. They are orthonormal."""
    lengths: Floats
    """How far each mean moves with a unit step in its direction."""
    weights: Floats
    """Each group's total."""
    range: Range
    scale: Link
    """The one that suits the response: logits for shares, logs for amounts."""

    @classmethod
    def of(cls, fit: Fit, responses: Floats) -> Self | None:
        """None unless the fit has as many coefficients as distinct rows of X."""
        sample = fit.sample
        if fit.levels or fit.first_stage or fit.quantile or sample.offset is not None:
            return None
        if sample.true_rows:
            return (
                None
                if sample.true_rows.distinct is None
                else cls._at(sample.true_rows.distinct, fit, responses)
            )
        mix = (1 + fixed_uniforms("groups", len(fit.scale))) / fit.scale
        if len(np.unique(np.einsum("ij,j->i", sample.x[:_FIRST_ROWS], mix))) > fit.rank:
            return None
        _, rows, codes = np.unique(
            np.einsum("ij,j->i", sample.x, mix), return_index=True, return_inverse=True
        )
        if len(rows) != fit.rank:
            return None
        weights = np.bincount(codes, sample.row_weights).astype(float)
        means = np.bincount(codes, sample.row_weights * sample.y) / weights
        loadings = fit.q[rows] * (fit.link.slope(fit.link.predictor(means)) / fit.root_weights[rows])[:, None]
        lengths = np.linalg.norm(loadings, axis=1)
        return cls(
            means, loadings / lengths[:, None], lengths, weights, range_of_mean(responses), _scale(responses)
        )

    @classmethod
    def _at(cls, rows: Floats, fit: Fit, responses: Floats) -> Self:
        """For least squares, from each group's row of X."""
        loadings, means = rows @ fit.transform, rows @ np.nan_to_num(fit.coefficients)
        lengths = np.linalg.norm(loadings, axis=1)
        return cls(
            means,
            loadings / lengths[:, None],
            lengths,
            lengths**-2,
            range_of_mean(responses),
            _scale(responses),
        )

    def pulls(self, vector: Floats) -> Floats:
        """The derivatives in the means of a quantity with those loadings. 0 where they are only rounding."""
        along = self.directions @ vector
        return np.where(np.abs(along) > _ROUNDING**0.5 * np.abs(along).max(), along / self.lengths, 0.0)

    def evened(self, vector: Floats) -> Floats:
        """The loadings that least squares would give it, where every response has one variance."""
        return np.asarray((self.directions @ vector / self.lengths / np.sqrt(self.weights)) @ self.directions)


def _scale(responses: Floats) -> Link:
    if range_of_mean(responses) == (0, 1):
        return LOGIT
    negative = -responses[responses < 0].sum()
    return LOG if negative < _REFUNDS * (responses.sum() + negative) else IDENTITY
