"""The percentile interval at the level that covers in a double bootstrap (Loh, 1987; Beran, 1987)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.errors import FitError
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable, halved, tail_shares
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.sample import Drawn, Sample
from bootfit.stats.names import CALIBRATION, VALUES
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study

OUTER = 1000
INNER = 320


@dataclass(frozen=True)
class Calibrated(Percentile):
    needed: Draws
    """For each outer resample, the level at which its own percentile interval just holds the estimate."""

    def shares(self, level: float) -> Pair:
        calibrated = self.needed.quantile(level)
        if not (1 - calibrated) / 2 * self.draws >= 1:
            raise Unavailable("the level that would cover is past what the replicates can resolve")
        return tail_shares(calibrated)

    def errors(self, level: float) -> Pair:
        from_level, replicates = self.needed.quantile_error(level) / 2, self.replicates
        shares = self.shares(level)
        low, high = (
            replicates.slope(share) * np.hypot(replicates.share_error(share), from_level) for share in shares
        )
        return low, high

    def reducible_errors(self, level: float, errors: Pair) -> Pair:
        """The double bootstrap has a fixed size, so more replicates cannot lessen its share."""
        return super().errors(level)

    def tails(self, value: float) -> Pair:
        up_to, down_to = self.replicates.shares(value)
        return halved(self.needed.shares(1 - 2 * min(up_to, down_to))[1], down_to - up_to)


def needed_levels(study: Study, quantities: Sequence[Quantity], number: int, stream: Words) -> Floats:
    """For each quantity, the level at which this resample's percentile interval just holds the estimate."""
    targets, kept = study.coefficients.targets, study.fit.kept
    sample = _with_copies_apart(study.fit.sample, study.refitter.draw(stream))
    try:
        fit, contrasts = study.fit.refit_kept(sample, targets.contrasts)
    except FitError:  # a separated resample has no interval that holds the estimate
        return np.ones(len(quantities))
    if not (fit.rank and fit.df_residual):
        return np.full(len(quantities), np.nan)
    offsets = targets.estimates - contrasts @ study.fit.coefficients[kept]
    refitter, key = fit.refitter(replace(study.scheme, fit=fit)), study.key(f"calibration {number}")
    inner = refitter.replicates(key, range(INNER), fit.targets(contrasts, offsets))
    return np.array(
        [_needed_level(quantity.estimate, quantity.from_targets(inner)) for quantity in quantities]
    )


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


def _work(study: Study, quantities: Sequence[Quantity]) -> Work:
    def compute(number: int, stream: Words) -> Arrays:
        return {VALUES: needed_levels(study, quantities, number, stream)[None]}

    cost = 1e6 + INNER * study.refitter.cost + 20 * study.fit.sample.x.size
    return Work(
        study.qualified(CALIBRATION),
        study.key(CALIBRATION),
        compute,
        lambda _: OUTER,
        1,
        cost,
        len(quantities),
    )


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    place = subject.place("calibrated")
    assert place is not None
    return Calibrated(subject.draws, Draws(0, subject.column(CALIBRATION, place)))


METHOD = IntervalMethod(
    description=lambda _: "percentile intervals calibrated by a double bootstrap (Beran 1987)",
    curve=_curve,
    needs=frozenset({Capability.WHOLE_COPIES}),
    work=_work,
)
