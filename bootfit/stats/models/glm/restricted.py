"""The best fit with some directions held, at the estimate's shape."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.models.glm import newton
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.quasi_newton import settle

_NOISE = 3.0
"""This is looser than a replicate's, as the deviance's error is the square of the fit's."""


@dataclass(frozen=True)
class Restricted:
    deviance: float
    scores: Floats
    information: Floats
    """This is the scores' variance, once the free directions are allowed for."""
    log_nuisance: float
    """This is the log determinant of the free directions' information, which at the estimate is 0."""

    @classmethod
    def of(cls, likelihood: Likelihood, directions: Floats, gaps: Floats) -> Self:
        """Find the best fit that lies `gaps` back from the estimate along the orthonormal `directions`."""
        best = held_predictor(likelihood, directions, gaps)
        if np.isnan(best).any():
            return cls(np.nan, np.full(len(gaps), np.nan), np.full((len(gaps), len(gaps)), np.nan), np.nan)
        family, shape, basis = likelihood.family, likelihood.shape, likelihood.basis
        gradients = likelihood.prior * family.rows(best, likelihood.y, shape)[0]
        weights = likelihood.prior * family.information(best, shape)[None]
        matrix = basis.information(weights).matrices[0]
        # With the identity in place of the held directions, it has the free ones' determinant and inverse.
        across = matrix @ directions.T
        held = directions @ across
        across -= directions.T @ held
        free = (
            matrix - across @ directions - directions.T @ (across.T + (held - np.eye(len(gaps))) @ directions)
        )
        sign, log_nuisance = np.linalg.slogdet(free)
        solved = np.linalg.solve(free, across) if sign > 0 else np.linalg.lstsq(free, across)[0]
        log_nuisance += np.log(basis.level_sums(weights) / likelihood.level_masses).sum()
        scores = directions @ basis.scores(gradients[None])[0, : basis.rank]
        return cls(likelihood.deviance(best), scores, held - across.T @ solved, log_nuisance)


def held_predictor(likelihood: Likelihood, directions: Floats, gaps: Floats) -> Floats:
    """Find that fit's linear predictor, or NaN if there is no convergence."""
    basis, shifts = likelihood.basis, (-gaps @ directions)[None]
    if basis.width == basis.rank and _settle(likelihood, directions, shifts):
        return np.asarray(likelihood.start + basis.moves(shifts)[0])
    others = np.linalg.qr(directions.T, mode="complete")[0][:, len(directions) :].T
    start = likelihood.start - gaps @ directions @ basis.columns
    return _best_predictor(replace(likelihood, basis=basis.turned(others), start=start))


def _settle(likelihood: Likelihood, directions: Floats, shifts: Floats) -> bool:
    """Take quasi-Newton steps at right angles to the `directions`, from the estimate's information."""
    weights, shapes, one = np.ones((1, len(likelihood.y))), np.array([likelihood.shape]), np.arange(1)

    def scores_at(_: Ints, at: Floats) -> tuple[Floats, Bools]:
        scores = likelihood.basis.scores(
            likelihood.derivatives(likelihood.basis.moves(at), weights, shapes)[0]
        )
        return scores - scores @ directions.T @ directions, np.ones(1, bool)

    return bool(
        settle(scores_at, one, shifts, lambda _, scores: scores, scores_at(one, shifts)[0], _NOISE)[0]
    )


def least_deviance(likelihood: Likelihood) -> float:
    """Give NaN if there is no convergence."""
    return likelihood.deviance(_best_predictor(likelihood))


def _best_predictor(likelihood: Likelihood) -> Floats:
    shifts, weights = np.zeros((1, likelihood.basis.width)), np.ones((1, len(likelihood.y)))
    if not newton.maximise(likelihood, weights, np.arange(1), shifts, np.array([likelihood.shape]))[0]:
        return np.full(len(likelihood.y), np.nan)
    return np.asarray(likelihood.start + likelihood.basis.moves(shifts)[0])
