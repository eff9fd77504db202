"""Functions that make and reorder factors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bootfit.arrays import Floats
from bootfit.errors import SpecError, near_or_all
from bootfit.formula.deparse import deparse, number_label
from bootfit.formula.scope import Arguments
from bootfit.formula.values import Value, date_label, recode


def label_of(entry: float, value: Value) -> str:
    if value.kind == "boolean":
        return "TRUE" if entry else "FALSE"
    return date_label(entry) if value.kind == "date" else number_label(entry, value.integer)


def as_labels(value: Value, bound: Callable[[int], None] = lambda count: None) -> Value:
    """Any value as a factor, in order of value. Numbers that print alike are one level, as in R."""
    if value.coded:
        return replace(value, kind="factor")
    gaps = value.gaps()
    distinct = np.unique(value.data[~gaps])
    bound(len(distinct))
    codes = np.searchsorted(distinct, value.data)
    codes[gaps] = -1
    return _relabelled(replace(value, data=codes), [label_of(each, value) for each in distinct.tolist()])


def _relabelled(value: Value, labels: Sequence[str]) -> Value:
    levels = tuple(dict.fromkeys(labels))
    codes = replace(value, levels=tuple(labels)).codes_in(levels)
    return replace(value, kind="factor", data=codes, levels=levels)


def listed(call: Arguments, name: str) -> list[str]:
    value = call.given[name]
    if not value.constant or (value.gaps().any() and not call.checking):
        raise call.wrong(name, 'a list of values without NA, such as c("a", "b")')
    value = as_labels(value)
    return [value.levels[code] if code >= 0 else "NA" for code in value.data]


def _as_factor(call: Arguments) -> Value:
    return as_labels(call.column(), lambda count: call.scope.bound_list(count, call.node))


def factor(call: Arguments) -> Value:
    call.flag("ordered", False)
    x = _as_factor(call)
    if "levels" in call.given:
        levels = tuple(map(x.spelling_of, listed(call, "levels")))
        if len(set(levels)) < len(levels):
            raise call.wrong("levels", "all different")
    else:
        x = x.without_unused_levels()
        levels = call.learn(lambda: x.levels)
        if call.scope.stage == "apply":
            refuse_unseen(x, levels, deparse(call.node))
    result = replace(x, data=x.codes_in(levels), levels=levels)
    return _labelled(call, result) if "labels" in call.given and not call.checking else result


def _labelled(call: Arguments, x: Value) -> Value:
    labels = listed(call, "labels")
    if len(labels) == 1 != len(x.levels) and call.node.function == "factor":
        labels = [f"{labels[0]}{number + 1}" for number in range(len(x.levels))]
    if len(labels) != len(x.levels):
        raise call.failure(f"has {len(x.levels)} levels but {len(labels)} labels.")
    return replace(_relabelled(x, labels), any_case=False, integer=False)


def refuse_unseen(value: Value, levels: Sequence[str], label: str) -> None:
    unseen = (value.codes_in(levels) < 0) & ~value.gaps()
    if unseen.any():
        row = int(unseen.argmax())
        level = value.levels[value.data[row]]
        cause = f"New row {row + 1} has the level {level!r:.80} of {label}, which no fitted row has."
        raise SpecError(cause, hint=near_or_all(level, levels, "levels"))


def relevel(call: Arguments) -> Value:
    x, ref = call.column(), call.given["ref"]
    if not x.coded:
        raise call.node.error("relevel() needs a factor.", 'Write relevel(factor(x), ref = "...").')
    if not ref.constant or ref.data.size != 1 or ref.kind not in ("text", "number") or ref.gaps()[0]:
        raise call.wrong("ref", "one level in quotes, or its position")
    position = 0 if ref.coded else call.whole("ref", 1, 1)
    if call.checking:
        return replace(x, kind="factor")
    first = call.learn(lambda: _reference(call, x, position))
    levels = (first, *(level for level in x.levels if level != first))
    return replace(x, kind="factor", data=x.codes_in(levels), levels=levels)


def _reference(call: Arguments, x: Value, position: int) -> str:
    if position > len(x.levels):
        hint = f'A bare number is a position; for the level itself write ref = "{position}".'
        raise call.failure(f"has only {len(x.levels)} levels.", hint)
    ref = call.given["ref"]
    level = x.levels[position - 1] if position else x.spelling_of(ref.levels[ref.data[0]])
    if level not in x.levels:
        raise call.failure(f"has no level {level!r}.", near_or_all(level, x.levels[:1000], "levels"))
    return level


def cut(call: Arguments) -> Value:
    column, x = call.column(), call.numbers()
    right, closed = call.flag("right", True), call.flag("include.lowest", False)
    digits = min(call.whole("dig.lab", 3, 1), 22)
    numbered = "labels" in call.given and call.given["labels"].kind == "boolean"
    if numbered and call.flag("labels", False):
        raise call.wrong("labels", "FALSE or a list of labels")
    if call.constants("breaks").size < 2:
        call.scope.limits.enforce("max_terms", call.whole("breaks", 2, 2), "cut() has too many intervals.")
    if call.checking:
        return Value("number", x) if numbered else as_labels(column)
    breaks = call.learn(lambda: _breaks(call))
    codes = np.searchsorted(breaks, x, side="left" if right else "right")
    if closed:
        codes[x == breaks[0 if right else -1]] = 1 if right else len(breaks) - 1
    codes = recode(codes, [-1, *range(len(breaks) - 1)])
    if numbered:
        return replace(column, kind="number", data=np.where(codes < 0, np.nan, codes + 1.0))
    result = replace(column, kind="factor", data=codes, levels=_intervals(breaks, digits, right, closed))
    return _labelled(call, result) if "labels" in call.given else result


def _breaks(call: Arguments) -> Floats:
    breaks = np.sort(call.constants("breaks"))
    if breaks.size == 1:
        observed = call.observed()
        low, high = observed.min(), observed.max()
        breaks = np.linspace(low, high, int(breaks[0]) + 1)
        breaks[[0, -1]] = low - (high - low) / 1000, high + (high - low) / 1000
    if not (breaks[1:] > breaks[:-1]).all():
        raise call.failure("has breaks that are not all different.")
    return breaks


def _intervals(breaks: Floats, least_digits: int, right: bool, closed: bool) -> tuple[str, ...]:
    # R's formatC pads Inf to the width of -Inf where both occur.
    infinity = " Inf" if breaks[0] == -np.inf else "Inf"
    for digits in range(least_digits, max(12, least_digits) + 1):
        ends = [{np.inf: infinity, -np.inf: "-Inf"}.get(end, f"{end + 0.0:.{digits}g}") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return tuple(f"Range_{number}" for number in range(1, len(breaks)))
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if closed:
        edge = 0 if right else -1
        labels[edge] = f"[{labels[edge][1:-1]}]"
    return tuple(labels)
