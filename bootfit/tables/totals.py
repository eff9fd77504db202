"""A last row that sums up the others, which would otherwise pass for an observation."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from bootfit.errors import TableError
from bootfit.tables.cells import Typed

_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?\b.{0,20}|(sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)
_SUMMARY = re.compile(r"(all|overall|mean|average|avg):?", re.IGNORECASE)
_FEWEST_ADDENDS = 5


@dataclass(frozen=True)
class LastCell:
    label: str = ""
    """The cell's text, if no other row has it."""
    is_gap: bool = False
    """The cell is the column's only missing one."""
    is_sum: bool = False
    is_mean: bool = False
    is_large_sum: bool = False
    """A sum of enough positive values to be no accident."""


def last_cell(column: Typed) -> LastCell:
    if column.type == "text":
        codes = column.values.indices
        if not codes[-1].is_valid:
            return LastCell(is_gap=codes.null_count == 1)
        return LastCell(column.values[-1].as_py() if pc.equal(codes, codes[-1]).true_count == 1 else "")
    values = np.asarray(column.values)
    above, last = values[:-1], values[-1]
    if column.type != "number" or np.isnan(last) or len(above) < 2:
        return LastCell(is_gap=bool(np.isnan(last) and not np.isnan(above).any()))
    with np.errstate(all="ignore"):
        known = ~np.isnan(above)
        total = above.sum(where=known)
        is_sum = bool(last and abs(total - last) <= 1e-6 * abs(last))
        is_mean = bool(last and abs(total / np.count_nonzero(known) - last) <= 1e-3 * abs(last))
    is_large = is_sum and not (above < 0).any() and bool((above > 0).sum() >= _FEWEST_ADDENDS)
    return LastCell(is_sum=is_sum, is_mean=is_mean, is_large_sum=is_large)


def refuse_totals(cells: list[LastCell], row: int) -> None:
    adds_up = any(cell.is_sum or cell.is_mean for cell in cells)
    for at, cell in enumerate(cells):
        is_total = _TOTAL.fullmatch(cell.label)
        is_plain = at == 0 and " " not in cell.label.lower().removeprefix("grand ")
        if (is_total and is_plain) or (adds_up and (is_total or _SUMMARY.fullmatch(cell.label))):
            raise TableError(
                f"The last row, row {row:,}, is {cell.label!r}: it sums up the others and is no observation.",
                hint="Delete the row, or label it otherwise if it is one.",
            )
    sums = sum(cell.is_large_sum for cell in cells)
    if sums > 1 or (sums and any(cell.is_gap for cell in cells)):
        raise TableError(
            f"The last row, row {row:,}, holds the totals of the rows above it.",
            hint="Delete the row, or move it up if it is an observation.",
        )
