"""Which of a schedule's watched quantities are decided, from a run's estimates and the evidence before it."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Literal

from bootfit.anytime import stretch
from bootfit.formula.coefficients import squeezed
from bootfit.resources import Anytime, Estimate
from bootfit.results import Answer
from bootfit.store.changes import Estimates


class Evidence(Answer):
    first_units: int
    anytime: dict[str, Anytime]


def weigh(
    estimates: Estimates,
    watch: Mapping[str, float] | None,
    when: datetime,
    before: Evidence | None,
    rebased: Collection[str] = (),
) -> Evidence:
    """A decision stands, unless its quantity is one of `rebased` and so now means something else."""
    units, watched = estimates.units or 1, _watched(estimates, watch)
    first, earlier = (before.first_units, before.anytime) if before else (units, {})
    factor = stretch(estimates.level, max(len(watched), 1), units / first)
    anytime = {
        name: _anytime(estimate, value, factor, when, None if name in rebased else earlier.get(name))
        for name, (estimate, value) in watched.items()
    }
    return Evidence(first_units=first, anytime=anytime)


def _watched(
    estimates: Estimates, watch: Mapping[str, float] | None
) -> dict[str, tuple[Estimate | None, float | None]]:
    if watch:
        rows = {
            squeezed(name): each
            for name, each in (estimates.terms | estimates.derived | estimates.effects).items()
        }
        return {name: (rows.get(squeezed(name)), value) for name, value in watch.items()}
    slopes = {name: each for name, each in estimates.terms.items() if not name.endswith("(Intercept)")}
    return {
        name: (each, each.against) for name, each in (estimates.effects | estimates.derived or slopes).items()
    }


def _anytime(
    estimate: Estimate | None, value: float | None, factor: float, when: datetime, before: Anytime | None
) -> Anytime:
    lower = upper = None
    if estimate and (centre := estimate.estimate) is not None:
        # An interval that lacks its estimate, as a bias-corrected one can, must still grow on both sides.
        lower = (
            None
            if estimate.lower is None
            else min(centre + factor * (estimate.lower - centre), estimate.lower)
        )
        upper = (
            None
            if estimate.upper is None
            else max(centre + factor * (estimate.upper - centre), estimate.upper)
        )
    if before and before.decided:
        return before.model_copy(update={"lower": lower, "upper": upper})
    side = _side(lower, upper, value)
    return Anytime(
        lower=lower, upper=upper, decided=bool(side), value=value, side=side, since=when if side else None
    )


def _side(lower: float | None, upper: float | None, value: float | None) -> Literal["above", "below"] | None:
    """An interval of no width shows no noise, which is no evidence."""
    if value is None or lower == upper:
        return None
    if lower is not None and lower > value:
        return "above"
    return "below" if upper is not None and upper < value else None
