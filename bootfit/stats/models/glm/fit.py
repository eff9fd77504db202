"""A generalized linear model's fit, and the figures that R's `summary.glm` and `anova` give for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from bootfit.arrays import Bools, Floats
from bootfit.contract.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.models.basis.crossed import Crossed
from bootfit.stats.models.basis.dense import Basis
from bootfit.stats.models.conditioning import Conditioning
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.block_fits import BlockFits, IteratedFits
from bootfit.stats.models.glm.estimation import estimate
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.refitter import GlmRefitter
from bootfit.stats.models.glm.restricted import least_deviance
from bootfit.stats.models.least_squares.qr import solve
from bootfit.stats.models.links import Link
from bootfit.stats.models.products import in_tiles
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.scheme import Scheme, Weights

_EXACT = 1e-12
_WIDE, _QUICK_RATE = 16, 0.15


@dataclass(frozen=True)
class GlmFit(Fit):
    """Q and the residuals, which are Pearson's, are on the scale of the rows' expected information."""

    family: Family
    predictor: Floats
    shape: float
    roots: Floats

    @classmethod
    def of(cls, family: Family, sample: Sample, names: Sequence[str] = ()) -> Self:
        """`names` are the coefficients', for a refusal."""
        predictor, shape = estimate(family, sample, names)
        information = family.information(predictor, shape)
        residuals = family.rows(predictor, sample.y, shape)[0] / information
        weights = information * sample.row_weights
        working = solve(replace(sample, y=predictor, weights=weights))
        working.columns[-1] = np.sqrt(weights) * residuals if np.abs(residuals).max() > _EXACT else 0.0
        return cls(sample, *working, family, predictor, shape, np.sqrt(weights))

    @property
    def root_weights(self) -> Floats:
        return self.roots

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def linear_predictor(self) -> Floats:
        return self.predictor

    @property
    def fitted(self) -> Floats:
        return self.family.link.mean(self.predictor)

    @property
    def sigma(self) -> float:
        return super().sigma if self.family.estimates_dispersion else 1.0

    @property
    def classical_df(self) -> float:
        return self.df_residual if self.family.estimates_dispersion else np.inf

    @cached
    def likelihood(self) -> Likelihood:
        return Likelihood.of(self.family, self.sample, self, self.roots, self.predictor, self.shape)

    @property
    def deviance(self) -> float:
        return self.likelihood.at_estimate

    @property
    def log_likelihood(self) -> float:
        return self.family.log_likelihood(self.sample, self.deviance, self.shape)

    def deviances(self, predictors: Floats, y: Floats) -> Floats:
        return self.family.deviance(predictors, y, self.shape)

    def statistics(self, intercept: bool) -> FitStatistics:
        """The test is against the intercept alone, at the same shape."""
        intercept = intercept or bool(self.levels)
        null_deviance, slopes = self._null_deviance(intercept), self.parameters - intercept
        statistic, p_value = self._test(null_deviance - self.deviance, slopes) if slopes else (np.nan, np.nan)
        parameters = self.parameters + self.family.estimates_dispersion + bool(self.family.shape)
        return FitStatistics(
            sigma=self.sigma if self.family.estimates_dispersion else None,
            statistic=statistic,
            p_value=p_value,
            log_lik=self.log_likelihood,
            aic=2 * parameters - 2 * self.log_likelihood,
            bic=np.log(self.sample.observations) * parameters - 2 * self.log_likelihood,
            df_residual=self.df_residual,
            deviance=self.deviance,
            null_deviance=null_deviance,
            theta=1 / self.shape if self.shape else None,
        )

    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        if self.shape == smaller.shape:
            return self._test(smaller.deviance - self.deviance, df)
        return self._test(2 * (self.log_likelihood - smaller.log_likelihood), df)

    def refit(self, sample: Sample) -> Self:
        return self.of(self.family, sample)

    def refitter(self, scheme: Scheme) -> Refitter:
        assert isinstance(scheme, Weights)
        fits, wide = self._block_fits, self.rank >= _WIDE and not self.basis.levels
        if wide and (conditioning := Conditioning.of(self, scheme)) and conditioning.rate < _QUICK_RATE:
            fits = replace(fits, well_conditioned=True)
        return GlmRefitter(self, scheme, fits)

    def predictions_under(self, weights: Floats) -> Floats:
        """Under separation a probability has a limit, which is nearly reached. A mean has none to score."""
        fits = self._row_fits
        loadings = fits.likelihood.basis.columns.T
        found = fits.under(list(in_tiles(weights)), loadings)
        unknown = found.lost | (found.diverging & np.isinf(self.family.largest))
        return np.where(unknown, np.nan, self.predictor + found.shifts @ loadings.T)

    def predict(self, train: Bools, test: Bools) -> Floats:
        return np.asarray(self.predictions_under(train[None].astype(float))[0, test])

    @cached
    def _block_fits(self) -> BlockFits:
        return (IteratedFits if isinstance(self.basis, Crossed) else BlockFits)(self, self.likelihood)

    @cached
    def _row_fits(self) -> BlockFits:
        """These take weights on the rows, in the sample's order."""
        if self.sample.cluster is None and self.sample.strata is None:
            return self._block_fits
        return replace(self, sample=replace(self.sample, cluster=None, strata=None, ways=()))._block_fits

    def _null_deviance(self, intercept: bool) -> float:
        sample, prior = self.sample, self.sample.row_weights
        start = np.zeros(len(prior)) if sample.offset is None else sample.offset
        if intercept:
            level = self.family.link.predictor(np.asarray(np.average(sample.y, weights=prior)))
            start = start + (level - np.average(start, weights=self.roots**2))
        constant = np.ones((int(intercept), len(prior))) / np.linalg.norm(self.roots)
        family, y = self.family, sample.y
        likelihood = Likelihood(
            family, Basis(constant), slice(None), start, y, prior, family.landmarks(y), self.shape
        )
        return least_deviance(likelihood)

    def _test(self, explained: float, df: int) -> tuple[float, float]:
        """Test by the likelihood ratio, or by F where the dispersion is estimated."""
        ratio = np.maximum(explained, 0)
        if not self.family.estimates_dispersion:
            return ratio, special.chdtrc(df, ratio)
        statistic = ratio / df / self.sigma**2
        return statistic, special.fdtrc(df, self.df_residual, statistic)
