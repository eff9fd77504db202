"""A result as a file: a tidy table to compute with, or a paper's table to paste."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.errors import NotFoundError
from bootfit.exports import latex, markdown, tidy


@dataclass(frozen=True)
class Format:
    media_type: str
    write: Callable[[Result, Spec], bytes]


FORMATS = {
    "csv": Format("text/csv", lambda result, spec: tidy.as_csv(tidy.rows(result, spec)).encode()),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", tidy.as_workbook),
    "md": Format("text/markdown", lambda result, spec: markdown.table(result, spec).encode()),
    "tex": Format("text/x-tex", lambda result, spec: latex.table(result, spec).encode()),
}


def format_named(suffix: str) -> Format:
    if found := FORMATS.get(suffix):
        return found
    raise NotFoundError(f"There is no table format {suffix!r:.40}.", hint=f"It may be {', '.join(FORMATS)}.")


def format_of(path: Path) -> Format:
    return format_named(path.suffix.lower().removeprefix("."))
