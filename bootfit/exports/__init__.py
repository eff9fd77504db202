"""A result as a file: a tidy table to compute with, or a paper's table to paste."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bootfit.contract.results import Result
from bootfit.contract.spec import Spec
from bootfit.errors import NotFoundError, SpecError
from bootfit.exports import latex, markdown, tidy, workbook
from bootfit.exports.paper import Uncertainty as Uncertainty


@dataclass(frozen=True)
class Format:
    media_type: str
    write: Callable[[Result, Spec, Uncertainty], bytes]


def _csv(result: Result, spec: Spec, uncertainty: Uncertainty) -> bytes:
    if uncertainty != "interval":
        hint = "Drop it: the CSV has both the SDs and the intervals."
        raise SpecError("uncertainty is for a paper's table, in md, tex or xlsx.", hint=hint)
    return tidy.as_csv(tidy.rows(result, spec)).encode()


FORMATS = {
    "csv": Format("text/csv", _csv),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", workbook.write),
    "md": Format("text/markdown", lambda *arguments: markdown.table(*arguments).encode()),
    "tex": Format("text/x-tex", lambda *arguments: latex.table(*arguments).encode()),
}


def format_named(suffix: str) -> Format:
    if found := FORMATS.get(suffix):
        return found
    raise NotFoundError(f"There is no table format {suffix!r:.40}.", hint=f"It may be {', '.join(FORMATS)}.")


def format_of(path: Path) -> Format:
    return format_named(path.suffix.lower().removeprefix("."))
