"""AER's `ivreg` and fixest's `feols`. Q spans what the instruments predict, and the residuals are y − Xβ."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.contract.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.models.least_squares.fit import LinearFit, fit_linear
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.two_stage.first_stage import FirstStage
from bootfit.stats.models.two_stage.refitter import TwoStageRefitter
from bootfit.stats.resampling.scheme import Scheme, Weights

_UNMOVED = 1e-9
"""Below this share of a column's length, what the instruments predict of it is only rounding."""


@final
@dataclass(frozen=True, kw_only=True)
class TwoStageFit(LinearFit):
    stage: FirstStage[LinearFit]

    @cached
    def first_stage(self) -> FirstStage[LinearFit]:
        """It takes this fit's units, which may have been regrouped since it was made."""
        whole, sample = self.stage.whole, self.sample
        regrouped = replace(sample, x=whole.sample.x, instruments=None, instrumented=0)
        return replace(self.stage, whole=replace(whole, sample=regrouped))

    def statistics(self, intercept: bool) -> FitStatistics:
        """R² can be negative, and F is Wald's. There is no likelihood."""
        sample, has_constant = self.sample, intercept or bool(self.levels)
        y = sample.y if sample.offset is None else sample.y - sample.offset
        centred = (y - np.average(y, weights=sample.weights) if has_constant else y) * self.root_weights
        r_squared = 1 - self.residuals @ self.residuals / (centred @ centred)
        slopes = len(self.kept) - intercept
        statistic = np.square(centred @ self.q[:, self.rank - slopes :]).sum() / slopes / self.sigma**2
        return FitStatistics(
            r_squared=r_squared,
            adj_r_squared=1 - (1 - r_squared) * (len(y) - has_constant) / self.df_residual,
            sigma=self.sigma,
            statistic=statistic,
            p_value=special.fdtrc(slopes, self.df_residual, statistic),
            log_lik=None,
            aic=None,
            bic=None,
            df_residual=self.df_residual,
        )

    def refit(self, sample: Sample) -> "TwoStageFit":
        return fit_two_stage(sample)

    def refitter(self, scheme: Scheme) -> Refitter:
        assert isinstance(scheme, Weights)
        return TwoStageRefitter(self, scheme, self.first_stage)


def fit_two_stage(sample: Sample) -> TwoStageFit:
    stage, roots = _first_stage(sample), sample.root_weights[:, None]
    unexplained = stage.unexplained(sample.x[:, sample.exogenous :] * roots)
    predicted = sample.x.copy()
    predicted[:, sample.exogenous :] -= unexplained / roots
    predicted[:, sample.exogenous :] *= _is_moved(stage, sample, unexplained)
    second = solve(replace(sample, x=predicted))
    second.columns[-1] -= unexplained @ second.coefficients[sample.exogenous :]
    return TwoStageFit(sample, *second, stage=stage)


def _first_stage(sample: Sample) -> FirstStage[LinearFit]:
    assert sample.instruments is not None
    exogenous, instrumented = np.hsplit(sample.x, [sample.exogenous])
    x = np.hstack([exogenous, sample.instruments, instrumented])
    whole = fit_linear(replace(sample, x=x, instruments=None, instrumented=0))
    beyond = int((whole.kept >= x.shape[1] - sample.instrumented).sum())
    return FirstStage(whole, whole.rank - beyond, int((whole.kept >= sample.exogenous).sum()) - beyond)


def _is_moved(stage: FirstStage[LinearFit], sample: Sample, unexplained: Floats) -> Floats:
    """The solver judges a column against its length, which for pure rounding tells nothing."""
    moved = stage.whole.columns[: stage.size] @ (
        sample.x[:, sample.exogenous :] * sample.root_weights[:, None]
    )
    return np.asarray(np.linalg.norm(moved, axis=0) >= _UNMOVED * np.linalg.norm(unexplained, axis=0), float)
