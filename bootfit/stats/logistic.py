"""Logistic regression. At its estimate it is a weighted least-squares fit, whose machinery it then shares."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import expit, log_expit

from bootfit.arrays import Floats, Ints
from bootfit.errors import FitError, SeparationError
from bootfit.stats.cached import cached
from bootfit.stats.fit import Fit, Targets, fit_linear
from bootfit.stats.kernels.newton import maximise, refit_block
from bootfit.stats.sample import Sample

_EXTREME_LOG_ODDS = 100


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
        return np.sqrt(_information(self.log_odds)) * self.sample.root_weights

    def refit(self, sample: Sample) -> Fit:
        return fit_logistic(sample)

    @cached
    def likelihood(self) -> "Likelihood":
        order = self.units.order
        return Likelihood.of(self.sample, self.q.T / self.root_weights, self.log_odds, order)

    @cached
    def deviance(self) -> float:
        return self.likelihood.deviance(self.likelihood.start * self.likelihood.signs)


@dataclass(frozen=True)
class Likelihood:
    """The rows as the kernel takes them."""

    basis: Floats
    start: Floats
    signs: Floats
    weights: Floats
    cluster: Ints

    @classmethod
    def of(
        cls, sample: Sample, basis: Floats, start: Floats, order: Ints | slice = slice(None)
    ) -> "Likelihood":
        cluster = np.empty(0, np.int64) if sample.cluster is None else sample.cluster[order].astype(np.int64)
        signs, weights = 2 * sample.y - 1, np.square(sample.root_weights)
        return cls(
            np.ascontiguousarray(basis[:, order]),
            np.array(start[order]),
            signs[order],
            weights[order],
            cluster,
        )

    def refit(
        self, weights: Floats, targets: Targets, covariances: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The targets and the shift of the coordinates, for each row of `weights`."""
        room = np.empty((0, 0, 0)) if covariances is None else covariances
        return refit_block(
            self.basis, self.start, self.signs, self.weights, np.ascontiguousarray(weights),
            np.ascontiguousarray(targets.loadings), targets.estimates, self.cluster, room,
        )  # fmt: skip

    def deviance(self, margins: Floats) -> float:
        return float(-2 * self.weights @ log_expit(margins))

    def least_deviance(self, free: Floats, start: Floats) -> float:
        """From the log odds `start`, moving only along the rows of `free`."""
        margins = start * self.signs
        shift = maximise(free * self.signs, margins, self.weights)[0] if len(free) else np.zeros(1)
        return np.nan if np.isnan(shift).any() else self.deviance(margins)

    def restricted(self, directions: Floats, gaps: Floats) -> "Restricted":
        """The best fit that lies `gaps` back from the estimate along the orthonormal `directions`."""
        free = np.linalg.qr(directions.T, mode="complete")[0][:, len(directions) :].T @ self.basis
        held = directions @ self.basis
        margins = (self.start - gaps @ held) * self.signs
        if len(free):
            maximise(free * self.signs, margins, self.weights)
        curvatures, pulls = self.weights * _information(margins), self.weights * self.signs * expit(-margins)
        nuisance = (free * curvatures) @ free.T
        held -= np.linalg.lstsq(nuisance, (free * curvatures) @ held.T)[0].T @ free
        return Restricted(self.deviance(margins), held @ pulls, (held * curvatures) @ held.T, nuisance)


@dataclass(frozen=True)
class Restricted:
    deviance: float
    scores: Floats
    information: Floats
    """Of the scores, once the free directions are allowed for."""
    nuisance: Floats
    """The free directions' information, which at the estimate is the identity."""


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
    information = _information(log_odds)
    response = log_odds + likelihood.signs * expit(-likelihood.signs * log_odds) / information
    working = fit_linear(replace(sample, y=response, weights=information * likelihood.weights))
    return LogisticFit.of(sample, working, log_odds)


def _information(log_odds: Floats) -> Floats:
    bounded = np.clip(log_odds, -_EXTREME_LOG_ODDS, _EXTREME_LOG_ODDS)
    return np.asarray(expit(bounded) * expit(-bounded))


def _separation(names: list[str]) -> SeparationError:
    named = ", ".join([name for name in names if name != "(Intercept)"] or names)
    cause = (
        f"The data are separated: {named:.300} can predict the outcome perfectly on some rows, "
        "and so has no finite estimate."
    )
    return SeparationError(
        cause, hint="Drop that term, or merge the levels in which every outcome is the same."
    )
