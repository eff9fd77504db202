"""The half-panel jackknife (Dhaene and Jochmans, 2015).

Nickell's bias is about twice as large in half the periods. So twice the estimate, less the mean of the two
halves' estimates, is nearly free of it.
"""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.stats.models.autoregressive import lag_columns
from bootfit.stats.models.fit import Fit


def halves(design: Design, fit: Fit) -> list[tuple[Fit, Ints]]:
    """Fit the earlier and the later half of the series, and give their rows too."""
    assert design.series is not None
    sizes, order = np.bincount(design.series), np.argsort(design.series, kind="stable")
    position = np.empty(len(order), np.int64)
    position[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    earlier = position < (sizes // 2)[design.series]
    return [
        (_fit_half(design, fit, rows), rows) for rows in (np.flatnonzero(earlier), np.flatnonzero(~earlier))
    ]


def _fit_half(design: Design, fit: Fit, rows: Ints) -> Fit:
    hint = "Get longer series. For the biased estimate, set bias_correction: none."
    sample, lags = fit.sample.take(rows), np.eye(len(design.names))[lag_columns(design)]
    if sample.strata is not None:
        sample = replace(sample, strata=renumbered(sample.strata))
    try:
        half = fit.refit(sample) if len(rows) else None
    except FitError:
        half = None
    if half is None or half.df_residual < 1 or not half.identifies(lags).all():
        raise FitError(
            "The lagged response's bias cannot be corrected: half of each series is too little to fit.",
            hint=hint,
        )
    return half


def corrected(whole: Floats, earlier: Floats, later: Floats) -> Floats:
    return 2 * whole - (earlier + later) / 2
