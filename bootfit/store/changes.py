"""What a run remembers of its result, and how two runs differ."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from bootfit.contract.resources import Change, Changes, Estimate
from bootfit.contract.results import Answer, Learnt, Result, RowSection, Term
from bootfit.contract.sketch import PLOTTED

_ON_BASELINES = ("terms", "components", "derived")
_ROUNDING, _SOLVER = 1e-9, 1e-6
"""Another library or CPU moves a number by less than these shares of itself and of its interval."""


class Estimates(Answer):
    terms: dict[str, Estimate]
    derived: dict[str, Estimate]
    effects: dict[str, Estimate] = Field(default_factory=dict)
    standardized: dict[str, Estimate] = Field(default_factory=dict)
    adoption: dict[str, Estimate] = Field(default_factory=dict)
    components: dict[str, Estimate] = Field(default_factory=dict)
    thresholds: list[str] = Field(default_factory=list)
    """Which of the terms stand in for an ordinal model's intercept."""
    level: float = 0.95
    units: int | None = None
    learnt: list[Learnt] | None = None
    """These two are None in a run of 0.1.0."""
    rows_used: int | None = None
    """It is None in a run of 0.2.0 too."""

    @classmethod
    def of(cls, result: Result, level: float) -> Self:
        sections = {name: {row.term: _estimate(row) for row in result.section(name)} for name in PLOTTED}
        units = result.units or result.rows.used
        thresholds = [row.term for row in result.terms if _is_a_threshold(row, result)]
        return cls(
            **sections,
            thresholds=thresholds,
            level=level,
            units=units,
            learnt=result.learnt,
            rows_used=result.rows.used,
        )

    def rows(self) -> Iterator[tuple[RowSection, str, Estimate]]:
        sections = sorted(PLOTTED, key=lambda section: section != "adoption")
        return (
            (section, term, each) for section in sections for term, each in getattr(self, section).items()
        )

    @property
    def watchable(self) -> dict[str, Estimate]:
        return self.adoption | self.terms | self.components | self.derived | self.effects

    @property
    def baselines(self) -> dict[str, str]:
        """Those that all its models share, of the factors whose levels were not cut from the data."""
        found = {(each.variable, each.baseline) for each in self.learnt or () if not each.numbers}
        variables = [variable for variable, _ in found]
        return {name: level for name, level in found if level is not None and variables.count(name) == 1}


def compare(old: Estimates, new: Estimates, since: datetime, since_version: int) -> Changes:
    apart = not_comparable(old, new)
    shared = {
        name: _shared(getattr(old, name), getattr(new, name), apart if name in _ON_BASELINES else [])
        for name in PLOTTED
    }
    before, now = (each.adoption | each.terms | each.components | each.effects for each in (old, new))
    added = [term for term in now if term not in before]
    removed = [term for term in before if term not in now]
    moved = any(_differ(each.old, each.new) for changes in shared.values() for each in changes)
    return Changes(
        since=since,
        since_version=since_version,
        changed=bool(moved or apart or added or removed),
        **shared,
        not_comparable=apart,
        added=added,
        removed=removed,
    )


def not_comparable(old: Estimates, new: Estimates) -> list[str]:
    moved = rebased(old, new) | {
        name
        for before, now in _pairs(old, new)
        if not _are_close(
            before.numbers, now.numbers, _ROUNDING * max(abs(each or 0) for each in [0, *now.numbers])
        )
        for name in now.quantities
    }
    before, now = (each.terms | each.components | each.derived for each in (old, new))
    return [name for name in now if name in moved and name in before]


def rebased(old: Estimates, new: Estimates) -> set[str]:
    """The quantities with another baseline. Where that went unrecorded, any new level may have become it."""
    if old.learnt is None and old.terms.keys() != new.terms.keys():
        return {*new.terms, *new.derived}
    return {
        name for before, now in _pairs(old, new) if before.baseline != now.baseline for name in now.quantities
    }


def _pairs(old: Estimates, new: Estimates) -> Iterator[tuple[Learnt, Learnt]]:
    """One spec's runs list the same variables in the same order, unless a column has changed its type."""
    return (
        (a, b) for a, b in zip(old.learnt or (), new.learnt or (), strict=False) if a.variable == b.variable
    )


def _is_a_threshold(row: Term, result: Result) -> bool:
    model = (result.models or {}).get(row.term.partition("$")[0], result)
    return model.vocabulary.model == "ordinal" and "|" in row.term and not row.odds_ratio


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
        against=row.against,
        effective_df=row.effective_df,
    )


def _shared(old: dict[str, Estimate], new: dict[str, Estimate], apart: Sequence[str]) -> list[Change]:
    return [_change(term, old[term], new[term]) for term in new if term in old and term not in apart]


def _change(term: str, old: Estimate, new: Estimate) -> Change:
    difference = None if old.estimate is None or new.estimate is None else new.estimate - old.estimate
    return Change(term=term, old=old, new=new, difference=difference, zero=_zero(old, new))


def _differ(old: Estimate, new: Estimate) -> bool:
    before, now = ([each.estimate, each.lower, each.upper] for each in (old, new))
    known = [each for each in now if each is not None] or [0]
    return not _are_close(before, now, _SOLVER * (max(known) - min(known)))


def _are_close(before: Sequence[float | None], now: Sequence[float | None], slack: float) -> bool:
    return len(before) == len(now) and all(
        a is b if a is None or b is None else math.isclose(a, b, rel_tol=_ROUNDING, abs_tol=slack)
        for a, b in zip(before, now, strict=True)
    )


def _zero(old: Estimate, new: Estimate) -> Literal["now_included", "now_excluded"] | None:
    if new.excludes_zero in (None, old.excludes_zero) or not _differ(old, new):
        return None
    return "now_excluded" if new.excludes_zero else "now_included"
