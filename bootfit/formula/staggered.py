"""Find a treatment that starts at different times, in a model with effects for the units and the periods.

Such a model takes units that are already treated as controls (Goodman-Bacon, 2021; Sun and Abraham, 2021).
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, lies_within, renumbered
from bootfit.contract.results import Note
from bootfit.contract.spec import Gaps
from bootfit.formula.coding import Term, model_matrix
from bootfit.formula.design import Design
from bootfit.formula.evaluate import evaluate
from bootfit.formula.levels import term_levels
from bootfit.formula.table_scope import column_value, table_scope
from bootfit.formula.values import Value, paired
from bootfit.tables import Table

ADOPTION = "adoption"
_MOST_LEADS = 5
_ALIGNED = 0.8
"""The share of units in which two terms must start the same time apart."""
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
    unknown_starts: int
    """The units that have no row just before their first treated one."""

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


@dataclass(frozen=True)
class Timing:
    """A model's treatment, if it is staggered, and the notes on any terms that can have no adoption rows."""

    staggered: Staggered | None = None
    notes: tuple[Note, ...] = ()


def biased(label: str, why_no_rows: str = "") -> Note:
    message = (
        f"{label} starts at different times, so its coefficient is biased, even in its sign, "
        "if the effect grows or differs between cohorts. "
    )
    if why_no_rows:
        return Note(code="staggered_treatment", message=f"{message}It has no adoption rows: {why_no_rows}.")
    return Note(code="staggered_treatment", message=f"{message}Rely on the adoption rows.")


def since_name(since: float) -> str:
    return f"{ADOPTION}$since::{since:g}"


def find_timing(design: Design, table: Table, gaps: Gaps | None) -> Timing:
    """The first term that switches on within units is the treatment, and the others are controls."""
    factors = {label: codes for label, codes in design.factors.items() if codes.max() > 0}
    treatments = list(_treatments(design)) if len(factors) > 1 else []
    panels = list(_panels(design, factors, table)) if treatments else []
    found: dict[str, _Switching] = {}
    for treatment in treatments:
        switching = _Switching.of(treatment, panels)
        earlier = found.get(treatment.term.label)
        if switching and (not earlier or (earlier.reverses and not switching.reverses)):
            found[treatment.term.label] = switching
    if not found:
        return Timing()
    first, *others = found.values()
    if first.is_among_dummies(others):
        hint = "its leads and lags are separate columns. Write them as one term, as in i(since, ref = -1)"
        return Timing(notes=(biased(first.treatment.label, hint),))
    notes = [
        biased(other.treatment.label, "they are for the first such term alone")
        for other in others
        if other.is_staggered and (other.treatment.treated & ~first.treatment.treated).any()
    ]
    if first.reverses and first.panel.unit in design.absorbed and len(design.absorbed) > 1:
        notes += [first.reversal()] * (
            first.treatment.term is design.terms[0] and first.treatment.since is None
        )
    return Timing(first.staggered(design, table, gaps) if first.is_staggered else None, tuple(notes))


@dataclass(frozen=True)
class _Panel:
    unit: str
    time: str
    units: Ints
    times: Ints
    is_text: bool


@dataclass(frozen=True)
class _Switching:
    treatment: Treatment
    panel: _Panel
    first_on: Floats
    last_off: Floats

    @classmethod
    def of(cls, treatment: Treatment, panels: list[_Panel]) -> Self | None:
        """On the likeliest panel in which it changes within units, but not within a unit's period."""
        for panel in (panel for panel in panels if panel.unit != treatment.term.label):
            found = cls(treatment, panel, *_switches(treatment.treated, panel.units, panel.times))
            cells = renumbered(panel.units * np.int64(panel.times.max() + 1) + panel.times)
            if found.changes.any() and lies_within(cells, treatment.treated.astype(int)):
                return found
        return None

    @property
    def changes(self) -> Bools:
        return np.asarray(np.isfinite(self.first_on + self.last_off))

    @property
    def reverses(self) -> bool:
        return bool((self.first_on <= self.last_off).any())

    @property
    def starts_differ(self) -> bool:
        """Whether it has started for some unit while another still waits."""
        waiting = self.first_on - 1 if self.reverses else self.last_off
        return bool(self.first_on[self.changes].min() <= waiting[self.changes].max())

    @property
    def is_staggered(self) -> bool:
        return self.starts_differ and not self.reverses

    def is_among_dummies(self, others: list[Self]) -> bool:
        """Whether another term starts a fixed time from it, so that the true start cannot be told."""
        for other in others if self.starts_differ else ():
            both = self.changes & other.changes if other.panel is self.panel else np.zeros(0, bool)
            if both.sum() > 1 and np.ptp(self.first_on[both]):
                steps = (other.first_on - self.first_on)[both]
                is_within = not (other.treatment.treated & ~self.treatment.treated).any()
                if np.mean(steps == np.median(steps)) > _ALIGNED and (self.reverses or not is_within):
                    return True
        return False

    def reversal(self) -> Note:
        order = f"the order of {self.panel.time}" + " as text" * self.panel.is_text
        remedy = "give the periods as numbers or dates, or " * self.panel.is_text
        message = (
            f"{self.treatment.label} switches off again in some units, in {order}, so there are no adoption "
            "rows. Its coefficient is right only if the effect is the same for all, and ends when the "
            f"treatment does. Otherwise {remedy}make a column that stays 1 from the first start on."
        )
        return Note(code="treatment_reverses", message=message)

    def staggered(self, design: Design, table: Table, gaps: Gaps | None) -> Staggered:
        """The starts are read from the whole table, as the model may have dropped the first treated row."""
        treatment, panel, trees = self.treatment, self.panel, design.model.formula.variables
        scope, entries = table_scope(design.model, table, gaps, design.encoder.limits)[0], design.entries
        units, time = evaluate(trees[panel.unit], scope), scope.values[panel.time]
        known = ~(units.gaps() | time.gaps())
        codes = renumbered(
            units.data if units.kind != "matrix" else units.data @ np.arange(units.data.shape[1])
        )
        clock, times = _clock(time, known), renumbered(time.data)
        if treatment.since is not None:
            own, counted = np.full(codes.max() + 1, np.nan), np.flatnonzero(np.isfinite(treatment.since))
            nearest = counted[np.argsort(-np.abs(treatment.since[counted]))]
            own[codes[entries][nearest]] = clock[times[entries][nearest]] - treatment.since[nearest]
            since = np.where(
                np.isnan(treatment.since), clock[times[entries]] - own[codes[entries]], treatment.since
            )
            since[(since >= 0) & ~treatment.treated] = np.nan
            return Staggered(
                treatment, panel.unit, panel.time, renumbered(panel.units), panel.times, since, 0
            )
        values = reduce(paired, (evaluate(trees[label], scope) for label in treatment.term.variables))
        known &= ~values.gaps()
        treated = np.isin(values.data, values.data[entries][treatment.treated])
        first_on, last_off = _switches(treated[known], codes[known], times[known])
        starts = first_on[codes[entries]]
        since = (
            clock[times[entries]]
            - np.append(clock, np.nan)[np.where(np.isinf(starts), -1, starts).astype(int)]
        )
        since[(since >= 0) & ~treatment.treated] = np.nan
        unknown = int((np.isfinite(first_on - last_off) & (first_on - last_off > 1)).sum())
        return Staggered(
            treatment, panel.unit, panel.time, renumbered(panel.units), panel.times, since, unknown
        )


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
                factor = next(each.factor for each in levels if each.columns is own[0])
                yield Treatment(term, f"{factor} >= {first}", since >= 0, since)
    for term in design.terms:
        variables = [design.variables[label] for label in term.variables]
        if len(term.columns) > 1 and (len(variables) == 1 or all(variable.coded for variable in variables)):
            continue
        if all(variable.coded or _is_a_switch(variable.data) for variable in variables):
            treated = np.asarray(_columns(design, term).any(axis=1))
            yield Treatment(term, term.label, treated)
            if len(variables) == 1 and variables[0].coded and variables[0].levels[0] not in ("FALSE", "0"):
                yield Treatment(term, f"{term.label} == {variables[0].levels[0]!r}", ~treated)


def _is_a_switch(values: Floats) -> bool:
    """Whether they are 0 and one other number."""
    return values.ndim == 1 and all(np.isin(part, (0, part.max())).all() for part in (values[:100], values))


def _columns(design: Design, term: Term) -> Floats:
    alone = Term(term.label, range(len(term.columns)), term.variables, term.contrasts)
    return model_matrix([alone], design.variables, len(design.rows), False)


def _panels(design: Design, factors: dict[str, Ints], table: Table) -> Iterator[_Panel]:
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
        yield _Panel(unit, time, factors[unit], ranks[time], values[time].coded)


def _switches(treated: Bools, units: Ints, times: Ints) -> tuple[Floats, Floats]:
    """Each unit's first treated time, and its last untreated one."""
    first_on, last_off = np.full(units.max() + 1, np.inf), np.full(units.max() + 1, -np.inf)
    np.minimum.at(first_on, units[treated], times[treated].astype(float))
    np.maximum.at(last_off, units[~treated], times[~treated].astype(float))
    return first_on, last_off


def _clock(time: Value, known: Bools) -> Floats:
    """Each period's place: in the time's own units if it counts in whole steps, and otherwise in periods."""
    clock, steps = np.unique(time.data).astype(float), np.diff(np.unique(time.data[known]))
    counts = time.kind == "number" and not (steps % 1).any() and steps.max() <= _WIDEST_GAP * steps.min()
    return clock if counts else np.arange(len(clock), dtype=float)
