"""Starting points for the form: each question fills it in with a guess at the table's columns."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from bootfit.contract.results import ColumnSummary, Description
from bootfit.formula.deparse import spelt
from bootfit.service.dashboard import rows

QUESTIONS = {
    "groups": "Compare two groups",
    "regression": "Fit a regression",
    "treatment": "Estimate a treatment's effect",
}

_OUTCOME = re.compile(r"^y$|outcome|response|price|revenue|sales|score|wage|income|conver", re.IGNORECASE)
_TREATMENT = re.compile(r"treat|variant|group|^arm$|^trt$|condition|expos", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id|^row_?names|^index)$|[a-z]I[dD]$")
_MOST_GROUPS, _PREDICTORS = 12, 3
_GUESS = "The columns are a guess: change them to suit."


@dataclass(frozen=True)
class Start:
    typed: dict[str, str]
    advice: str


def for_question(question: str, table: Description) -> Start:
    columns = [column for column in table.columns if _is_a_variable(column, table.rows)]
    groups = [column for column in columns if _is_a_grouping(column)]
    group = min(groups, key=lambda each: (not _TREATMENT.search(each.name), each.distinct), default=None)
    numbers = [column for column in columns if column.type in ("number", "boolean")]
    outcomes = [column for column in numbers if question == "regression" or column is not group]
    if not outcomes:
        return Start({}, "This table has no column of numbers that could be the outcome.")
    outcome = min(outcomes, key=lambda each: (not _OUTCOME.search(each.name), each.distinct <= _MOST_GROUPS))
    if question == "regression":
        return _regression(outcome, [each for each in columns if each in numbers or each in groups])
    if group is None:
        return Start({}, "No column of this table splits its rows into a few groups. Try a regression.")
    return _two_groups(outcome, group) if question == "groups" else _treatment(outcome, group)


def _is_a_variable(column: ColumnSummary, count: int) -> bool:
    numbers_the_rows = column.distinct == count > 2 * _MOST_GROUPS and (column.min, column.max) == (1, count)
    return column.distinct > 1 and not (column.problem or numbers_the_rows or _IDENTIFIER.search(column.name))


def _is_a_grouping(column: ColumnSummary) -> bool:
    return column.distinct <= {"text": _MOST_GROUPS, "boolean": 2, "number": 2}.get(column.type, 0)


def _two_groups(outcome: ColumnSummary, group: ColumnSummary) -> Start:
    first, second = (f"{spelt(group.name)} == {value}" for value in _two_values(group))
    quantities = [
        {"name": "first", "expression": f"mean({spelt(outcome.name)}[{first}])"},
        {"name": "second", "expression": f"mean({spelt(outcome.name)}[{second}])"},
        {"name": "difference", "expression": "second - first"},
    ]
    advice = f"This compares the mean of {outcome.name} in two groups of {group.name}, and needs no formula."
    return Start(rows.controls("derived", quantities), f"{advice} {_GUESS} A median works too.")


def _two_values(group: ColumnSummary) -> list[str]:
    """The commonest, as an expression spells them."""
    if not group.levels:
        return [str(value).removesuffix(".0") for value in (group.min, group.max)]
    labels = sorted(list(group.levels)[:2])
    return labels if group.type == "boolean" else [json.dumps(each, ensure_ascii=False) for each in labels]


def _regression(outcome: ColumnSummary, columns: Sequence[ColumnSummary]) -> Start:
    predictors = [column for column in columns if column is not outcome][:_PREDICTORS]
    advice = f"This explains {outcome.name} by the columns after the ~. {_GUESS}"
    return Start(_model(outcome, predictors), advice)


def _treatment(outcome: ColumnSummary, treatment: ColumnSummary) -> Start:
    """It adjusts for nothing, since no guess can tell which columns the treatment itself has changed."""
    advice = (
        f"This gives the effect of {treatment.name} on {outcome.name}, if it was assigned at random. "
        f"If it was not, add to the formula the columns that decided it. {_GUESS}"
    )
    return Start(_model(outcome, [treatment]) | rows.controls("effects", [{"of": treatment.name}]), advice)


def _model(outcome: ColumnSummary, predictors: Sequence[ColumnSummary]) -> dict[str, str]:
    terms = " + ".join(spelt(column.name) for column in predictors) or "1"
    is_yes_or_no = outcome.distinct == 2 and (
        outcome.type == "boolean" or (outcome.min, outcome.max) == (0, 1)
    )
    return {"formula": f"{spelt(outcome.name)} ~ {terms}"} | ({"model": "logistic"} if is_yes_or_no else {})
