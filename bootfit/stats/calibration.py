"""The double bootstrap behind the calibrated interval."""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import FitError
from bootfit.stats.draws import Draws
from bootfit.stats.kernels.streams import Words
from bootfit.stats.sample import Drawn, Sample
from bootfit.stats.study import Study

OUTER = 1000
INNER = 320


def needed_levels(study: Study, number: int, stream: Words) -> Floats:
    """For each quantity, the level at which this resample's percentile interval just holds the estimate."""
    quantities, kept = study.quantities, study.fit.kept
    sample = _with_copies_apart(study.fit.sample, study.scheme.draw(stream))
    try:
        fit = study.fit.refit(replace(sample, x=sample.x[:, kept]))
    except FitError:  # a separated resample has no interval that holds the estimate
        return np.ones(len(quantities.names))
    if not (fit.rank and fit.df_residual):
        return np.full(len(quantities.names), np.nan)
    contrasts = quantities.linear.contrasts[:, kept]
    offsets = quantities.linear.estimates - contrasts @ study.fit.coefficients[kept]
    targets = fit.targets(np.where(fit.identifies(contrasts)[:, None], contrasts, np.nan), offsets)
    inner = study.scheme_on(fit).replicates(study.key(f"calibration {number}"), range(INNER), targets)
    return np.array(list(map(_needed_level, quantities.estimates, quantities.values(inner).T)))


def _needed_level(estimate: float, values: Floats) -> float:
    """Rescaled so that the kth of m values stands at k / (m + 1), which is where it falls on average."""
    draws = Draws(estimate, values)
    share = min(*draws.shares(estimate), 0.5)
    position = (1 + share * (draws.usable - 1)) / (draws.usable + 1) if share else 0
    return 1 - 2 * position if draws.usable > 1 else np.nan


def _with_copies_apart(sample: Sample, drawn: Drawn) -> Sample:
    copies = drawn.weights.astype(int)
    apart = replace(sample.take(np.repeat(drawn.rows, copies)), y=np.repeat(drawn.response, copies))
    if apart.cluster is None:
        return apart
    copy = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
    return replace(apart, cluster=apart.cluster * np.int64(copies.max()) + copy)
