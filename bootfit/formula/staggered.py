"""Treatment that starts at different times, in a model with effects for the units and the periods.

Such a model takes units that are already treated as controls (Goodman-Bacon, 2021; Sun and Abraham, 2021).
One with an effect for each cohort and period does not (Wooldridge, 2021).
"""

import json
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from bootfit.arrays import Bools, Ints, lies_within
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.formula.coding import Term, model_matrix
from bootfit.formula.design import Design
from bootfit.formula.tree import Name


def notes(spec: Spec, design: Design) -> Iterator[Note]:
    if spec.model not in ("linear", "poisson") or design.first_stage:
        return
    factors = design.factors | {
        label: factor.ranks[factor.codes] for label, factor in design.absorbed.items()
    }
    factors = {label: codes for label, codes in factors.items() if codes.max() > 0}
    # The likeliest units are a factor that lies within the clusters, and then one with more levels.
    likeliest = sorted(
        factors,
        key=lambda label: (
            design.cluster is None or not lies_within(factors[label], design.cluster),
            -factors[label].max(),
        ),
    )
    for term in design.terms:
        is_event_study = term.label in design.indicators and design.indicators[term.label].references
        pairs = list(permutations((label for label in likeliest if label != term.label), 2))
        if not (pairs and (is_event_study or len(term.columns) == 1)):
            continue
        alone = Term(term.label, range(len(term.columns)), term.variables, term.contrasts)
        columns = model_matrix([alone], design.variables, len(design.rows), False)
        if not np.isin(columns, (0, 1)).all():
            continue
        is_staggered = _starts_differ if len(term.columns) == 1 else _events_differ
        for unit, time in pairs:
            if is_staggered(columns == 1, factors[unit], factors[time]):
                yield Note(code="staggered_treatment", message=_message(spec, design, term, unit, time))
                return


def _starts_differ(columns: Bools, units: Ints, times: Ints) -> bool:
    """Whether it stays on once it starts, and has started for some unit while another still waits."""
    treated = columns[:, 0]
    first_on, last_off = np.full(units.max() + 1, np.inf), np.full(units.max() + 1, -np.inf)
    np.minimum.at(first_on, units[treated], times[treated].astype(float))
    np.maximum.at(last_off, units[~treated], times[~treated].astype(float))
    starts = np.isfinite(first_on) & np.isfinite(last_off)
    if not starts.any() or (first_on <= last_off).any():
        return False
    return bool(first_on[starts].min() <= last_off[starts].max())


def _events_differ(columns: Bools, units: Ints, times: Ints) -> bool:
    """Whether several of its levels each come at one time for a unit, but at different times for others."""
    levels = (rows for rows in columns.T if rows.any() and np.ptp(times[rows]))
    return sum(lies_within(units[rows], times[rows]) for rows in levels) > 1


def _message(spec: Spec, design: Design, term: Term, unit: str, time: str) -> str:
    formula, taken = design.model.formula, design.model.needs
    is_a_column = isinstance(formula.variables.get(term.label), Name)
    treated = term.label if is_a_column else _unused("treated_now", taken)
    cohort = _unused("cohort", taken)
    unit_name, time_name = (" and ".join(sorted(design.model.inputs(label))) for label in (unit, time))
    indicator, condition = treated, f"{treated} == 1"
    if is_a_column and design.variables[treated].coded:
        condition = f"{treated} == {_on_level(design, treated)}"
        indicator = f"as.numeric({condition})"
    effects = json.dumps([{"of": treated.strip("`"), "among": condition}], ensure_ascii=False)
    others = [other.label for other in design.terms if other is not term]
    terms = [f"{indicator}:factor({cohort}):{_as_factor(design, time)}", *others, *formula.offsets]
    absorbed = f" | {' + '.join(formula.absorbed)}" if formula.absorbed else ""
    if spec.model == "poisson":
        terms, absorbed = [*terms, *(_as_factor(design, label) for label in formula.absorbed)], ""
    columns = f"a column {cohort}, with the {time_name} in which each {unit_name} starts, or 0 for never"
    if not is_a_column:
        columns += f", and a column {treated}, which is 1 from then on and otherwise 0"
    return (
        f"{term.label} starts at different times for different units, so treated units serve as controls. "
        "If the effect changes over time or between cohorts, the estimate is biased, and may even have the "
        f"wrong sign. Add {columns}. Then fit {formula.response} ~ {' + '.join(terms)}{absorbed} with "
        f"effects: {effects}, clustered by {unit_name}. "
        "Use subset to leave out periods in which all units are treated, and units that always are."
    )


def _on_level(design: Design, label: str) -> str:
    level = design.variables[label].levels[1]
    return level if level == "TRUE" else f"'{level}'"


def _as_factor(design: Design, label: str) -> str:
    return ":".join(f"factor({part})" for part in label.split("^")) if label in design.absorbed else label


def _unused(name: str, taken: frozenset[str]) -> str:
    return _unused(f"{name}_2", taken) if name in taken else name
