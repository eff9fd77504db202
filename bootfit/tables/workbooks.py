"""Spreadsheets: xlsx, xls, xlsb and ods."""

import io
import zipfile
from collections.abc import Iterable
from itertools import accumulate, chain, islice
from typing import Any, BinaryIO

import python_calamine as calamine

from bootfit.contract.spec import ReadOptions
from bootfit.errors import SheetsError, TableError, did_you_mean
from bootfit.settings import Limits
from bootfit.tables.grid import Grid, batches_of, cell_text, enforce_shape, enforce_size, is_number
from bootfit.tables.header import HEAD_ROWS, find_header, read_header
from bootfit.tables.margins import above_notes
from bootfit.tables.packing import ZIP, start_of

_CELL_BYTES = 32
_DELETE_FAR_CELLS = "Delete the cells that lie far from the table."
_SMALL_AREA, _AREA_A_VALUE = 2_000_000, 100


def read_workbook(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    try:
        sheet = _sheet(calamine.load_workbook(_with_mimetype(source)), options.sheet)
    except calamine.PasswordError:
        raise TableError("The workbook has a password.", hint="Save a copy without one.") from None
    except calamine.CalamineError as error:
        if "Cell limit" not in str(error):
            raise
        raise TableError("A sheet spans too many cells.", hint=_DELETE_FAR_CELLS) from None
    enforce_shape(0, sheet.width, limits)
    enforce_size(sheet.height * sheet.width * _CELL_BYTES, limits)
    _refuse_far_cell(sheet)
    cells: Iterable[list[Any]] = sheet.iter_rows(preserve_errors=True) if sheet.height else []
    rows = (_texts(row, options.decimal) for row in cells)
    head = list(islice(rows, HEAD_ROWS))
    at = find_header(head)
    body, notes = head[at + 1 :], list[str]()
    table = (row for _, row in above_notes(chain(body, rows), notes))
    return Grid(read_header(head[at], body), batches_of(table), left_out=notes)


def _with_mimetype(source: BinaryIO) -> BinaryIO:
    """An ods workbook need not have this member, but calamine does not read one without it."""
    if start_of(source).startswith(ZIP):
        with zipfile.ZipFile(source := io.BytesIO(source.read()), "a") as archive:
            if "content.xml" in archive.namelist() and "mimetype" not in archive.namelist():
                archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        source.seek(0)
    return source


def _refuse_far_cell(sheet: calamine.CalamineSheet) -> None:
    if (area := sheet.height * sheet.width) > _SMALL_AREA:
        values = accumulate(len(row) - row.count("") for row in sheet.iter_rows())
        if not any(_AREA_A_VALUE * count > area for count in values):
            cause = f"The sheet spans {sheet.height:,} rows and {sheet.width:,} columns, but is nearly empty."
            raise TableError(cause, hint=_DELETE_FAR_CELLS)


def _texts(row: list[Any], decimal: str | None) -> list[str]:
    if row.count("") == len(row):
        return []
    return [cell.value if isinstance(cell, calamine.CellError) else cell_text(cell, decimal) for cell in row]


def _sheet(book: calamine.CalamineWorkbook, option: str | None) -> calamine.CalamineSheet:
    names = book.sheet_names
    option = _only_sheet(book) if option is None else option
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
        raise SheetsError(
            f"The workbook has several sheets with data: {_listed(names)}.",
            hint="Choose one with the option 'sheet'.",
            sheets=names,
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
