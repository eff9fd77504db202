"""What the studies read from a result's row, and how they set it against the estimates' true spread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks import simulation
from bootfit.contract.results import Result, Term

CAUTIONS = {
    *("few_rows", "few_clusters", "skewed_errors", "separation", "thin_tail"),
    *("persistent_series", "uneven_series", "near_unit_root", "weak_instruments"),
    *("poor_overlap", "calibration_failed", "hazards_not_proportional", "linked_rows"),
}
_NORMAL_IQR = 1.349


@dataclass(frozen=True)
class Reading:
    """One quantity on one dataset. A number that the result lacks is NaN."""

    estimate: float
    sd: float
    sd_is_interquartile: bool
    effective_df: float
    method: str
    recommended: tuple[float, float]
    percentile: tuple[float, float]
    cautioned: bool

    @property
    def has_interval(self) -> bool:
        """Two missing ends are the whole line if the row has an SD, and otherwise no interval at all."""
        return bool(np.isfinite(self.estimate) and (self.sd > 0 or np.isfinite(self.recommended).any()))


def read(result: Result, row: Term) -> Reading:
    estimate, sd, effective_df = np.array([row.estimate, row.sd, row.effective_df], float)
    return Reading(
        estimate=estimate,
        sd=sd,
        sd_is_interquartile=row.sd_type == "interquartile",
        effective_df=effective_df,
        method=row.recommended,
        recommended=simulation.ends(row.intervals[row.recommended]),
        percentile=simulation.ends(row.intervals["percentile"]),
        cautioned=any(
            note.code in CAUTIONS and (not note.rows or row.term in note.rows) for note in result.notes
        ),
    )


def median(values: Sequence[float]) -> float:
    """The median of the values that are not NaN, or NaN if there are none."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.median(known)) if known else np.nan


@np.errstate(divide="ignore", invalid="ignore")
def relative_width(widths: Sequence[float], estimates: Sequence[float]) -> float:
    """The median width over the distance between the estimates' 2.5 and 97.5% quantiles."""
    lower, upper = np.nanquantile(estimates, [0.025, 0.975])
    return float(median(widths) / (upper - lower))


@np.errstate(divide="ignore", invalid="ignore")
def relative_sd(readings: Sequence[Reading]) -> float:
    """The median of the SDs over the estimates' own spread, measured as each row measures it."""
    estimates = [reading.estimate for reading in readings]
    lower, upper = np.nanquantile(estimates, [0.25, 0.75])
    true_sd, interquartile = np.nanstd(estimates, ddof=1), (upper - lower) / _NORMAL_IQR
    return median([row.sd / (interquartile if row.sd_is_interquartile else true_sd) for row in readings])
