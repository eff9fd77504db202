"""A first look at a table: each column's summary, and the correlations of its numbers."""

from collections.abc import Callable, Collection

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.results import ColumnSummary, Correlations, Description, Note
from bootfit.formula.values import date_label
from bootfit.stats.models.products import row_slices
from bootfit.tables import Column, Profile, Table

MOST_LEVELS = 100
MOST_CORRELATED = 100
_HELD_CELLS = 2**27


@np.errstate(all="ignore")
def describe(profile: Profile, load: Callable[[Collection[str]], Table]) -> Description:
    """`load` gives the named columns, so that a large table is never held whole."""
    step, names = max(1, _HELD_CELLS // profile.rows), [column.name for column in profile.columns]
    groups = (names[start : start + step] for start in range(0, len(names), step))
    columns = [_summary(column) for group in groups for column in load(group).columns.values()]
    numbers = [column.name for column in profile.columns if column.type == "number" and not column.row_names]
    chosen, notes = numbers[: min(step, MOST_CORRELATED)], []
    if len(chosen) < len(numbers):
        message = (
            f"Correlations are given for the first {len(chosen)} of {len(numbers):,} columns of numbers."
        )
        notes.append(Note(code="correlations_cut", message=message))
    matrix = _correlations([column.values for column in load(chosen).columns.values()], profile.rows)
    return Description(
        rows=profile.rows,
        columns=columns,
        correlations=Correlations(columns=chosen, matrix=matrix.tolist()),
        notes=notes,
    )


def _summary(column: Column) -> ColumnSummary:
    profile, values = column.profile, column.values
    summary = ColumnSummary(
        name=profile.name, type=profile.type, missing=profile.missing, problem=profile.problem, distinct=0
    )
    if profile.type in ("text", "boolean"):
        labels = column.levels if profile.type == "text" else ("FALSE", "TRUE")
        counts = np.bincount(values[values >= 0].astype(int), minlength=len(labels))
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
        levels = {labels[code]: int(counts[code]) for code in commonest}
        return summary.model_copy(update={"distinct": int(np.count_nonzero(counts)), "levels": levels})
    known = np.sort(values[np.isfinite(values)])
    if not len(known):
        return summary
    quantiles = np.quantile(known, [0, 0.25, 0.5, 0.75, 1]).tolist()
    figures = dict(
        zip(("min", "q1", "median", "q3", "max", "mean"), [*quantiles, float(known.mean())], strict=True)
    )
    shown = {name: date_label(value) if profile.type == "date" else value for name, value in figures.items()}
    sd = known.std(ddof=1) if len(known) > 1 else None
    return ColumnSummary(
        **(dict(summary) | shown | {"sd": sd, "distinct": 1 + np.count_nonzero(np.diff(known))})
    )


def _correlations(columns: list[Floats], rows: int) -> Floats:
    """Pearson's, each from the rows that have both values."""
    counts, sums, squares, products = np.zeros((4, len(columns), len(columns)))
    centres = [column[np.isfinite(column).argmax()] for column in columns]
    for part in row_slices(rows, len(columns)) if columns else ():
        values = np.column_stack([column[part] for column in columns]) - centres
        known = np.isfinite(values)
        values, weights = np.where(known, values, 0), known.astype(float)
        counts += weights.T @ weights
        sums += values.T @ weights
        squares += np.square(values).T @ weights
        products += values.T @ values
    spread = np.sqrt(squares - sums**2 / counts)
    return np.asarray(np.clip((products - sums * sums.T / counts) / spread / spread.T, -1, 1))
