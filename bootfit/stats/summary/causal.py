"""What a result says of a staggered treatment, and of weights that were learnt."""

from collections.abc import Iterator

import numpy as np

from bootfit.contract.results import Note, Staggering
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.listing import Listing
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.testing.hypotheses import Tested
from bootfit.stats.testing.methods import conclude_test
from bootfit.stats.testing.planning import plan_unasked

_MANY_FAILED = 0.25


def staggering(intervals: IntervalPlan, chunks: Chunks, notes: list[Note]) -> dict[str, Staggering]:
    listing, found = intervals.listing, {}
    for name, (described, earlier) in listing.staggered.items():
        sound, test = [quantity for quantity in earlier if not quantity.flaw], None
        if sound:
            test = conclude_test(Tested(plan_unasked(listing, sound), intervals, chunks))[0]
            test = None if test.p_value is None else test
        if test and test.p_value is not None and test.p_value < 1 - listing.spec.level:
            message = (
                f"Units were already moving apart before {described.treatment} started "
                f"(p = {test.p_value:.2g}), so the adoption rows may show that trend and not its effect."
            )
            notes.append(Note(code="earlier_periods", message=message))
        found[name] = described.model_copy(update={"earlier_periods": test})
    return found


def uncalibrated(listing: Listing, chunks: Chunks) -> int:
    return int(np.isnan(chunks.replicates(listing.calibrated)).sum()) if listing.calibrated else 0


def weighting_notes(listing: Listing, failed: int, replicates: int) -> Iterator[Note]:
    if listing.propensity:
        yield from listing.propensity.notes()
    if failed:
        message = (
            f"{failed:,} of {replicates:,} resamples cannot reach the totals of calibrate, and do not count."
        )
        if failed > _MANY_FAILED * replicates:
            message += " That is over a quarter, so the intervals may be too narrow. Merge small levels."
        yield Note(code="calibration_failed", message=message)
