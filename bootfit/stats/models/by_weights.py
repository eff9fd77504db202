"""Refit any model under weights that are handed to it, a row at a time."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.refitter import Refits
from bootfit.stats.resampling.handed import Handed


class ByWeights:
    def __init__(self, fit: Fit) -> None:
        sample = replace(fit.sample, cluster=None, ways=(), strata=None, stratum_sizes=None)
        by_row = (
            fit if fit.sample.cluster is None and fit.sample.strata is None else replace(fit, sample=sample)
        )
        self.refitter = by_row.refitter(Handed(by_row))
        self._clips = not fit.takes_negative_weights
        self._targets = fit.targets(fit.own_contrasts())

    def refit(self, multipliers: Floats) -> Refits:
        """`multipliers` are of the fit's own weights. A replicate with none, or with a NaN, is all NaN."""
        multipliers = np.maximum(multipliers, 0) if self._clips and multipliers.min() < 0 else multipliers
        totals = multipliers.sum(axis=1)
        unusable = ~(np.isfinite(totals) & (totals > 0))
        if unusable.any():
            multipliers = np.where(unusable[:, None], 1.0, multipliers)
        refits = self.refitter.refit(np.ascontiguousarray(multipliers).view(np.uint64), self._targets)
        refits.values[unusable] = refits.shifts[unusable] = np.nan
        if refits.extras is not None:
            refits.extras[unusable] = np.nan
        return refits
