"""Spreadsheets: xlsx and xls."""

import zipfile
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any, BinaryIO

import python_calamine as calamine

from bootfit.errors import TableError, did_you_mean
from bootfit.settings import Limits
from bootfit.spec import ReadOptions
from bootfit.tables.grid import Grid, batches_of, cell_text, enforce_shape, enforce_size, refuse_options, tidy
from bootfit.tables.header import HEAD_ROWS, find_header, is_number, read_header
from bootfit.tables.xlsx import check_archive

_CELL_BYTES = 32


def read_workbook(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    refuse_options(options, "a workbook", "missing", "decimal", "sheet", "dates", "text")
    if zipfile.is_zipfile(source):
        check_archive(source, limits)
    source.seek(0)
    sheet = _sheet(calamine.load_workbook(source), options.sheet)
    enforce_shape(0, sheet.width, limits)
    enforce_size(sheet.height * sheet.width * _CELL_BYTES, limits)
    cells: Iterable[list[Any]] = sheet.iter_rows(preserve_errors=True) if sheet.height else []
    rows = (_texts(row, options.decimal) for row in cells)
    head = list(islice(rows, HEAD_ROWS))
    at = find_header(head)
    body = head[at + 1 :]
    return Grid(read_header(head[at], body), map(tidy, batches_of(filter(None, chain(body, rows)))))


def _texts(row: list[Any], decimal: str | None) -> list[str]:
    if row.count("") == len(row):
        return []
    return [cell.value if isinstance(cell, calamine.CellError) else cell_text(cell, decimal) for cell in row]


def _sheet(book: calamine.CalamineWorkbook, option: str | None) -> calamine.CalamineSheet:
    names = book.sheet_names
    if option is None:
        return book.get_sheet_by_name(_only_sheet(book), load_merged_cells=False)
    numbered = {str(number): name for number, name in enumerate(names, start=1)}
    name = option if option in names else numbered.get(option)
    if name is None:
        raise TableError(
            f"The workbook has no sheet {option!r:.80}, only {_listed(names)}.",
            hint=did_you_mean(option, names),
        )
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _only_sheet(book: calamine.CalamineWorkbook) -> str:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
        and sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    if len(names) > 1:
        ranks = {name: _rank(book.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
        names = [name for name in names if ranks[name] == max(1, *ranks.values())]
    if not names:
        raise TableError("The workbook's visible sheets are empty.", hint="Export the table again.")
    if len(names) > 1:
        raise TableError(
            f"The workbook has several sheets with data: {_listed(names)}.",
            hint="Choose one with the option 'sheet'.",
        )
    return names[0]


def _rank(sheet: calamine.CalamineSheet) -> int:
    """2 for a sheet that may hold data, 1 for one of words only, such as notes, and 0 for an empty one."""
    if not sheet.height:
        return 0
    cells = chain.from_iterable(islice(sheet.iter_rows(), HEAD_ROWS))
    return 2 if any(is_number(cell_text(cell)) for cell in cells) else 1


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:20]))
