"""Which of a schedule's watched quantities are decided, from a run's estimates and the evidence before it."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Literal

from bootfit.anytime import stretch
from bootfit.contract.resources import Anytime, Estimate
from bootfit.contract.results import Answer
from bootfit.formula.coefficients import squeezed
from bootfit.store.changes import Estimates

_LARGE_SAMPLE = {"percentile", "basic", "bca", "normal", "dithered"}
"""The intervals that take the replicates' spread as known, however few the units."""


class Evidence(Answer):
    first_rows: int
    anytime: dict[str, Anytime]


def stored_anytime(evidence: str | None) -> dict[str, Anytime] | None:
    """A run's watched quantities, with the contradicted ones first."""
    if not evidence:
        return None
    anytime = Evidence.model_validate_json(evidence).anytime
    return dict(sorted(anytime.items(), key=lambda named: not named[1].contradicted))


def weigh(
    estimates: Estimates,
    watch: Mapping[str, float] | None,
    when: datetime,
    before: Evidence | None,
    rebased: Collection[str] = (),
) -> Evidence:
    """A decision stands, unless its quantity is one of `rebased` and so now means something else."""
    units, watched = estimates.units or 1, _watched(estimates, watch)
    rows = estimates.rows_used or units
    first_rows, earlier = (before.first_rows, before.anytime) if before else (rows, {})
    anytime = {}
    for name, (estimate, value) in watched.items():
        lower = upper = None
        if estimate:
            df = estimate.effective_df or max(units - 1, 1)
            allows = estimate.interval not in _LARGE_SAMPLE
            factor = stretch(estimates.level, len(watched), rows / first_rows, df, allows_for_df=allows)
            lower, upper = _stretched(estimate, factor)
        anytime[name] = _judged(lower, upper, value, when, None if name in rebased else earlier.get(name))
    return Evidence(first_rows=first_rows, anytime=anytime)


def _watched(
    estimates: Estimates, watch: Mapping[str, float] | None
) -> dict[str, tuple[Estimate | None, float | None]]:
    if watch:
        rows = {squeezed(name): each for name, each in estimates.watchable.items()}
        return {name: (rows.get(squeezed(name)), value) for name, value in watch.items()}
    slopes = {
        name: each
        for name, each in estimates.terms.items()
        if not (name.endswith("(Intercept)") or name in estimates.thresholds)
    }
    averages = {name: each for name, each in estimates.adoption.items() if name.endswith("$average")}
    answers = averages | estimates.effects | estimates.derived
    return {name: (each, each.against) for name, each in (answers or slopes).items()}


def _stretched(estimate: Estimate, factor: float) -> tuple[float | None, float | None]:
    """An interval that lacks its estimate, as a bias-corrected one can, must still grow on both sides."""
    centre, lower, upper = estimate.estimate, estimate.lower, estimate.upper
    if centre is None:
        return None, None
    return (
        None if lower is None else min(centre + factor * (lower - centre), lower),
        None if upper is None else max(centre + factor * (upper - centre), upper),
    )


def _judged(
    lower: float | None, upper: float | None, value: float | None, when: datetime, before: Anytime | None
) -> Anytime:
    if not (before and before.decided):
        side = _side(lower, upper, value)
        since = when if side else None
        return Anytime(lower=lower, upper=upper, decided=bool(side), value=value, side=side, since=since)
    contradicted = _side(lower, upper, before.value) not in (None, before.side)
    first = before.first_contradicted or (when if contradicted else None)
    return before.model_copy(
        update={"lower": lower, "upper": upper, "contradicted": contradicted, "first_contradicted": first}
    )


def _side(lower: float | None, upper: float | None, value: float | None) -> Literal["above", "below"] | None:
    """An interval of no width shows no noise, which is no evidence."""
    if value is None or lower == upper:
        return None
    if lower is not None and lower > value:
        return "above"
    return "below" if upper is not None and upper < value else None
