"""Barndorff-Nielsen's r*: the likelihood's signed root, corrected for skew and for a bias away from 0.

The correction is that for a canonical link. It is approximate for the probit, and still covers better there.
"""

from dataclasses import dataclass

import numpy as np

from bootfit.stats.intervals.curve import Pair
from bootfit.stats.intervals.method import IntervalMethod
from bootfit.stats.intervals.profile import BY_LIKELIHOOD, Profile
from bootfit.stats.models.glm.restricted import Restricted

_NEAR_ESTIMATE = 0.1


@dataclass(frozen=True)
class Saddlepoint(Profile):
    def _signed_root(self, steps: float) -> float:
        near = abs(steps) < _NEAR_ESTIMATE  # where the correction is 0 / 0, but hardly changes
        root, correction = self._root_and_correction(np.copysign(_NEAR_ESTIMATE, steps) if near else steps)
        root = super()._signed_root(steps) if near else root
        return root + correction if np.isfinite(correction) else root

    def _root_and_correction(self, steps: float) -> Pair:
        restricted = Restricted.of(self.likelihood, self._direction, np.array([-steps]))
        root = np.copysign(np.sqrt(np.maximum(restricted.deviance - self.likelihood.at_estimate, 0)), steps)
        return root, (np.log(steps / root) - restricted.log_nuisance / 2) / root


METHOD = IntervalMethod(
    description=lambda _: "intervals from the modified likelihood root r* (Barndorff-Nielsen 1986)",
    curve=Saddlepoint.of,
    needs=BY_LIKELIHOOD,
    uses_replicates=False,
)
