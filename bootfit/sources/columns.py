"""From a source's values to Arrow's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from bootfit.tables.grid import cell_text
from bootfit.tables.parquet import CELLS

TEXT = pa.large_string()
_TIMES = (sa.Date, sa.DateTime, sa.Time)
_NOT_TEXT = (int, float, Decimal, bool, date, datetime, time, timedelta)
_LONGEST_DECIMAL = 38


@dataclass(frozen=True)
class Column:
    """One whose values all have a known Arrow type. `selected` is what to ask the source for."""

    name: str
    selected: sa.ColumnElement[Any]
    kind: pa.DataType

    def batch(self, values: Sequence[Any]) -> pa.Array:
        return pa.array(values, self.kind)

    def whole(self, values: pa.ChunkedArray) -> tuple[pa.Field, pa.ChunkedArray]:
        return pa.field(self.name, values.type), values

    def stored(self, values: pa.Array) -> pa.Array:
        return values


@dataclass(frozen=True)
class LooseColumn(Column):
    """One whose type is known only from all its values, as in SQLite. Until then they are kept as text."""

    declared: sa.types.TypeEngine[Any] = sa.types.NULLTYPE
    seen: set[type] = field(default_factory=set)

    def batch(self, values: Sequence[Any]) -> pa.Array:
        kinds = set(map(type, values)) - {NoneType}
        self.seen.update(kinds)
        return pa.array(values if kinds <= {str} else list(map(_spelt, values)), TEXT)

    def whole(self, values: pa.ChunkedArray) -> tuple[pa.Field, pa.ChunkedArray]:
        if not self.seen:
            return super().whole(values.cast(self._declared_kind()))
        if self.seen <= {int, float, Decimal}:
            return super().whole(self._numbers(values))
        if self.seen.isdisjoint(_NOT_TEXT) and not isinstance(self.declared, (sa.Boolean, *_TIMES)):
            return super().whole(values)
        # Dates kept as text, and words among numbers, are like a spreadsheet's cells and get the same rule.
        return pa.field(self.name, TEXT, metadata=CELLS), values.fill_null("")

    def _declared_kind(self) -> pa.DataType:
        if isinstance(self.declared, sa.Boolean):
            return pa.bool_()
        if isinstance(self.declared, sa.Date | sa.DateTime):
            return pa.timestamp("us")
        return TEXT if isinstance(self.declared, sa.String) else pa.float64()

    def _numbers(self, spelt: pa.ChunkedArray) -> pa.ChunkedArray:
        if isinstance(self.declared, sa.Boolean) and _all_match(spelt, "[01]"):
            return pc.equal(spelt, "1")
        if float not in self.seen and _all_match(spelt, rf"-?\d{{1,{_LONGEST_DECIMAL}}}"):
            return spelt.cast(pa.decimal128(_LONGEST_DECIMAL))  # Long ids stay apart.
        return spelt.cast(pa.float64())


@dataclass(frozen=True)
class EnumColumn(Column):
    """Keeps the order of its labels, so that the first is the baseline."""

    places: dict[str, int] = field(default_factory=dict)

    def whole(self, values: pa.ChunkedArray) -> tuple[pa.Field, pa.ChunkedArray]:
        return pa.field(self.name, pa.dictionary(pa.int32(), pa.string())), values

    def stored(self, values: pa.Array) -> pa.Array:
        levels = pa.array(sorted(self.places, key=self.places.__getitem__), pa.string())
        return pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels)


def _spelt(value: object) -> str | None:
    if value is None:
        return None
    return f"\\x{value.hex()}" if isinstance(value, bytes) else cell_text(value)


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, f"^{pattern}$")).as_py())
