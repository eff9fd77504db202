"""A fit's likelihood, under new weights or with some directions held."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from bootfit.arrays import Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.newton import maximise, refit_block
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.sample import Sample

_EXTREME_LOG_ODDS = 100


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

    @cached
    def at_estimate(self) -> float:
        """The deviance."""
        return self.deviance(self.start * self.signs)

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
        curvatures, pulls = (
            self.weights * row_information(margins),
            self.weights * self.signs * expit(-margins),
        )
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


def row_information(log_odds: Floats) -> Floats:
    bounded = np.clip(log_odds, -_EXTREME_LOG_ODDS, _EXTREME_LOG_ODDS)
    return np.asarray(expit(bounded) * expit(-bounded))
