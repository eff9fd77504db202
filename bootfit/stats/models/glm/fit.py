"""Logistic regression. At its estimate it is a weighted least-squares fit, whose machinery it then shares."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import special
from scipy.special import expit

from bootfit.arrays import Bools, Floats
from bootfit.errors import FitError, SeparationError
from bootfit.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Fit, Targets
from bootfit.stats.models.glm.likelihood import Likelihood, row_information
from bootfit.stats.models.glm.refitter import NewtonRefitter
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.scheme import Scheme, Weights


@dataclass(frozen=True)
class LogisticFit(Fit):
    """Q and the residuals, which are Pearson's, are on the scale of each row's information."""

    log_odds: Floats

    @classmethod
    def of(cls, sample: Sample, working: Fit, log_odds: Floats) -> "LogisticFit":
        parts = {each.name: getattr(working, each.name) for each in fields(working)}
        return replace(cls(**parts, log_odds=log_odds), sample=sample)

    @property
    def sigma(self) -> float:
        return 1.0

    @property
    def fitted(self) -> Floats:
        return np.asarray(expit(self.log_odds))

    @property
    def root_weights(self) -> Floats:
        return np.sqrt(row_information(self.log_odds)) * self.sample.root_weights

    def refit(self, sample: Sample) -> Fit:
        return fit_logistic(sample)

    @cached
    def likelihood(self) -> "Likelihood":
        order = self.sampling.order
        return Likelihood.of(self.sample, self.q.T / self.root_weights, self.log_odds, order)

    @property
    def deviance(self) -> float:
        return self.likelihood.at_estimate

    @property
    def linear_predictor(self) -> Floats:
        return self.log_odds

    @property
    def classical_df(self) -> float:
        return np.inf

    def statistics(self, intercept: bool) -> FitStatistics:
        return _logistic_statistics(self, intercept)

    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        ratio = max(smaller.deviance - self.deviance, 0)
        return ratio, special.chdtrc(df, ratio)

    def refitter(self, scheme: Scheme) -> Refitter:
        assert isinstance(scheme, Weights)
        return NewtonRefitter(self, scheme, self.likelihood)

    def predictions_under(self, weights: Floats) -> Floats:
        """Under separation they are large, but finite."""
        values, shifts = self.likelihood.refit(weights[:, self.sampling.order], self._rows)
        return np.where(np.isnan(values), np.nan, self.log_odds + shifts @ self._rows.loadings.T)

    def predict(self, train: Bools, test: Bools) -> Floats:
        return np.asarray(self.predictions_under(train[None].astype(float))[0, test])

    @cached
    def _rows(self) -> Targets:
        return Targets(
            self.sample.x, self.log_odds, np.ascontiguousarray(self.q / self.root_weights[:, None])
        )


def fit_logistic(sample: Sample, names: Sequence[str] = ()) -> LogisticFit:
    """Raises `SeparationError`, naming the diverging coefficients, where no estimate exists."""
    plain, offset = fit_linear(sample), np.zeros(len(sample.y)) if sample.offset is None else sample.offset
    if not plain.rank:
        return LogisticFit.of(sample, plain, offset)
    likelihood = Likelihood.of(sample, plain.q.T / sample.root_weights, offset)
    targets = Targets(
        np.eye(sample.x.shape[1])[plain.kept], np.zeros(plain.rank), plain.transform[plain.kept]
    )
    values, shifts = likelihood.refit(np.ones((1, len(offset))), targets)
    if np.isinf(values).any():
        raise _separation([names[j] for j in plain.kept[np.isinf(values[0])] if names])
    if np.isnan(values).any():
        raise FitError(
            "The logistic fit did not converge.", hint="Rescale the offset, or drop nearly redundant terms."
        )
    log_odds = offset + shifts[0] @ likelihood.basis
    information = row_information(log_odds)
    response = log_odds + likelihood.signs * expit(-likelihood.signs * log_odds) / information
    working = fit_linear(replace(sample, y=response, weights=information * likelihood.weights))
    return LogisticFit.of(sample, working, log_odds)


def _separation(names: list[str]) -> SeparationError:
    named = ", ".join([name for name in names if name != "(Intercept)"] or names)
    cause = (
        f"The data are separated: {named:.300} can predict the outcome perfectly on some rows, "
        "and so has no finite estimate."
    )
    return SeparationError(
        cause, hint="Drop that term, or merge the levels in which every outcome is the same."
    )


def _logistic_statistics(fit: LogisticFit, intercept: bool) -> FitStatistics:
    """The statistic is the likelihood ratio against the intercept alone."""
    likelihood, slopes, offset = fit.likelihood, fit.rank - intercept, fit.sample.offset
    start = np.zeros(len(fit.q)) if offset is None else offset[fit.sampling.order]
    constant = np.ones((int(intercept), len(start))) / np.sqrt(likelihood.weights.sum())
    null_deviance = likelihood.least_deviance(constant, start)
    ratio = max(null_deviance - fit.deviance, 0) if slopes else np.nan
    return FitStatistics(
        statistic=ratio,
        p_value=special.chdtrc(slopes, ratio),
        log_lik=-fit.deviance / 2,
        aic=fit.deviance + 2 * fit.rank,
        bic=fit.deviance + np.log(len(start)) * fit.rank,
        df_residual=fit.df_residual,
        deviance=fit.deviance,
        null_deviance=null_deviance,
    )
