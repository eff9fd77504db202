"""Refits by maximum likelihood under new weights."""

from dataclasses import dataclass

import numpy as np

from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.refitter import Refits, WeightedRefitter


@dataclass(frozen=True)
class NewtonRefitter(WeightedRefitter):
    likelihood: Likelihood

    @property
    def block(self) -> int:
        """A refit needs its weights whole."""
        return min(64, max(1, 2**18 // len(self.fit.q)))

    @property
    def cost(self) -> float:
        return 5000 + len(self.fit.q) * (30 + 3 * self.fit.rank + self.fit.rank**2 / 5)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        covariances = np.empty((len(streams), self.fit.rank, self.fit.rank)) if studentized else None
        weights = self.scheme.row_weights(streams)[:, self.fit.sampling.order]
        return Refits(self.likelihood.refit(weights, targets, covariances)[0], covariances)
