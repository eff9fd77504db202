"""Which rows a fit uses, and in what order and groups."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from bootfit.arrays import Bools, Ints
from bootfit.contract.results import Note
from bootfit.errors import FitError
from bootfit.formula.evaluate import evaluate_condition
from bootfit.formula.model import CALIBRATED, PROPENSITY, Model, RowSpec
from bootfit.formula.scope import Scope
from bootfit.formula.tree import Node, calls
from bootfit.formula.values import Value, paired
from bootfit.settings import Limits

_NEEDS = {PROPENSITY: "what the propensity needs", CALIBRATED: "what calibrate needs"}


def repeated_rows(counts: Value, name: str, limits: Limits) -> Ints:
    """Each row as often as it occurs. One without a count stays once, to be dropped as missing."""
    times = np.where(counts.gaps(), 1, counts.data)
    if (bad := (times < 0) | (times != np.floor(times)) | np.isinf(times)).any():
        found = f"{name!r} is {times[bad][0]:g} in row {bad.argmax() + 1}"
        cause = f"counts must be whole and not negative, but {found}."
        raise FitError(cause, hint="For precision weights, use weights.")
    limits.enforce("max_rows", times.sum(), f"The counts in {name!r} add up to {times.sum():,.0f} rows.")
    return np.repeat(np.arange(len(times)), times.astype(np.int64))


def role_values(model: RowSpec, values: Mapping[str, Value]) -> dict[str, Value]:
    return {role: reduce(paired, (values[name] for name in names)) for role, names in model.roles.items()}


def stratum_sizes(roles: Mapping[str, Value], kept: Ints | slice, codes: Ints) -> Ints:
    """For each of the kept rows' `codes`, the rows or clusters of that stratum in the whole table."""
    strata = np.unique(roles["strata"].data, return_inverse=True)[1]
    units = np.arange(len(strata))
    if "cluster" in roles:
        pairs = paired(roles["strata"], roles["cluster"])
        units = np.unique(pairs.data, return_index=True)[1]
        units = units[~pairs.gaps()[units]]
    sizes = np.empty(codes.max() + 1, np.int64)
    sizes[codes] = np.bincount(strata[units])[strata[kept]]
    return sizes


@dataclass(frozen=True)
class Selection:
    kept: Ints
    dropped: int
    notes: tuple[Note, ...]


def select(model: RowSpec, values: Mapping[str, Value], scope: Scope) -> Selection:
    """Apply the subset, then drop the rows with a missing value or no weight, and put the rest in order."""
    roles = role_values(model, scope.values)
    wanted, lost = np.ones(len(scope.rows), dtype=bool), _Losses(scope)
    if model.subset:
        condition = evaluate_condition(model.subset, scope)
        wanted = condition.data != 0
        lost.blame(model.subset, "subset", condition.gaps())
    for label, value in values.items():
        lost.blame(model.variables[label], label, value.missing() & wanted)
    for name in (name for names in model.roles.values() for name in names):
        lost.add(_NEEDS.get(name, name), scope.values[name].gaps() & wanted)
    keep, notes = wanted & ~lost.rows, lost.notes()
    if isinstance(model, Model) and lost.rows.any():
        for label in (model.formula.response, *model.formula.predictors):
            notes += lost.emptied_level(label, values[label], wanted)
    if "weights" in roles:
        notes += _drop_weightless(keep, roles["weights"], model.roles["weights"][0], scope)
    if isinstance(model, Model) and model.formula.counts_events:
        notes += _drop_empty_groups(keep, values[model.formula.response], model.formula.response, scope)
    if not keep.any():
        cause = "No row meets the subset." if model.subset and not wanted.any() else "No row is left to fit."
        raise FitError(cause, hint=" ".join(note.message for note in (*notes, *scope.notes.values())))
    return Selection(in_order(keep, roles), int(lost.rows.sum()), tuple(notes))


def why_level_is_lost(label: str, notes: Iterable[Note]) -> str:
    """Empty unless missing values are the reason."""
    return next((note.message for note in notes if (note.code, note.term) == ("level_dropped", label)), "")


def in_order(keep: Bools, roles: Mapping[str, Value]) -> Ints:
    kept = np.flatnonzero(keep)
    if "order_by" not in roles:
        return kept
    return kept[np.lexsort([roles[role].data[kept] for role in ("panel", "order_by") if role in roles])]


class _Losses:
    """The rows lost to missing values, by the column at fault."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.rows = np.zeros(len(scope.rows), dtype=bool)
        self.causes: dict[str, Bools] = {}

    def add(self, cause: str, rows: Bools) -> None:
        if rows.any():
            self.rows |= rows
            self.causes[cause] = self.causes.get(cause, False) | rows

    def blame(self, tree: Node, label: str, rows: Bools) -> None:
        """Gaps that no column explains, as from `lag` or `cut`, go under the variable's own label."""
        if not rows.any():
            return
        unexplained = rows
        for column in () if calls(tree, "lag") else self.scope.columns.within(tree):
            gaps = self.scope.values[column.name].gaps()
            self.add(column.name, rows & gaps)
            unexplained = unexplained & ~gaps
        self.add(label, unexplained)

    def emptied_level(self, label: str, value: Value, wanted: Bools) -> list[Note]:
        """A factor, or a column of 0 and 1, that is left with one level has nothing to compare."""
        if value.data.ndim > 1:
            return []
        known = wanted & ~value.missing()
        if not (value.coded or np.isin(value.data[known], (0, 1)).all()):
            return []
        before, after = np.unique(value.data[known]), np.unique(value.data[known & ~self.rows])
        gone = np.setdiff1d(before, after)
        if not len(gone) or len(after) != 1:
            return []
        names = value.levels or (("FALSE", "TRUE") if value.kind == "boolean" else ("0", "1"))
        rows = known & (value.data != after[0])
        which = f"{names[int(gone[0])]:.80}" if len(gone) == 1 else f"not {names[int(after[0])]:.80}"
        causes = " or ".join(cause for cause, gaps in self.causes.items() if (gaps & rows).any())
        message = f"Missing values in {causes} removed every row where {label} is {which}."
        return [Note(code="level_dropped", message=message, term=label)]

    def notes(self) -> list[Note]:
        counts = Counter({cause: int(rows.sum()) for cause, rows in self.causes.items()})
        causes = ", ".join(f"{count:,} in {cause}" for cause, count in counts.most_common())
        message = f"{_rows_were(int(self.rows.sum()))} dropped for missing values: {causes}."
        return [Note(code="rows_dropped", message=message)] if counts else []


def _drop_weightless(keep: Bools, weights: Value, name: str, scope: Scope) -> list[Note]:
    if (bad := keep & ((weights.data < 0) | np.isinf(weights.data))).any():
        value, row = weights.data[bad][0], scope.rows[bad.argmax()] + 1
        raise FitError(f"weights must be finite and not negative, but {name!r} is {value:g} in row {row}.")
    count = int((keep & (weights.data == 0)).sum())
    keep &= weights.data != 0
    return (
        [Note(code="zero_weights", message=f"{_rows_were(count)} left out for a weight of 0.")]
        if count
        else []
    )


def _drop_empty_groups(keep: Bools, counts: Value, label: str, scope: Scope) -> list[Note]:
    if (negative := keep & (counts.data < 0).any(axis=1)).any():
        events, others = counts.data[negative][0]
        found = f"{label} is {events:g} and {others:g} in row {scope.rows[negative.argmax()] + 1}"
        hint = "Check that no row has more events than trials, and leave out any code for a missing value."
        raise FitError(f"A count cannot be negative, but {found}.", hint=hint)
    empty = keep & ~counts.data.any(axis=1)
    keep &= ~empty
    message = f"{_rows_were(int(empty.sum()))} left out for having no trials."
    return [Note(code="zero_trials", message=message)] if empty.any() else []


def _rows_were(count: int) -> str:
    return "1 row was" if count == 1 else f"{count:,} rows were"


def group_codes(groups: Value) -> Ints:
    """Dense codes from 0, in order of first appearance."""
    _, first, codes = np.unique(groups.data, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]
