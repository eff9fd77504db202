"""The paper's table as LaTeX floats, which need no package. What one page cannot hold goes on in the next."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.exports.latex_text import CHARACTER_MACRO, escaped, width, wrapped
from bootfit.exports.paper import PaperTable, Row, Uncertainty

# What the article class holds in \footnotesize at any of its sizes. Widths are in digits.
_PAGE_WIDTH, _PAGE_LINES = 77, 42
_GAP, _WIDEST_NAME, _WIDEST_WORDS, _WIDEST_NUMBER = 2, 20, 12, 35
_NOTE_WIDTH = 72
_MOST_WAITING = 10
"""LaTeX fails if too many floats wait for a page."""


@dataclass
class _Page:
    """Each of its lines is one on paper."""

    columns: int = 0
    head: Sequence[str] = ()
    body: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def room(self) -> int:
        return _PAGE_LINES - len(self.head) - len(self.body) - len(self.notes)


def table(result: Result, spec: Spec, uncertainty: Uncertainty = "interval") -> str:
    paper = PaperTable.of(result, spec, uncertainty)
    caption = wrapped(paper.caption, 0.75 * _PAGE_WIDTH)
    names = (row.name for panel in paper.panels for row in panel.rows)
    widest = _WIDEST_NAME * (2 if len(paper.headings) == 1 else 1)
    name_width = min(max(map(width, names)), widest)
    pages = [
        page
        for widths in _column_groups(paper, name_width)
        for page in _pages(paper, name_width, widths, reserved=len(caption))
    ]
    for line in wrapped(" ".join(paper.notes), _NOTE_WIDTH):
        if pages[-1].room <= len(caption):
            pages.append(_Page())
        pages[-1].notes.append(escaped(line))

    label = hashlib.sha256(spec.model_dump_json(exclude_none=True).encode()).hexdigest()[:6]
    title = rf"\caption{{{escaped(' '.join(caption))}}}\label{{tab:bootfit-{label}}}"
    lines = []
    for number, page in enumerate(pages):
        if number and number % _MOST_WAITING == 0:
            lines.append(r"\clearpage")
        lines += _float(page, r"\tablename~\thetable{} (continued)\par" if number else title)
    if any(r"\bootfitchar" in line for line in lines):
        lines.insert(0, CHARACTER_MACRO)
    return "\n".join([*lines, ""])


def _column_groups(paper: PaperTable, name_width: float) -> Iterator[dict[int, float]]:
    """The columns that stand side by side, with their widths. A number is never broken, but words are."""
    least, wanted = [], []
    for column, heading in enumerate(paper.headings):
        numbers, words = [0.0], [width(heading)]
        for panel in paper.panels:
            for line in (line for row in panel.rows for line in row.cells[column]):
                if panel.has_numbers:
                    numbers.append(width(_with_minus(line)))
                else:
                    words.append(width(line))
        least.append(max(min(max(numbers), _WIDEST_NUMBER), min(max(words), _WIDEST_WORDS)))
        wanted.append(max(words))
    room = _PAGE_WIDTH - name_width
    for count in range(1, len(least) + 1):
        size = math.ceil(len(least) / count)
        groups = [range(start, min(start + size, len(least))) for start in range(0, len(least), size)]
        if all(sum(least[column] + _GAP for column in columns) <= room for columns in groups):
            break
    for columns in groups:
        spare = (room - sum(least[column] + _GAP for column in columns)) / len(columns)
        yield {column: max(least[column], min(wanted[column], least[column] + spare)) for column in columns}


def _pages(paper: PaperTable, name_width: float, widths: dict[int, float], reserved: int) -> Iterator[_Page]:
    head = _lines(Row("", [[heading] for heading in paper.headings]), name_width, widths, False)
    page = _Page(len(widths), head)
    for panel in paper.panels:
        title = (
            [rf"\multicolumn{{{len(widths) + 1}}}{{@{{}}l}}{{\emph{{{panel.title}}}}} \\"]
            if panel.title
            else []
        )
        rows = [row for row in panel.rows if any(row.cells[column] for column in widths)]
        for number, row in enumerate(rows):
            lines = _lines(row, name_width, widths, panel.has_numbers)
            if page.body and len(title) + len(lines) > page.room - reserved:
                yield page
                page = _Page(len(widths), head)
            if number == 0 and page.body:
                page.body[-1] += r"[0.5ex]" if panel.has_numbers else r" \hline"
            if number == 0 or not page.body:
                page.body += title
            page.body += lines
    yield page


def _lines(row: Row, name_width: float, widths: dict[int, float], has_numbers: bool) -> list[str]:
    cells = [wrapped(row.name, name_width)]
    for column, room in widths.items():
        texts = map(_with_minus, row.cells[column]) if has_numbers else row.cells[column]
        cells.append([line for text in texts for line in wrapped(text, room)])
    return [_line(map(escaped, line)) for line in zip_longest(*cells, fillvalue="")]


def _float(page: _Page, title: str) -> list[str]:
    lines = [r"\begin{table}[htbp]", r"\centering", title, r"\smallskip\footnotesize"]
    if page.body:
        lines.append(r"\setlength{\tabcolsep}{0.5em}")
        lines.append(rf"\begin{{tabular}}{{@{{}}l{'c' * page.columns}@{{}}}}")
        lines += [r"\hline", *page.head, r"\hline", *page.body, r"\hline", r"\end{tabular}"]
    if page.notes:
        lines += [r"\par\smallskip\raggedright", *page.notes]
    return [*lines, r"\end{table}"]


def _with_minus(number: str) -> str:
    return re.sub(r"-(?=\d)", "−", number)


def _line(cells: Iterable[str]) -> str:
    return rf"{' & '.join(cells)} \\"
