"""A table's columns, ready for expressions to be evaluated on them."""

from collections.abc import Iterable

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.contract.spec import Gaps
from bootfit.formula.columns import Columns
from bootfit.formula.evaluate import evaluate_condition
from bootfit.formula.model import RowSpec, read_condition
from bootfit.formula.rows import repeated_rows, role_values
from bootfit.formula.scope import Scope
from bootfit.formula.timeline import Timeline, refuse_unordered_text
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.tables import Column, Table


def table_scope(model: RowSpec, table: Table, gaps: Gaps | None, limits: Limits) -> tuple[Scope, Timeline]:
    values = _values(table, model.needs)
    if counts := model.roles.get("counts"):
        rows = repeated_rows(values[counts[0]], counts[0], limits)
        cells = len(rows) * len(values)
        limits.enforce("max_design_cells", cells, f"With its rows repeated, the table has {cells:,} cells.")
        values = {name: value.take(rows) for name, value in values.items()}
    else:
        rows = np.arange(table.profile.rows) + (table.start or 0)
    roles = role_values(model, values)
    if "order_by" in roles:
        refuse_unordered_text(roles["order_by"], model.roles["order_by"][0])
    timeline = Timeline(len(rows), roles.get("order_by"), roles.get(model.series or ""), gaps)
    copies = None if table.copies is None else table.copies[rows]
    return Scope("learn", model.columns, values, limits, rows, timeline.earlier_rows, copies=copies), timeline


def condition(text: str, table: Table, limits: Limits) -> Bools:
    """The rows that meet a condition. One where it is missing does not."""
    met: Bools = condition_value(text, table, limits).data == 1
    return met


def condition_value(text: str, table: Table, limits: Limits) -> Value:
    columns, size = Columns(table.profile), table.profile.rows
    tree = read_condition(text, columns, limits)
    values = _values(table, (column.name for column in columns.within(tree)))
    scope = Scope("learn", columns, values, limits, np.arange(size), Timeline(size).earlier_rows)
    return evaluate_condition(tree, scope)


def column_value(name: str, table: Table) -> Value:
    return _value(table.columns[name])


def _values(table: Table, names: Iterable[str]) -> dict[str, Value]:
    return {name: column_value(name, table) for name in names}


def _value(column: Column) -> Value:
    kind, data, codes, zone = column.profile.type, column.values, column.profile.codes, column.profile.zone
    merged = any(note.code == "spellings_merged" for note in column.profile.notes)
    integer = kind == "number" and _all_integers(data[:100]) and _all_integers(data)
    return Value(kind, data, column.levels, any_case=merged, integer=integer, codes=codes, zone=zone)


def _all_integers(data: Floats) -> bool:
    """Whether R's read.csv would give integers."""
    return not ((np.abs(data) >= 2**31) | (np.floor(data) < data)).any()
