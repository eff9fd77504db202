"""A quantity's intervals as the result gives them, with a note for each that is missing."""

from dataclasses import dataclass

import numpy as np

from bootfit.contract.results import Interval
from bootfit.contract.spec import IntervalName
from bootfit.stats.intervals.curve import ConfidenceCurve, Unavailable
from bootfit.stats.intervals.method import Bootstrapped

NO_INTERVAL = Interval(lower=None, upper=None, mc_error=(None, None))
_SETTLED = 0.01
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Found:
    interval: Interval = NO_INTERVAL
    curve: ConfidenceCurve | None = None
    missing: str | None = None
    """Why there is no interval."""
    settled: bool = True
    """More replicates would move neither end by 1% of the interval."""

    @property
    def is_unbounded(self) -> bool:
        return self.curve is not None and (self.interval.lower is None or self.interval.upper is None)


def find_interval(subject: Bootstrapped, name: IntervalName, level: float | None = None) -> Found:
    """At the spec's level, unless another is given."""
    level = level or subject.listing.spec.level
    try:
        curve = subject.curve(name)
        (lower, upper), errors = curve.bounds(level), curve.errors(level)
    except Unavailable as reason:
        return Found(missing=str(reason))
    if subject.quantity.is_tied and np.isclose(lower, upper, rtol=_ROUNDING, atol=0):
        return Found(missing="ties in the response put both its ends at one value")
    lower, upper = np.clip([lower, upper], *subject.quantity.range)
    unsettled = upper > lower and np.max(curve.reducible_errors(level, errors)) >= _SETTLED * (upper - lower)
    low, high = np.where(np.isfinite([lower, upper]), errors, np.nan)
    return Found(Interval(lower=lower, upper=upper, mc_error=(low, high)), curve, settled=not unsettled)
