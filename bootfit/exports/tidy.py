"""A row for each quantity, at full precision."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, get_args

from bootfit.contract.results import EffectRow, Prediction, Result, RowSection, Shift, Term, TestResult
from bootfit.contract.spec import Spec
from bootfit.presentation.display import inert, model_of, plain, predicted

Row = Mapping[str, Any]
COLUMNS = (
    *("section", "term", "estimate", "sd", "lower", "upper", "interval", "p_value", "against"),
    *("p_value_is_bound", "level", "percentile_lower", "percentile_upper", "robust_error", "classical_error"),
    *(
        "simultaneous_lower",
        "simultaneous_upper",
        "simultaneous_p_value",
        "ratio",
        "ratio_lower",
        "ratio_upper",
    ),
    *("prediction_lower", "prediction_upper", "model", "scale", "new_row", "sd_type"),
    *("response_level", "time"),
)


def rows(result: Result, spec: Spec) -> Iterator[Row]:
    new_rows = {row.term: values for row, values in predicted(result, spec)}
    for section in get_args(RowSection):
        for row in result.section(section):
            own = _estimate(section, row, spec) | _inference(row) | {"model": model_of(row, result)}
            if isinstance(row, Prediction):
                own |= _prefixed("prediction", row.prediction_interval) | {"new_row": new_rows[row.term]}
            if isinstance(row, Prediction | EffectRow):
                own |= {"response_level": row.level, "time": row.time}
            yield own | ({"scale": row.scale} if isinstance(row, EffectRow) else {})
    for shift in result.comparison.shifts if result.comparison else ():
        yield _estimate("shifts", shift, spec)


def all_tests(result: Result) -> list[TestResult]:
    """Those of a staggered treatment's earlier periods, and then those that were asked for."""
    earlier = [each.earlier_periods for each in (result.staggering or {}).values() if each.earlier_periods]
    return [*earlier, *(result.tests or ())]


def as_csv(table: Iterable[Row], columns: Sequence[str] = COLUMNS) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in table:
        writer.writerow(
            {name: inert(plain(each)) if isinstance(each, str) else each for name, each in row.items()}
        )
    return text.getvalue()


def _estimate(section: str, row: Term | Shift, spec: Spec) -> dict[str, Any]:
    interval = row.intervals[row.recommended]
    named = {"section": section, "term": row.term, "interval": row.recommended, "level": spec.level}
    numbers = {"estimate": row.estimate, "sd": row.sd, "lower": interval.lower, "upper": interval.upper}
    percentile = row.intervals["percentile"]
    return named | numbers | {"percentile_lower": percentile.lower, "percentile_upper": percentile.upper}


def _inference(row: Term) -> dict[str, Any]:
    found = row.model_dump(include={"p_value", "against", "p_value_is_bound", "sd_type"})
    found |= {"robust_error": row.robust.std_error, "classical_error": row.classical.std_error}
    if ratio := row.odds_ratio or row.rate_ratio or row.hazard_ratio:
        found |= {"ratio": ratio.estimate, "ratio_lower": ratio.lower, "ratio_upper": ratio.upper}
    return found | _prefixed("simultaneous", row.simultaneous or ())


def _prefixed(prefix: str, fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {f"{prefix}_{name}": value for name, value in fields}
