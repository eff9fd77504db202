"""From a source's types to Arrow's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from bootfit.tables.grid import cell_text
from bootfit.tables.parquet import CELLS

TEXT = pa.large_string()
_PLAIN = {
    sa.Boolean: pa.bool_(),
    sa.Integer: pa.int64(),
    sa.Float: pa.float64(),
    postgresql.INTERVAL: pa.duration("us"),
}
_TIMES = (sa.Date, sa.DateTime, sa.Time)
_NOT_TEXT = (int, float, Decimal, bool, date, datetime, time, timedelta)
_LONGEST_DECIMAL = 38


@dataclass(frozen=True)
class Column:
    """One whose values all have a known Arrow type. `selected` is what to ask the source for."""

    name: str
    selected: sa.ColumnElement[Any]
    kind: pa.DataType
    levels: Sequence[str] = ()

    def batch(self, values: Sequence[Any]) -> pa.Array:
        return pa.array(values, self.kind)

    def whole(self, values: pa.ChunkedArray) -> tuple[pa.Field, pa.ChunkedArray]:
        return pa.field(self.name, values.type), values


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


def column_of(name: str, declared: sa.types.TypeEngine[Any], dialect: str) -> Column:
    column: sa.ColumnElement[Any] = sa.column(name)
    if dialect != "postgresql":
        return LooseColumn(name, column, TEXT, declared=declared)
    while isinstance(declared, postgresql.DOMAIN):
        declared = declared.data_type
    for sql_type, kind in _PLAIN.items():
        if isinstance(declared, sql_type):
            return Column(name, column, kind)
    if isinstance(declared, sa.Numeric | postgresql.MONEY):
        return LooseColumn(name, sa.cast(column, sa.Numeric), TEXT, declared=declared)
    if isinstance(declared, sa.Time):
        in_utc = sa.cast(sa.func.timezone("UTC", column), sa.Time)
        return Column(name, in_utc if declared.timezone else column, pa.time64("us"))
    if isinstance(declared, sa.Date | sa.DateTime):
        finite = sa.case((sa.func.isfinite(column), column))
        if isinstance(declared, sa.Date):
            return Column(name, finite, pa.date32())
        return Column(name, finite, pa.timestamp("us", "UTC" if declared.timezone else None))
    return Column(
        name, sa.cast(column, sa.Text), TEXT, declared.enums if isinstance(declared, sa.Enum) else ()
    )


def _spelt(value: object) -> str | None:
    if value is None:
        return None
    return f"\\x{value.hex()}" if isinstance(value, bytes) else cell_text(value)


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(values, f"^{pattern}$")).as_py())
