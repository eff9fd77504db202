"""The paper's table in GitHub's and Pandoc's Markdown."""

import re
from collections.abc import Iterable

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.exports.paper import PaperTable, Uncertainty
from bootfit.presentation.display import plain

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def table(result: Result, spec: Spec, uncertainty: Uncertainty = "interval") -> str:
    paper = PaperTable.of(result, spec, uncertainty)
    blank = [""] * len(paper.headings)
    lines = [_line(["", *map(escaped, paper.headings)]), _line([":--", *["--:"] * len(blank)])]
    for panel in paper.panels:
        if panel.title:
            lines.append(_line([f"**{panel.title}**", *blank]))
        for row in panel.rows:
            for name, *cells in row.lines():
                lines.append(_line([escaped(name), *(cells if panel.has_numbers else map(escaped, cells))]))
    return "\n".join([*lines, "", escaped(" ".join(paper.notes)), ""])


def escaped(text: str) -> str:
    return re.sub(
        r"[&<>\\`*_\[\]|$~^@{}]|:(?=//)", lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), plain(text)
    )


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
