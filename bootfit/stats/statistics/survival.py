"""The product-limit curve (Kaplan and Meier, 1958), what is read from it, and Harrell's concordance.

Each statistic sorts its rows once, and gives a function of the units' weights.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.survival import concordant_shares, product_limit

OfWeights = Callable[[Floats], Floats]
_SAME = 1.5e-8
"""Times that differ by this share are tied, and a survival this near a half is a half, as in R."""
_SAME_RISK = 1e-13


class ProductLimit:
    def __init__(
        self,
        times: Floats,
        events: Floats,
        prior: Floats,
        units: Ints,
        until: float = np.inf,
        starts: Floats | None = None,
    ) -> None:
        """A row that enters late is taken out of the earlier risk sets by one of negative weight."""
        if starts is not None:
            late = np.isfinite(starts)
            times, events = np.append(times, starts[late]), np.append(events, np.zeros(late.sum()))
            prior, units = np.append(prior, -prior[late]), np.append(units, units[late])
        distinct, ranks = _ranked(times, _SAME)
        keys = 2 * ranks + (events == 0)
        order = np.argsort(keys, kind="stable")
        steps = np.unique(ranks[(events != 0) & (times <= until * (1 + _SAME))])
        self.times = np.append(0.0, distinct[steps])
        """0, and each time with an event."""
        self._rows = units[order], prior[order]
        self._runs = keys[order].searchsorted(2 * steps), keys[order].searchsorted(2 * steps + 1)

    def curves(self, drawn: Floats) -> Floats:
        """The survival from each of its `times` on. It is carried forward past a resample's last row."""
        curves, at_risk = np.empty((len(drawn), len(self.times))), np.empty(len(self._rows[0]) + 1)
        product_limit(np.ascontiguousarray(drawn), *self._rows, *self._runs, at_risk, curves)
        return curves


def survival(columns: Sequence[Floats], prior: Floats, units: Ints, time: float) -> OfWeights:
    limit = ProductLimit(columns[0], columns[1], prior, units, time)
    return lambda drawn: limit.curves(drawn)[:, -1].copy()


def restricted_mean(columns: Sequence[Floats], prior: Floats, units: Ints, time: float) -> OfWeights:
    limit = ProductLimit(columns[0], columns[1], prior, units, time)
    widths = np.diff(limit.times, append=time)
    return lambda drawn: np.vecdot(limit.curves(drawn), widths)


def median(columns: Sequence[Floats], prior: Floats, units: Ints, _at: float) -> OfWeights:
    """Where the curve rests on a half before it falls again, it is the middle of that stretch."""
    limit = ProductLimit(columns[0], columns[1], prior, units)
    times = np.append(limit.times, np.inf)

    def compute(drawn: Floats) -> Floats:
        curves = limit.curves(drawn)
        reaches, passes = (times[np.count_nonzero(curves >= 0.5 + gap, axis=1)] for gap in (_SAME, -_SAME))
        return np.asarray(np.where(np.isinf(passes), reaches, (reaches + passes) / 2) * curves[:, 0])

    return compute


def concordance(columns: Sequence[Floats], prior: Floats, units: Ints, _at: float) -> OfWeights:
    times, events, risks = columns
    keys, ranks = 2 * _ranked(times, _SAME)[1] + (events == 0), _ranked(risks, _SAME_RISK)[1] + 1
    order = np.argsort(-keys)
    ends = np.flatnonzero(np.diff(keys[order], append=-1)) + 1
    rows, size = (units[order], prior[order], events[order], ranks[order]), ranks.max() + 1

    def compute(drawn: Floats) -> Floats:
        shares = np.empty(len(drawn))
        concordant_shares(np.ascontiguousarray(drawn), *rows, ends, np.empty((2, size)), shares)
        return shares

    return compute


def trials_of_survival(columns: Sequence[Floats], prior: Floats, units: Ints, time: float) -> float:
    """The units still at risk, over the survival until then (Peto and others, 1977)."""
    times = columns[0]
    time = min(time, times.max()) * (1 - 2 * _SAME)
    before = survival(columns, prior, np.zeros(len(units), np.int64), time)(np.ones((1, 1)))[0]
    return _effective(prior * (times >= time), units) / float(before)


def trials_of_concordance(columns: Sequence[Floats], prior: Floats, units: Ints, _at: float) -> float:
    return _effective(prior * columns[1], units)


def _effective(weights: Floats, units: Ints) -> float:
    """How many units of equal weight would tell as much."""
    totals = np.bincount(units, weights)
    return float(totals.sum() ** 2 / (totals @ totals)) if totals.any() else 0.0


def _ranked(values: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """The values that differ by more than rounding, and each one's place among those."""
    distinct, places = np.unique(values, return_inverse=True)
    is_new = np.append(True, np.diff(distinct) > tolerance * np.abs(distinct[1:]))
    return distinct[is_new], np.cumsum(is_new)[places] - 1
