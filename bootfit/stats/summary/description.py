"""A first look at a table: each column's summary, and the correlations of its numbers."""

from collections.abc import Iterable, Iterator

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.results import ColumnSummary, Correlations, Description, Note
from bootfit.formula.values import date_label
from bootfit.stats.models.products import row_slices
from bootfit.tables import Column, Parts, Table

MOST_LEVELS = 100
MOST_CORRELATED = 100
_HELD_CELLS = 2**26


@np.errstate(all="ignore")
def describe(rows: Parts) -> Description:
    """A large table is never held whole."""
    profile = rows.profile
    step, names = max(1, _HELD_CELLS // profile.rows), [column.name for column in profile.columns]
    groups = (names[start : start + step] for start in range(0, len(names), step))
    columns = [summary for group in groups for summary in map(_summary, rows.only(group).columns.values())]
    numbers = [column.name for column in profile.columns if column.type == "number" and not column.row_names]
    chosen, notes = numbers[:MOST_CORRELATED], []
    if len(chosen) < len(numbers):
        message = (
            f"Correlations are given for the first {len(chosen)} of {len(numbers):,} columns of numbers."
        )
        notes.append(Note(code="correlations_cut", message=message))
    matrix = _correlations(rows.tiles(chosen) if chosen else (), len(chosen))
    return Description(
        rows=profile.rows,
        columns=columns,
        correlations=Correlations(columns=chosen, matrix=matrix.tolist()),
        notes=notes,
    )


def _summary(column: Column) -> ColumnSummary:
    """Its values are reordered, to save a copy."""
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
    values.sort()
    known = values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]
    if not len(known):
        return summary
    distinct, mean = 1 + np.count_nonzero(known[1:] != known[:-1]), float(known.mean())
    squares = sum(np.square(known[part] - mean).sum() for part in row_slices(len(known), 1))
    quantiles = np.quantile(known, [0, 0.25, 0.5, 0.75, 1], overwrite_input=True).tolist()
    figures = dict(zip(("min", "q1", "median", "q3", "max", "mean"), [*quantiles, mean], strict=True))
    shown = {name: date_label(value) if profile.type == "date" else value for name, value in figures.items()}
    sd = np.sqrt(squares / (len(known) - 1)) if len(known) > 1 else None
    return ColumnSummary(**(dict(summary) | shown | {"sd": sd, "distinct": distinct}))


def _correlations(tiles: Iterable[Table], width: int) -> Floats:
    """Pearson's, each from the rows that have both values. A column is centred on its first value."""
    (counts, sums, squares, products), centres = np.zeros((4, width, width)), np.full(width, np.nan)
    for values in _slices(tiles):
        known = np.isfinite(values)
        centres = np.where(np.isfinite(centres), centres, values[known.argmax(axis=0), np.arange(width)])
        values, weights = np.where(known, values - centres, 0), known.astype(float)
        counts += weights.T @ weights
        sums += values.T @ weights
        squares += np.square(values).T @ weights
        products += values.T @ values
    spread = np.sqrt(squares - sums**2 / counts)
    return np.asarray(np.clip((products - sums * sums.T / counts) / spread / spread.T, -1, 1))


def _slices(tiles: Iterable[Table]) -> Iterator[Floats]:
    for tile in tiles:
        for part in row_slices(tile.profile.rows, len(tile.columns)):
            yield np.column_stack([column.values[part] for column in tile.columns.values()])
