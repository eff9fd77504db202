"""The paper's table in GitHub's and Pandoc's Markdown."""

import re
from collections.abc import Iterable

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.exports.paper import PaperTable
from bootfit.presentation.display import plain

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def table(result: Result, spec: Spec) -> str:
    paper = PaperTable.of(result, spec)
    blank = [""] * len(paper.headings)
    lines = [_line(["", *map(escaped, paper.headings)]), _line([":--", *["--:"] * len(blank)])]
    for panel in paper.panels:
        lines += [_line([f"**{panel.title}**", *blank])] * (len(paper.panels) > 1)
        for name, entries in panel.rows:
            lines.append(_line([escaped(name), *(each.estimate if each else "" for each in entries)]))
            lines.append(_line(["", *(each.interval if each else "" for each in entries)]))
    lines += [_line([name, *map(escaped, cells)]) for name, cells in paper.figures]
    return "\n".join([*lines, "", escaped(paper.note), ""])


def escaped(text: str) -> str:
    return re.sub(
        r"[&<>\\`*_\[\]|$~^@{}]|:(?=//)", lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), plain(text)
    )


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
