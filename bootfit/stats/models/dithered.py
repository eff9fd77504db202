"""A tied fit's refits with its ties spread out, as if they were refits of the fit itself."""

from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Targets
from bootfit.stats.models.refitter import Refits, Refitter


@dataclass(frozen=True)
class Dithered:
    tied: Refitter
    targets: Targets

    def refit(self, streams: Words) -> Refits:
        targets = replace(self.targets, estimates=self.targets.at(self._shift))
        refits = self._refitter.refit(streams, targets)
        return Refits(refits.values, refits.shifts + self._shift)

    @cached
    def _refitter(self) -> Refitter:
        return self.tied.dithered()

    @cached
    def _shift(self) -> Floats:
        """This leads from the tied fit to the dithered one, in Q's coordinates."""
        fit = self.tied.fit
        moves = fit.sample.x @ (self._refitter.fit.coefficients - fit.coefficients)
        return np.asarray((moves * fit.root_weights) @ fit.q)
