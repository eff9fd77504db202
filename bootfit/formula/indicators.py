"""fixest's i(): a column for each level of a factor but its references, times a second variable if given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bootfit.formula.deparse import deparse
from bootfit.formula.factors import as_labels, listed, refuse_unseen
from bootfit.formula.scope import Arguments
from bootfit.formula.tree import Call
from bootfit.formula.values import Value, derived


class Indicator(NamedTuple):
    name: str
    level: str
    group: str
    """The level of the second variable, if that is a factor."""


@dataclass(frozen=True)
class Indicators:
    """What a call learnt from the table."""

    factor: str
    levels: tuple[str, ...]
    references: tuple[str, ...]
    times: str | None
    groups: tuple[str, ...]

    @property
    def columns(self) -> Iterator[Indicator]:
        for level in (level for level in self.levels if level not in self.references):
            name = f"{self.factor}::{level}" + (f":{self.times}" if self.times else "")
            for group in self.groups or [""]:
                yield Indicator(f"{name}::{group}" if self.groups else name, level, group)


def factor_of(call: Call) -> str:
    return deparse(call.children[0])


def indicators(call: Arguments) -> Value:
    if call.node.keywords[0] not in (None, "x"):
        raise call.node.error("i() takes its factor first.", "Write it as in i(period, treated, ref = -1).")
    x = as_labels(call.column(), lambda count: call.scope.bound_list(count, call.node))
    times = call.given.get("var")
    if times and (times.constant or times.kind in ("matrix", "date")):
        raise call.wrong("var", "a column. A reference needs its name, as in ref = -1")
    if call.checking:
        _references(call, x)
        return Value("matrix", np.empty((0, 1)))
    learnt = call.learn(lambda: _learn(call, x.without_unused_levels(), times))
    kept, width = (
        [level for level in learnt.levels if level not in learnt.references],
        len(learnt.groups) or 1,
    )
    call.reserve(len(kept) * width)
    refuse_unseen(x, learnt.levels, learnt.factor)
    codes = x.codes_in(kept)
    rows, matrix = np.flatnonzero(codes >= 0), np.zeros((len(codes), len(kept) * width))
    if times and times.coded:
        refuse_unseen(times, learnt.groups, learnt.times or "")
        matrix[rows, codes[rows] * width + np.maximum(times.codes_in(learnt.groups)[rows], 0)] = 1
    else:
        matrix[rows, codes[rows]] = times.data[rows] if times else 1
    matrix[x.gaps() | (times.gaps() if times else False)] = np.nan
    value = derived("matrix", matrix, *([x, times] if times else [x]))
    return replace(value, levels=tuple(column.name for column in learnt.columns))


def _learn(call: Arguments, x: Value, times: Value | None) -> Indicators:
    references = _references(call, x)
    for level in (level for level in references if level not in x.levels):
        span = f"Its levels run from {x.levels[0]} to {x.levels[-1]}." if x.levels else ""
        raise call.failure(f"has no level {level} to take as its reference.", span)
    if len(set(references)) >= len(x.levels):
        raise call.failure("has no level but its reference.")
    label = deparse(call.trees["var"]) if times else None
    groups = times.without_unused_levels().levels if times and times.coded else ()
    return Indicators(factor_of(call.node), x.levels, references, label, groups)


def _references(call: Arguments, x: Value) -> tuple[str, ...]:
    """Unless the factor is TRUE or FALSE itself, TRUE means its first level."""
    if "ref" not in call.given:
        return ()
    if call.given["ref"].kind == "boolean" and call.given["x"].kind != "boolean":
        return x.levels[: int(call.flag("ref", False))]
    return tuple(map(x.spelling_of, listed(call, "ref")))
