"""A result as a Python user holds it."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from bootfit.arrays import Floats
from bootfit.contract.results import Prediction, Result, RowSection
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import PlotOptions, ReadOptions, Spec
from bootfit.errors import TableError
from bootfit.exports import Uncertainty, format_of, latex, markdown, tidy
from bootfit.presentation import answer
from bootfit.presentation.terminal import print_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    class ArrowStream(Protocol):
        def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...

    Data: TypeAlias = DataFrame | ArrowStream | str | PathLike[str]


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    result: Result
    """Everything, under the names of the API's JSON."""
    spec: Spec
    """With the seed and every default, so that it repeats the result."""
    source: str
    _replicates: Callable[[RowSection], Floats]
    _sketch: Callable[[], Sketch]
    job_id: str | None = None

    def details(self) -> None:
        """Print it with all that is one step away: the other rows, every interval and the diagnostics."""
        print_result(self.result, self.spec, details=True)

    def table(self, section: RowSection | Literal["asked", "tests", "balance"] | None = None) -> "DataFrame":
        """By quantity: the estimate, its SD, the recommended interval with its name, and its p-value.

        `asked` gives the rows that are printed, under their labels. It is the default with `show`.
        Otherwise the default is the terms or, with no formula, the derived quantities.
        """
        import pandas as pd

        if section == "balance" and self.result.balance:
            gaps = [each.model_dump() for each in self.result.balance.terms]
            return pd.DataFrame(gaps, columns=["term", "before", "after"]).set_index("term").astype(float)
        if section == "tests" and (tested := tidy.all_tests(self.result)):
            hypotheses = [", ".join(each.hypotheses) for each in tested]
            tests = [each.model_dump(exclude={"hypothesis"}) for each in tested]
            return pd.DataFrame(tests, pd.Index(hypotheses, name="hypothesis"))
        if section == "asked" or (section is None and self.result.shown):
            asked = answer.asked(self.result, self.spec)
            terms, names = [row.term for row in asked], [row.name for row in asked]
        else:
            terms = list(self.result.section(self.result.chosen_section(section)))
            names = [term.term for term in terms]
        rows = []
        for term in terms:
            interval = term.intervals[term.recommended]
            rows.append(
                {"estimate": term.estimate, "sd": term.sd, "lower": interval.lower, "upper": interval.upper}
            )
            if isinstance(term, Prediction):
                rows[-1] |= {f"prediction_{end}": value for end, value in term.prediction_interval}
        frame = pd.DataFrame(rows, pd.Index(names, name="term"), dtype=float)
        more = [
            {"p_value": each.p_value}
            | {f"simultaneous_{name}": value for name, value in each.simultaneous or ()}
            for each in terms
        ]
        frame = frame.assign(interval=[term.recommended for term in terms])
        return pd.concat([frame, pd.DataFrame(more, frame.index, dtype=float)], axis=1)

    def to_markdown(self, *, uncertainty: Uncertainty = "interval") -> str:
        """A paper's table, with a column for each model. `uncertainty="sd"` gives SDs for intervals."""
        return markdown.table(self.result, self.spec, uncertainty)

    def to_latex(self, *, uncertainty: Uncertainty = "interval") -> str:
        """The same, as a float that needs no package."""
        return latex.table(self.result, self.spec, uncertainty)

    def save_table(self, path: str | PathLike[str], *, uncertainty: Uncertainty = "interval") -> None:
        """By its suffix: the paper's table in .md, .tex or .xlsx, or a row a quantity in .csv."""
        Path(path).write_bytes(format_of(Path(path)).write(self.result, self.spec, uncertainty))

    def draws(self, section: RowSection | None = None) -> "DataFrame":
        """A row a replicate, from 1, and a column for each quantity of the section."""
        import pandas as pd

        section, numbers = (
            self.result.chosen_section(section),
            pd.RangeIndex(1, self.result.replicates + 1, name="replicate"),
        )
        return pd.DataFrame(
            self._replicates(section), numbers, [term.term for term in self.result.section(section)]
        )

    def plot(self, name: str = "intervals", **options: Any) -> "Figure":
        """A matplotlib figure, which a notebook shows and `savefig` writes."""
        from bootfit import plots

        return plots.draw(
            name, plots.Subject(self.result, self._sketch(), self.spec, PlotOptions.parse(options))
        )

    def report(self, path: str | PathLike[str]) -> None:
        """Write it all as one self-contained HTML file."""
        from bootfit.report import report

        Path(path).write_text(report(self.result, self.spec, self._sketch(), self.source), encoding="utf-8")

    def __repr__(self) -> str:
        text = io.StringIO()
        print_result(self.result, self.spec, way="call details()", file=text)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        from bootfit.report import tables_html

        return tables_html(self.result, self.spec)


def read_fields(formula: str | None, fields: Mapping[str, Any]) -> tuple[Spec, ReadOptions]:
    """A call's keywords, as the spec and the options for reading its file. `predict` may be a data frame."""
    given = {name: value for name, value in fields.items() if value is not None}
    options = {name: given.pop(name) for name in ReadOptions.model_fields if name in given}
    if _is_a_frame(rows := given.get("predict")):
        from bootfit import tables

        given["predict"] = tables.records_of(rows)
    return Spec.parse(given if formula is None else {"formula": formula, **given}), ReadOptions.parse(options)


def path_of(data: "Data", options: ReadOptions) -> Path | None:
    """None for a data frame."""
    if isinstance(data, str | PathLike):
        return Path(data).expanduser()
    if not _is_a_frame(data):
        cause = f"The data must be a file's path or a data frame, not a {type(data).__name__}."
        raise TableError(cause, hint="A frame may be from pandas, or from polars, pyarrow or DuckDB.")
    for name in options.model_dump(exclude_none=True, exclude={"missing", "text"}):
        raise TableError(f"The option {name!r} does not apply to a DataFrame.", hint="Leave it out.")
    return None


def _is_a_frame(data: object) -> bool:
    return hasattr(data, "columns") if hasattr(data, "iloc") else hasattr(data, "__arrow_c_stream__")
