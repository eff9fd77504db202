"""The best fit with some directions held, at the estimate's shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.glm import newton
from bootfit.stats.models.glm.information import Information
from bootfit.stats.models.glm.likelihood import Likelihood


@dataclass(frozen=True)
class Restricted:
    deviance: float
    scores: Floats
    information: Floats
    """Of the scores, once the free directions are allowed for."""
    log_nuisance: float
    """The log determinant of the free directions' information, which at the estimate is 0."""

    @classmethod
    def of(cls, likelihood: Likelihood, directions: Floats, gaps: Floats) -> Self:
        """The best fit that lies `gaps` back from the estimate along the orthonormal `directions`."""
        others = np.linalg.qr(directions.T, mode="complete")[0][:, len(directions) :].T
        basis = np.vstack([others, directions]) @ likelihood.basis
        free, held = slice(len(others)), slice(len(others), None)
        best = _best_predictor(likelihood.moved(basis[free], likelihood.start - gaps @ basis[held]))
        if np.isnan(best).any():
            return cls(np.nan, np.full(len(gaps), np.nan), np.full((len(gaps), len(gaps)), np.nan), np.nan)
        family, shape = likelihood.family, likelihood.shape
        scores = basis[held] @ (likelihood.own * family.rows(best, likelihood.y, shape)[0])
        weights = likelihood.own * family.information(np.array([best, likelihood.start]), shape)
        matrix = Information.of(likelihood.moved(basis, best), weights[:1]).matrices[0]
        explained = matrix[held, free] @ np.linalg.lstsq(matrix[free, free], matrix[free, held])[0]
        levels, levels_at_estimate = likelihood.level_sums(weights)
        log_nuisance = np.linalg.slogdet(matrix[free, free])[1] + np.log(levels / levels_at_estimate).sum()
        return cls(likelihood.deviance(best), scores, matrix[held, held] - explained, log_nuisance)


def least_deviance(likelihood: Likelihood) -> float:
    """NaN if there is no convergence."""
    return likelihood.deviance(_best_predictor(likelihood))


def _best_predictor(likelihood: Likelihood) -> Floats:
    shifts, weights = np.zeros((1, likelihood.width)), np.ones((1, len(likelihood.y)))
    if not newton.maximise(likelihood, weights, np.arange(1), shifts, np.array([likelihood.shape]))[0]:
        return np.full(len(likelihood.y), np.nan)
    return np.asarray(likelihood.start + likelihood.moves(shifts)[0])
