"""What an expression evaluates to."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import reduce
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from bootfit.arrays import Bools, Floats, Ints
from bootfit.errors import SpecError
from bootfit.formula.tree import Node
from bootfit.tables.labels import bare
from bootfit.tables.table import SEVERAL_ZONES, UNSTATED_ZONE

Kind = Literal["number", "boolean", "date", "text", "factor", "matrix"]
KIND_NAMES = {
    "number": "a number",
    "boolean": "TRUE or FALSE",
    "date": "a date",
    "text": "text",
    "factor": "a factor",
    "matrix": "a basis of several columns",
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Value:
    """Text and factors are codes into `levels`, with -1 for missing; the rest are floats, with NaN."""

    kind: Kind
    data: NDArray[Any]
    levels: tuple[str, ...] = ()
    """For a matrix, the names of its columns, if it has its own."""
    constant: bool = False
    """The entries are not rows: a literal, a summary or a `c(...)`."""
    undefined: Bools | None = None
    """Where a gap comes from arithmetic, such as log(-1), and not from a missing value."""
    any_case: bool = False
    """The reader merged this text's spellings, so a label matches in any case."""
    integer: bool = False
    """R would hold these numbers as integers, and so label 100000 in full, not as 1e+05."""
    codes: Mapping[str, float] | None = None
    """The number behind each label, in a file with value labels."""
    zone: str | None = None
    """The offset or time zone that its times were written in."""

    @classmethod
    def scalar(cls, kind: Kind, value: float) -> Self:
        return cls(kind, np.array([value], dtype=np.float64), constant=True)

    @property
    def coded(self) -> bool:
        return self.kind in ("text", "factor")

    @property
    def is_na(self) -> bool:
        """A bare NA, which may stand among values of any kind."""
        return self.kind == "boolean" and self.constant and bool(self.gaps().all())

    def gaps(self) -> Bools:
        if self.coded:
            return self.data < 0
        gaps: Bools = np.isnan(self.data[:, 0] if self.kind == "matrix" else self.data)
        return gaps

    def missing(self) -> Bools:
        return self.gaps() if self.undefined is None else self.gaps() & ~self.undefined

    def unusable(self) -> Bools:
        if self.coded:
            return self.gaps()
        finite = np.isfinite(self.data)
        return np.asarray(~(finite.all(axis=1) if self.kind == "matrix" else finite))

    def take(self, rows: Ints | slice) -> Self:
        undefined = None if self.undefined is None else self.undefined[rows]
        return replace(self, data=self.data[rows], undefined=undefined)

    def codes_in(self, levels: Sequence[str]) -> Ints:
        """The entries as codes into other levels, with -1 where those lack the label."""
        index = {level: code for code, level in enumerate(levels)}
        return recode(self.data, (index.get(level, -1) for level in self.levels))

    def without_unused_levels(self) -> Self:
        used = np.zeros(len(self.levels) + 1, dtype=bool)
        used[self.data] = True
        if used[:-1].all():
            return self
        levels = tuple(self.levels[code] for code in np.flatnonzero(used[:-1]))
        return replace(self, data=self.codes_in(levels), levels=levels)

    def with_columns(self, names: Sequence[str]) -> Self:
        """Of a matrix with named columns."""
        return replace(
            self, data=self.data[:, [self.levels.index(name) for name in names]], levels=tuple(names)
        )

    def spelling_of(self, label: str) -> str:
        if self.integer and re.fullmatch(r"-?\d(\.\d+)?e\+0\d", label):
            return f"{float(label):.0f}"
        if not self.any_case or label in self.levels:
            return label
        return next(
            (level for level in self.levels if bare(level).casefold() == bare(label).casefold()), label
        )


def recode(codes: Ints, new_codes: Iterable[int]) -> Ints:
    return np.array([*new_codes, -1], dtype=np.int32)[codes]


def derived(kind: Kind, data: NDArray[Any], *operands: Value) -> Value:
    """A result, whose gaps count as missing only where an operand is missing."""
    zone = next((operand.zone for operand in operands if kind == "date" and operand.zone), None)
    result = Value(kind, data, constant=all(operand.constant for operand in operands), zone=zone)
    gaps = result.gaps()
    if not gaps.any():
        return result
    undefined = reduce(lambda rest, operand: rest & ~operand.missing(), operands, gaps)
    return replace(result, undefined=undefined) if undefined.any() else result


def paired(outer: Value, inner: Value) -> Value:
    """A number for each pair of values, in their order."""
    major, minor = (np.unique(each.data, return_inverse=True)[1] for each in (outer, inner))
    pairs = major * (minor.max(initial=0) + 1) + minor
    return Value("number", np.where(outer.gaps() | inner.gaps(), np.nan, pairs))


def numbers(value: Value, node: Node, user: str) -> Floats:
    if value.kind not in ("number", "boolean"):
        hint = "as.numeric() gives its days since 1970." if value.kind == "date" else ""
        raise node.error(f"{user} needs a number, but was given {KIND_NAMES[value.kind]}.", hint)
    return value.data


def refuse_recycling(node: Node, *operands: Value) -> None:
    lengths = {len(operand.data) if operand.constant else None for operand in operands} - {1}
    if len(lengths) > 1:
        hint = "To test for any of several values, write x %in% c(...)."
        raise node.error("A list of values cannot be paired with something of another length.", hint)


def days_since_epoch(text: str, zone: str | None = None) -> float:
    """A time with no offset of its own is in the `zone` of the column that it is meant for."""
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or _time_zone(zone, text)) - EPOCH) / timedelta(days=1)


def _time_zone(zone: str | None, text: str) -> tzinfo | None:
    try:
        return datetime.strptime(zone, "%z").tzinfo if zone and zone[0] in "+-" else ZoneInfo(zone or "UTC")
    except (LookupError, ValueError, OSError):
        reasons = {
            SEVERAL_ZONES: "several offsets",
            UNSTATED_ZONE: "a time zone that the file does not state",
        }
        why = reasons.get(zone or "", f"the unknown time zone {zone!r:.60}")
        hint = f'Give it an offset, as in "{text[:10]}T00:00+01:00".'
        raise SpecError(
            f"The column's times have {why}, so it is not clear when {text!r:.60} begins.", hint=hint
        ) from None


def date_label(days: float) -> str:
    moment = np.datetime64(round(days * 86_400), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")
