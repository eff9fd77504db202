"""Refit any model on its distinct rows alone."""

from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import Fit, Targets
from bootfit.stats.models.refitter import Refits, Refitter, WeightedRefitter
from bootfit.stats.resampling.multinomial import OfRepeats, PerCopy


@dataclass(frozen=True)
class Merged(WeightedRefitter):
    fit: Fit
    scheme: OfRepeats

    @property
    def block(self) -> int:
        return self._inner.block

    @property
    def cost(self) -> float:
        return self._inner.cost + 40 * np.count_nonzero(self.scheme.repeats.counts > 1)

    def refit(self, streams: Words, targets: Targets, studentized: bool = False) -> Refits:
        contrasts = targets.contrasts[:, self.fit.kept]
        found = self._inner.refit(
            streams, Targets(contrasts, targets.estimates, contrasts @ self._inner.fit.transform)
        )
        return replace(found, shifts=found.shifts @ self._turn)

    @cached
    def _inner(self) -> Refitter:
        """Its fit is the same one, as a row's weight there counts its copies."""
        repeats = self.scheme.repeats
        sample = self.fit.sample.take(repeats.firsts)
        merged = self.fit.refit_kept(
            replace(sample, weights=sample.row_weights * repeats.counts, copies=None),
            self.fit.own_contrasts(),
        )[0]
        return merged.refitter(PerCopy(merged, self.scheme))

    @cached
    def _turn(self) -> Floats:
        """It takes shifts of that fit's coordinates to some of this one's with the same coefficients."""
        scale = self.fit.scale[self.fit.kept, None]
        return np.asarray(
            np.linalg.lstsq(self.fit.transform[self.fit.kept] * scale, self._inner.fit.transform * scale)[0].T
        )
