"""Find a treatment that starts at different times, in a model with effects for the units and the periods.

Such a model takes units that are already treated as controls (Goodman-Bacon, 2021; Sun and Abraham, 2021).
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, lies_within, renumbered
from bootfit.formula.coding import Term, model_matrix
from bootfit.formula.design import Design
from bootfit.formula.levels import term_levels
from bootfit.formula.table_scope import column_value
from bootfit.formula.values import Value
from bootfit.tables import Table

ADOPTION = "adoption"
_MOST_LEADS = 5
_WIDEST_GAP = 5
"""Times with a gap of more usual steps than this are codes, such as 202012 and 202101."""
_TIME_WORDS = re.compile(r"year|yr|time|period|date|month|quarter|week|day|wave|^t$", re.IGNORECASE)


@dataclass(frozen=True)
class Treatment:
    term: Term
    label: str
    treated: Bools
    since: Floats | None = None
    """An event study's own count from the start, on the rows that have one of its columns."""


@dataclass(frozen=True)
class Staggered:
    treatment: Treatment
    unit: str
    time: str
    units: Ints
    times: Ints
    """In order, from 0."""
    since: Floats
    """The time from its unit's start to each row. It is NaN for a unit that never starts."""
    reverses: bool
    """Whether it switches off again in some unit. `since` then means nothing."""

    @property
    def lags(self) -> Floats:
        return np.unique(self.since[self.treatment.treated])

    @property
    def leads(self) -> Floats:
        """The last few periods before the start, but never the earliest, which is their reference."""
        return np.unique(self.since[self.since < 0])[1:][-_MOST_LEADS:]

    @property
    def names(self) -> list[str]:
        return [f"{ADOPTION}$average", *map(since_name, (*self.lags, *self.leads))]

    @property
    def cohorts(self) -> int:
        first_on, last_off = _switches(self.treatment.treated, self.units, self.times)
        return len(np.unique(first_on[np.isfinite(first_on + last_off)]))


def since_name(since: float) -> str:
    return f"{ADOPTION}$since::{since:g}"


def find_staggered(design: Design, table: Table) -> Staggered | None:
    """A treatment that stays on comes before one that reverses, which must be the formula's first term."""
    factors = {label: codes for label, codes in design.factors.items() if codes.max() > 0}
    if design.first_stage or len(factors) < 2:
        return None
    reversing, panels = None, None
    for treatment in _treatments(design):
        panels = panels or list(_panels(design, factors, table))
        for unit, time, value, times in panels:
            if treatment.term.label == unit or time in design.model.inputs(*treatment.term.variables):
                continue
            units = factors[unit]
            first_on, last_off = _switches(treatment.treated, units, times)
            starts = np.isfinite(first_on + last_off)
            if starts.any() and (first_on > last_off).all():
                if first_on[starts].min() > last_off[starts].max():
                    break
                since = _since(treatment, value, times, first_on[units])
                return Staggered(treatment, unit, time, renumbered(units), times, since, reverses=False)
            is_first = treatment.term is design.terms[0] and treatment.since is None
            if is_first and not reversing and unit in design.absorbed and len(design.absorbed) > 1:
                cells = renumbered(units * np.int64(times.max() + 1) + times)
                if starts.any() and lies_within(cells, treatment.treated.astype(int)):
                    reversing = Staggered(treatment, unit, time, units, times, np.empty(0), reverses=True)
        else:
            continue
        reversing = None if treatment.term is design.terms[0] else reversing
    return reversing


def _treatments(design: Design) -> Iterator[Treatment]:
    """Event studies, and then the terms of 0 and 1. Either level of a label may be the treated one."""
    levels = list(term_levels(design))
    for term in (term for term in design.terms if len(term.columns) > 1):
        own = [each.columns for each in levels if set(each.columns.values()) & set(term.columns)]
        with suppress(ValueError):  # Its levels may not be numbers.
            counts = {place: float(level) for columns in own for level, place in columns.items()}
            references = [
                float(level) for columns in own for level, place in columns.items() if place is None
            ]
            if not min([*counts.values(), *references], default=0) < 0:
                continue
            if np.isin(columns := _columns(design, term), (0, 1)).all():
                first = 1 if 0 in references and -1 not in references else 0
                since = np.array([counts[place] - first for place in term.columns])[columns.argmax(axis=1)]
                since[~columns.any(axis=1)] = np.nan
                yield Treatment(term, term.label, since >= 0, since)
    for term in (term for term in design.terms if len(term.columns) == 1):
        column = _columns(design, term)[:, 0]
        if all(np.isin(part, (0, 1)).all() for part in (column[:100], column)):
            yield Treatment(term, term.label, column == 1)
            variable = design.variables[term.variables[0]]
            if len(term.variables) == 1 and variable.coded and variable.levels[0] not in ("FALSE", "0"):
                yield Treatment(term, f"{term.label} == {variable.levels[0]!r}", column == 0)


def _columns(design: Design, term: Term) -> Floats:
    alone = Term(term.label, range(len(term.columns)), term.variables, term.contrasts)
    return model_matrix([alone], design.variables, len(design.rows), False)


def _panels(design: Design, factors: dict[str, Ints], table: Table) -> Iterator[tuple[str, str, Value, Ints]]:
    """Each factor as the units, with each column of another as the time. The likeliest come first."""
    inputs = {label: design.model.inputs(label) for label in factors}
    values = {
        name: column_value(name, table).take(design.rows) for names in inputs.values() for name in names
    }
    ranks = {name: renumbered(value.data) for name, value in values.items()}

    def doubts(pair: tuple[str, str]) -> tuple[bool, bool, int]:
        unit, time = pair
        crosses = design.cluster is None or not lies_within(factors[unit], design.cluster)
        return not (values[time].kind == "date" or _TIME_WORDS.search(time)), crosses, -factors[unit].max()

    pairs = [(unit, time) for unit in factors for time in sorted(values) if time not in inputs[unit]]
    for unit, time in sorted(pairs, key=doubts):
        yield unit, time, values[time], ranks[time]


def _switches(treated: Bools, units: Ints, times: Ints) -> tuple[Floats, Floats]:
    """Each unit's first treated time, and its last untreated one."""
    first_on, last_off = np.full(units.max() + 1, np.inf), np.full(units.max() + 1, -np.inf)
    np.minimum.at(first_on, units[treated], times[treated].astype(float))
    np.maximum.at(last_off, units[~treated], times[~treated].astype(float))
    return first_on, last_off


def _since(treatment: Treatment, time: Value, times: Ints, starts: Floats) -> Floats:
    """In the time's own units if it counts in whole steps, and otherwise in periods."""
    clock = np.unique(time.data).astype(float)
    steps = np.diff(clock)
    if time.kind != "number" or (clock % 1).any() or steps.max() > _WIDEST_GAP * steps.min():
        clock = np.arange(len(clock), dtype=float)
    started = np.isfinite(starts)
    since = np.where(started, clock[times] - clock[np.where(started, starts, 0).astype(int)], np.nan)
    return since if treatment.since is None else np.where(np.isnan(treatment.since), since, treatment.since)
