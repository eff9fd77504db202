"""The paper's table as a LaTeX float, which needs no package."""

from collections.abc import Iterable

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.exports.paper import PaperTable
from bootfit.presentation.display import MISSING, plain

_ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # After a row's end, the first two would be read as its options. The rest would make ligatures.
        **{sign: f"{{{sign}}}" for sign in "[*]-'"},
        "`": r"{\`{}}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
        MISSING: "--",
    }
)


def table(result: Result, spec: Spec) -> str:
    paper = PaperTable.of(result, spec)
    columns = len(paper.headings)
    lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{l{'c' * columns}}}", r"\hline"]
    lines += [_line(["", *map(escaped, paper.headings)]), r"\hline"]
    for panel in paper.panels:
        lines += [rf"\multicolumn{{{columns + 1}}}{{l}}{{\emph{{{panel.title}}}}} \\"] * (
            len(paper.panels) > 1
        )
        for name, entries in panel.rows:
            lines.append(
                _line([escaped(name), *(_figure(each.estimate if each else "") for each in entries)])
            )
            lines.append(_line(["", *(_figure(each.interval if each else "") for each in entries)]))
    lines += [r"\hline", *(_line(map(escaped, [name, *cells])) for name, cells in paper.figures), r"\hline"]
    return "\n".join(
        [
            *lines,
            r"\end{tabular}",
            rf"\par\smallskip{{\footnotesize {escaped(paper.note)}\par}}",
            r"\end{table}",
            "",
        ]
    )


def escaped(text: str) -> str:
    return plain(text).translate(_ESCAPES)


def _figure(text: str) -> str:
    return text.replace("-", "$-$").replace(MISSING, "--")


def _line(cells: Iterable[str]) -> str:
    return rf"{' & '.join(cells)} \\"
