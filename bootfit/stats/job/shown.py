"""The rows that `show` picks."""

from collections.abc import Iterator, Mapping, Sequence

from bootfit.contract.results import RowSection, Shown
from bootfit.contract.spec import qualified
from bootfit.errors import SpecError, near_or_all
from bootfit.formula.coefficients import squeezed
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.quantities.quantity import Quantity

Sections = Mapping[RowSection, Sequence[Quantity]]


def shown_rows(job: FittedJob, sections: Sections) -> list[Shown]:
    asked, found = job.spec.show or [], dict[tuple[RowSection, str], Shown]()
    for name, label in (asked if isinstance(asked, dict) else dict.fromkeys(asked)).items():
        if not (rows := list(_matching(name, job, sections)) or list(_made_from(name, job, sections))):
            names = [row.name for section in sections.values() for row in section]
            raise SpecError(
                f"show names {name!r:.80}, which is no row.", hint=near_or_all(name, names, "rows")
            )
        for section, term, rest in rows:
            own = label and label + (f": {rest.strip(' ,:$')}" if rest else "")
            found.setdefault((section, term), Shown(section=section, term=term, label=own))
    return list(found.values())


def _matching(name: str, job: FittedJob, sections: Sections) -> Iterator[tuple[RowSection, str, str]]:
    """Each row of that name, term or column, in any model, with what its own name adds."""
    for start in dict.fromkeys([name, *(qualified(model, name) for model in job.models)]):
        of_term = job.questions.coefficients.of_term(start) or ()
        for section, rows in sections.items():
            for row in rows:
                ends = (", ", "$", "::") if section in ("terms", "standardized") else (", ", "$", ": ", "::")
                if squeezed(row.name) == squeezed(start):
                    yield section, row.name, ""
                elif row.name in of_term or row.name.startswith(tuple(start + end for end in ends)):
                    rest = row.name.removeprefix(start)
                    yield section, row.name, rest.partition("$")[2] or rest if rest == row.name else rest


def _made_from(column: str, job: FittedJob, sections: Sections) -> Iterator[tuple[RowSection, str, str]]:
    """The rows of terms such as factor(column) or log(column). Only a level may stand for a row's name."""
    for model, study in job.models.items():
        design = study.design
        for label in design.model.formula.predictors:
            if design.model.inputs(label) == {column}:
                for section, row, rest in _matching(qualified(model, label), job, sections):
                    is_level = label in design.factors
                    yield section, row, rest if is_level else row.removeprefix(qualified(model, ""))
