"""A table as the pandas frame that a function gets."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bootfit.tables import Column, Table

_MICROSECONDS_A_DAY = 86_400e6


def frame_of(table: Table, added: Collection[str]) -> pd.DataFrame:
    """The caller's own frame if there is one, with the `added` columns."""
    if table.frame is not None:
        return table.frame.assign(**{name: _values(table.columns[name]) for name in added})
    names = (column.name for column in table.profile.columns if column.name in table.columns)
    usable = (name for name in names if not table.columns[name].profile.problem)
    return pd.DataFrame({name: _values(table.columns[name]) for name in usable})


def _values(column: Column) -> Any:
    """As `pandas.read_csv` would type them. Times are in UTC."""
    values, kind = column.values, column.profile.type
    if kind == "text":
        return pd.array(column.levels, "str").take(values, allow_fill=True)
    if kind == "date":
        return pd.to_datetime(np.round(values * _MICROSECONDS_A_DAY), unit="us").array
    if kind == "boolean":
        return pd.array(values, "boolean") if column.profile.missing else values.astype(bool)
    return values.astype(np.int64) if ((values % 1 == 0) & (np.abs(values) < 2**53)).all() else values
