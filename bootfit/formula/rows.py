"""Which rows a fit uses, and in what order and groups."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import add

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
    limits.enforce_held(times.sum(), f"The counts in {name!r} add up to {times.sum():,.0f} rows.")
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
class Losses:
    """Counts of the rows that are left out, which add up over a table's tiles."""

    dropped: int = 0
    causes: Counter[str] = field(default_factory=Counter)
    """The rows with a missing value, by the column at fault."""
    weightless: int = 0
    without_trials: int = 0

    def __add__(self, other: "Losses") -> "Losses":
        return Losses(*map(add, vars(self).values(), vars(other).values()))

    def notes(self) -> Iterator[Note]:
        causes = ", ".join(f"{count:,} in {cause}" for cause, count in self.causes.most_common())
        for code, count, what in (
            ("rows_dropped", self.dropped, f"dropped for missing values: {causes}"),
            ("zero_weights", self.weightless, "left out for a weight of 0"),
            ("zero_trials", self.without_trials, "left out for having no trials"),
        ):
            if count:
                yield Note(
                    code=code, message=f"{'1 row was' if count == 1 else f'{count:,} rows were'} {what}."
                )


@dataclass(frozen=True)
class Selection:
    kept: Ints
    losses: Losses
    emptied_levels: tuple[Note, ...]

    @property
    def notes(self) -> tuple[Note, ...]:
        return *self.losses.notes(), *self.emptied_levels


def select(model: RowSpec, values: Mapping[str, Value], scope: Scope, *, of_tile: bool = False) -> Selection:
    """Apply the subset, then drop the rows with a missing value or no weight, and put the rest in order.

    A tile may be left with no rows, or with one level of a factor, though its table is not.
    """
    wanted, lost = np.ones(len(scope.rows), dtype=bool), _Gaps(scope)
    if model.subset:
        condition = evaluate_condition(model.subset, scope)
        wanted = condition.data != 0
        lost.blame(model.subset, "subset", condition.gaps())
    for label, value in values.items():
        lost.blame(model.variables[label], label, value.missing() & wanted)
    for name in (name for names in model.roles.values() for name in names):
        lost.add(_NEEDS.get(name, name), scope.values[name].gaps() & wanted)
    keep, emptied, weightless, without_trials = wanted & ~lost.rows, list[Note](), 0, 0
    if isinstance(model, Model) and lost.rows.any() and not of_tile:
        for label in (model.formula.response, *model.formula.predictors):
            emptied += lost.emptied_level(label, values[label], wanted)
    for name in model.roles.get("weights", ()):
        weightless = _drop_weightless(keep, scope.values[name], name, scope)
    if isinstance(model, Model) and model.formula.counts_events:
        without_trials = _drop_empty_groups(
            keep, values[model.formula.response], model.formula.response, scope
        )
    causes = Counter({cause: int(rows.sum()) for cause, rows in lost.causes.items()})
    losses = Losses(int(lost.rows.sum()), causes, weightless, without_trials)
    selection = Selection(in_order(keep, model, scope), losses, tuple(emptied))
    if not (keep.any() or of_tile):
        cause = "No row meets the subset." if model.subset and not wanted.any() else "No row is left to fit."
        raise FitError(
            cause, hint=" ".join(note.message for note in (*selection.notes, *scope.notes.values()))
        )
    return selection


def why_level_is_lost(label: str, notes: Iterable[Note]) -> str:
    """Empty unless missing values are the reason."""
    return next((note.message for note in notes if (note.code, note.term) == ("level_dropped", label)), "")


def in_order(keep: Bools, wanted: RowSpec, scope: Scope) -> Ints:
    kept = np.flatnonzero(keep)
    if "order_by" not in wanted.roles:
        return kept
    roles = role_values(wanted, scope.values)
    return kept[np.lexsort([roles[role].data[kept] for role in ("panel", "order_by") if role in roles])]


class _Gaps:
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


def _drop_weightless(keep: Bools, weights: Value, name: str, scope: Scope) -> int:
    if (bad := keep & ((weights.data < 0) | np.isinf(weights.data))).any():
        value, row = weights.data[bad][0], scope.rows[bad.argmax()] + 1
        raise FitError(f"weights must be finite and not negative, but {name!r} is {value:g} in row {row}.")
    count = int((keep & (weights.data == 0)).sum())
    keep &= weights.data != 0
    return count


def _drop_empty_groups(keep: Bools, counts: Value, label: str, scope: Scope) -> int:
    if (negative := keep & (counts.data < 0).any(axis=1)).any():
        events, others = counts.data[negative][0]
        found = f"{label} is {events:g} and {others:g} in row {scope.rows[negative.argmax()] + 1}"
        hint = "Check that no row has more events than trials, and leave out any code for a missing value."
        raise FitError(f"A count cannot be negative, but {found}.", hint=hint)
    empty = keep & ~counts.data.any(axis=1)
    keep &= ~empty
    return int(empty.sum())


def group_codes(groups: Value) -> Ints:
    """Dense codes from 0, in order of first appearance."""
    _, first, codes = np.unique(groups.data, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]
