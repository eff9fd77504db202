"""What a run remembers of its result, and how two runs differ."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from bootfit.resources import Change, Changes, Estimate
from bootfit.results import Answer, Result, Term
from bootfit.sketch import PLOTTED


class Estimates(Answer):
    terms: dict[str, Estimate]
    derived: dict[str, Estimate]
    effects: dict[str, Estimate] = Field(default_factory=dict)
    standardized: dict[str, Estimate] = Field(default_factory=dict)

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(**{name: {row.term: _estimate(row) for row in result.section(name)} for name in PLOTTED})


def compare(old: Estimates, new: Estimates, since: datetime, since_version: int) -> Changes:
    return Changes(
        since=since,
        since_version=since_version,
        changed=old != new,
        terms=_shared(old.terms, new.terms),
        derived=_shared(old.derived, new.derived),
        effects=_shared(old.effects, new.effects),
        standardized=_shared(old.standardized, new.standardized),
        added=[term for term in (*new.terms, *new.effects) if term not in old.terms | old.effects],
        removed=[term for term in (*old.terms, *old.effects) if term not in new.terms | new.effects],
    )


def _estimate(row: Term) -> Estimate:
    interval = row.intervals.get(row.recommended)
    lower, upper = (interval.lower, interval.upper) if interval else (None, None)
    excludes = (lower is not None and lower > 0) or (upper is not None and upper < 0)
    return Estimate(
        estimate=row.estimate,
        lower=lower,
        upper=upper,
        interval=row.recommended,
        excludes_zero=excludes if excludes or None not in (lower, upper) else None,
    )


def _shared(old: dict[str, Estimate], new: dict[str, Estimate]) -> list[Change]:
    return [_change(term, old[term], new[term]) for term in new if term in old]


def _change(term: str, old: Estimate, new: Estimate) -> Change:
    difference = None if old.estimate is None or new.estimate is None else new.estimate - old.estimate
    return Change(term=term, old=old, new=new, difference=difference, zero=_zero(old, new))


def _zero(old: Estimate, new: Estimate) -> Literal["now_included", "now_excluded"] | None:
    if new.excludes_zero in (None, old.excludes_zero):
        return None
    return "now_excluded" if new.excludes_zero else "now_included"
