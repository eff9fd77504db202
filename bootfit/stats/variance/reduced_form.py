"""The instruments' coefficients for the fit's residuals and for each instrumented column, and their noise.

If the true coefficients lie δ from the estimates, the instruments explain none of e − Dδ, however weak they
are. So a hypothesis is a mix w of those responses, and is tested by the instruments' coefficients for it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.models.fit import Fit
from bootfit.stats.resampling.variance import joint_df
from bootfit.stats.variance.geometry import Geometry
from bootfit.stats.variance.sandwich import nesting_factor, robust_covariance

_MOST_COEFFICIENTS = 400
_SINGULAR = 1e-10


@dataclass(frozen=True)
class ReducedForm:
    coefficients: Floats
    """Instruments by responses."""
    covariances: Floats
    """The jackknife's, by two responses and then two instruments."""
    df: float

    @classmethod
    def of(cls, geometry: Geometry) -> Self | None:
        """None without instruments, or with too many for their covariance to be estimated."""
        fit, stage = geometry.fit, geometry.fit.first_stage
        if not stage:
            return None
        columns, count = _instrumented(fit), stage.instruments
        if count * (len(columns) + 1) > _MOST_COEFFICIENTS:
            return None
        responses, basis = [fit.residuals, *columns], stage.whole.columns[: stage.size]
        left = [fit.residuals - (basis @ fit.residuals) @ basis, *stage.unexplained(columns.T).T]
        stages = [replace(geometry, fit=stage.regression(residuals)) for residuals in left]
        directions = np.eye(stage.size)[-count:]
        if stages[0].need_one_unit(directions).any():
            return None
        variances = [regression.variances(directions) for regression in stages]
        components = np.array(
            [
                variance.components(regression.changes(direction))
                for regression, found in zip(stages, variances, strict=True)
                for direction, variance in zip(directions, found, strict=True)
            ]
        )
        df, size = joint_df(variances[0]), len(stages)
        covariances = (components @ components.T).reshape(size, count, size, count).transpose(0, 2, 1, 3)
        spreads = np.linalg.eigvalsh(np.nan_to_num(covariances[0, 0]))
        if not (spreads[0] > _SINGULAR * spreads[-1] and (count == 1 or df > count)):
            return None
        return cls(stage.coefficients(np.transpose(responses)), covariances, df)

    @property
    def spare(self) -> int:
        """The instruments beyond those that are needed."""
        return len(self.coefficients) - (len(self.covariances) - 1)

    def mixed(self, mix: Floats) -> Self:
        """With each column of `mix` as a response."""
        covariances = np.einsum("ia,jb,ijlm->ablm", mix, mix, self.covariances, optimize=True)
        return replace(self, coefficients=self.coefficients @ mix, covariances=covariances)


def instrumented_columns(fit: Fit) -> Ints:
    return fit.kept[fit.kept >= fit.sample.exogenous]


def first_stage_statistics(fit: Fit) -> Floats:
    """Each instrumented column's F for the instruments, on the job's robust covariance."""
    stage = fit.first_stage
    assert stage
    columns, excluded = _instrumented(fit), slice(stage.size - stage.instruments, None)
    regressions = (stage.regression(column) for column in stage.unexplained(columns.T).T)
    covariances = np.array(
        [
            robust_covariance(regression, regression.sampling.strata)[excluded, excluded]
            * nesting_factor(regression)
            for regression in regressions
        ]
    )
    return np.array(list(map(_f_statistic, stage.coefficients(columns.T).T, covariances)))


def _f_statistic(coefficients: Floats, covariance: Floats) -> float:
    """A group's column has neither signal nor noise along other groups' instruments, which do not count.

    NaN if some direction has a signal and no noise, as with more instruments than clusters.
    """
    variances, axes = np.linalg.eigh(np.nan_to_num(covariance))
    squares, noisy = np.square(coefficients @ axes), variances > _SINGULAR * variances[-1]
    if not noisy.any() or squares[~noisy].sum() > _SINGULAR * squares.sum():
        return np.nan
    return float(np.mean(squares[noisy] / variances[noisy]))


def _instrumented(fit: Fit) -> Floats:
    return fit.sample.x.T[instrumented_columns(fit)] * fit.root_weights
