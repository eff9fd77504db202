"""The values that a likelihood-ratio test does not reject (Venzon and Moolgavkar, 1988)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.restricted import held_predictor

BY_LIKELIHOOD = frozenset({Capability.LIKELIHOOD, Capability.INDEPENDENT_UNITS, Capability.UNCLUSTERED})
"""What a method needs that takes each row for an independent draw from the model."""
_MOST_STEPS = 50
_STRIDE = 4.0
_CERTAIN = 38.0  # the normal tail past this is not a double


@dataclass(frozen=True)
class Profile(ConfidenceCurve):
    likelihood: Likelihood
    estimate: float
    loadings: Floats

    @classmethod
    def of(cls, subject: Bootstrapped) -> ConfidenceCurve:
        likelihood, quantity = subject.study.fit.likelihood, subject.quantity
        assert likelihood
        return through_function(quantity, cls(likelihood, quantity.estimate, quantity.loadings))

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
    def _direction(self) -> Floats:
        return np.asarray(self.loadings / np.linalg.norm(self.loadings))[None]

    def _signed_root(self, steps: float) -> float:
        """Of the deviance that is lost by holding the quantity `steps` standard errors from its estimate."""
        if not steps:
            return 0.0
        deviance = self.likelihood.deviance(
            held_predictor(self.likelihood, self._direction, np.array([-steps]))
        )
        return float(np.copysign(np.sqrt(np.maximum(deviance - self.likelihood.at_estimate, 0)), steps))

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


METHOD = IntervalMethod(
    description=lambda _: "profile likelihood intervals",
    curve=Profile.of,
    needs=BY_LIKELIHOOD,
    uses_replicates=False,
)
