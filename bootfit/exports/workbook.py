"""A workbook that opens on the paper's table. The rows at full precision are on the next sheet."""

import io
import math
from collections.abc import Sequence
from typing import Any

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.exports import tidy
from bootfit.exports.paper import PaperTable, Uncertainty

_LONGEST_CELL = 32_767
_WIDEST_NAME, _WIDEST_CELL, _NARROWEST = 44, 28, 14
_LINE_POINTS, _MOST_LINES = 15, 27


def write(result: Result, spec: Spec, uncertainty: Uncertainty = "interval") -> bytes:
    import xlsxwriter

    paper = PaperTable.of(result, spec, uncertainty)
    tests = [
        test.model_dump() | {"hypothesis": ", ".join(test.hypotheses)} for test in tidy.all_tests(result)
    ]
    balance = [row.model_dump() for row in result.balance.terms] if result.balance else []
    sheets: dict[str, tuple[Sequence[str], Sequence[tidy.Row]]] = {
        "quantities": (tidy.COLUMNS, list(tidy.rows(result, spec))),
        "tests": (tuple(tests[0]) if tests else (), tests),
        "balance": (("term", "before", "after"), balance),
        "notes": (
            ("code", "term", "message"),
            [note.model_dump() | {"term": "; ".join(note.rows) or None} for note in result.notes],
        ),
    }
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        _add_paper(book, paper)
        for name, (columns, rows) in sheets.items():
            if rows:
                _add_rows(book, name, columns, rows)
    return content.getvalue()


def _add_sheet(book: Any, name: str) -> Any:
    def as_text(sheet: Any, y: int, x: int, text: str, *style: Any) -> Any:
        return sheet.write_string(y, x, text[:_LONGEST_CELL], *style)

    sheet = book.add_worksheet(name)
    # Otherwise text that looks like a formula or an address would become one.
    sheet.add_write_handler(str, as_text)
    return sheet


def _add_rows(book: Any, name: str, columns: Sequence[str], rows: Sequence[tidy.Row]) -> None:
    sheet = _add_sheet(book, name)
    sheet.write_row(0, 0, columns, book.add_format({"bold": True}))
    for y, row in enumerate(rows, 1):
        sheet.write_row(y, 0, [row.get(column) for column in columns])
    sheet.freeze_panes(1, 0)
    sheet.autofit()


def _add_paper(book: Any, paper: PaperTable) -> None:
    """Its numbers are text, so that they keep their digits and parentheses when pasted."""
    sheet = _add_sheet(book, "table")
    blank = [""] * len(paper.headings)
    lines: list[tuple[Sequence[str], dict[str, int]]] = [(["", *paper.headings], {"bold": 1, "top": 2})]
    for number, panel in enumerate(paper.panels):
        start = len(lines)
        if panel.title:
            lines.append(([panel.title, *blank], {"italic": 1}))
        lines += [(line, {}) for row in panel.rows for line in row.lines()]
        if number == 0 or not panel.has_numbers:
            lines[start][1]["top"] = 1
    lines[-1][1]["bottom"] = 2
    longest = [max(map(len, column)) + 2 for column in zip(*(line for line, _ in lines), strict=True)]
    widths = [min(longest[0], _WIDEST_NAME), *(min(max(n, _NARROWEST), _WIDEST_CELL) for n in longest[1:])]
    for x, width in enumerate(widths):
        sheet.set_column(x, x, width)

    def style(**traits: Any) -> Any:
        return book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"} | traits)

    def across(y: int, text: str, **traits: Any) -> None:
        # A merged cell does not grow to fit its text.
        sheet.set_row(y, _LINE_POINTS * min(math.ceil(1.1 * len(text) / sum(widths)), _MOST_LINES))
        merged = style(num_format="General", **traits)
        sheet.merge_range(y, 0, y, len(blank), "", merged)
        sheet.write(y, 0, text, merged)

    across(0, paper.caption, bold=True)
    for y, ((name, *cells), traits) in enumerate(lines, 1):
        sheet.write(y, 0, name, style(**traits))
        sheet.write_row(y, 1, cells, style(align="center", **traits))
    for y, note in enumerate(paper.notes, len(lines) + 1):
        across(y, note, font_size=9)
    sheet.hide_gridlines(2)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.repeat_rows(1)
    sheet.fit_to_pages(1, 0)
