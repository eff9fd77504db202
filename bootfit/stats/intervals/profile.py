"""The values that a likelihood-ratio test does not reject (Venzon and Moolgavkar, 1988)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.intervals.method import Method, Pair
from bootfit.stats.logistic import LogisticFit

_MOST_STEPS = 50
_STRIDE, _NEAR_ESTIMATE = 4.0, 0.1
_CERTAIN = 38.0  # the normal tail past this is not a double


@dataclass(frozen=True)
class Profile(Method):
    fit: LogisticFit
    estimate: float
    loadings: Floats

    def bounds(self, level: float) -> Pair:
        score, error = ndtri((1 + level) / 2), np.linalg.norm(self.loadings)
        lower, upper = (float(self.estimate + error * self._reach(side * score)) for side in (-1, 1))
        return lower, upper

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        """A far value is approached in doubling strides, and given up once its p-value is surely 0."""
        far, near = float((value - self.estimate) / np.linalg.norm(self.loadings)), _STRIDE
        while near < abs(far) and abs(self._signed_root(np.copysign(near, far))) < _CERTAIN:
            near *= 2
        score = self._signed_root(np.copysign(min(near, abs(far)), far))
        return ndtr(score), ndtr(-score)

    @cached
    def _directions(self) -> Floats:
        """In log odds: the direction that moves the quantity by a standard error, then those that keep it."""
        rotation = np.linalg.qr(self.loadings[:, None], mode="complete")[0]
        return np.asarray((rotation * np.sign(rotation[:, 0] @ self.loadings)).T @ self.fit.likelihood.basis)

    def _signed_root(self, steps: float) -> float:
        """Of the deviance that is lost by holding the quantity `steps` standard errors from its estimate."""
        if not steps:
            return 0.0
        likelihood = self.fit.likelihood
        deviance = likelihood.least_deviance(
            self._directions[1:], likelihood.start + steps * self._directions[0]
        )
        return float(np.copysign(np.sqrt(np.maximum(deviance - self.fit.deviance, 0)), steps))

    def _reach(self, score: float) -> float:
        """By secants, as the signed root is nearly a straight line."""
        last, last_root, steps = 0.0, self._signed_root(0.0), score
        for _ in range(_MOST_STEPS):
            root = self._signed_root(steps)
            if abs(root - score) < 1e-8:
                return steps
            move, longest = (score - root) * np.divide(steps - last, root - last_root), max(abs(steps), 1)
            outward = np.clip(move * np.sign(score), -0.75 * longest, 3 * longest)
            last, last_root, steps = steps, root, steps + float(outward * np.sign(score))
        return np.nan


@dataclass(frozen=True)
class Saddlepoint(Profile):
    """Barndorff-Nielsen's r*: the signed root, corrected for skew and for a bias away from 0."""

    def _signed_root(self, steps: float) -> float:
        near = abs(steps) < _NEAR_ESTIMATE  # where the correction is 0 / 0, but hardly changes
        root, correction = self._root_and_correction(np.copysign(_NEAR_ESTIMATE, steps) if near else steps)
        root = super()._signed_root(steps) if near else root
        return root + correction if np.isfinite(correction) else root

    def _root_and_correction(self, steps: float) -> Pair:
        direction = self.loadings / np.linalg.norm(self.loadings)
        restricted = self.fit.likelihood.restricted(direction[None], np.array([-steps]))
        root = np.copysign(np.sqrt(np.maximum(restricted.deviance - self.fit.deviance, 0)), steps)
        return root, (np.log(steps / root) - np.linalg.slogdet(restricted.nuisance)[1] / 2) / root
