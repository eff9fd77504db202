"""Weights that give known totals, each the old one times exp(x′λ) (Deville and Särndal, 1992)."""

from collections.abc import Iterator, Mapping

import numpy as np

from bootfit.arrays import Floats, Ints, renumbered
from bootfit.errors import FitError, near_or_all
from bootfit.formula.factors import as_labels
from bootfit.formula.frame import Frame
from bootfit.formula.reweighting import POPULATION_SIZE, Reweighting
from bootfit.formula.rows import select
from bootfit.formula.table_scope import column_value, table_scope
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.stats.models.products import Products, in_tiles
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.strata import adding
from bootfit.stats.weighting.learnt import LearntWeights
from bootfit.tables import Table

Totals = Mapping[str, float | dict[str, float]]
_MOST_STEPS, _LONGEST_STEP = 50, 2.0
_SETTLED, _AGREE, _DEPENDENT = 1e-10, 1e-6, 1e-12


class RakedWeights(LearntWeights):
    """Rows with the same values get the same factor, so it works on cells of them."""

    def __init__(self, step: Reweighting, totals: Totals, table: Table, limits: Limits) -> None:
        scope = table_scope(step.rows, table, step.spec.gaps, limits)[0]
        selection = select(step.rows, {}, scope)
        self.frame = Frame.of(step.rows, scope, selection.kept, selection.losses.dropped)
        given = [total for name, total in totals.items() if name != POPULATION_SIZE]
        values = [_known(name, table, self.frame.rows) for name in step.columns]
        self._cells = np.zeros(len(self.frame.rows), np.int64)
        for codes in (renumbered(value.data) for value in values):
            self._cells = renumbered(self._cells * (codes.max() + 1) + codes)
        firsts = np.unique(self._cells, return_index=True)[1]
        width = 1 + sum(len(total) + 1 if isinstance(total, dict) else 1 for total in given)
        limits.enforce("max_terms", width, f"calibrate has {width:,} totals.")
        limits.enforce("max_design_cells", width * len(firsts), "The table of calibrate is too large.")
        size = _population_size(totals)
        columns = [] if size is None else [(POPULATION_SIZE, np.ones(len(firsts)), size)]
        for name, value, total in zip(step.columns, values, given, strict=True):
            columns += _columns(name, value.take(firsts), total, size)
        names, matrix, wanted = zip(*columns, strict=True)
        self._adding = adding(self._cells, self.earlier)
        weights = self._adding @ np.ones(len(self._cells))
        self._basis, self._totals = _independent(names, np.array(matrix), np.array(wanted), weights)
        self._products = Products.of(self._basis, SamplingDesign.of(len(firsts)))
        self._start = np.full(len(firsts), 1.0 if size is None else size / weights.sum())
        self._start = self._raked(weights[None])[0]
        if np.isnan(self._start).any():
            cause = f"No positive weights give all the totals of {', '.join(totals):.200}."
            hint = (
                "Check their units, and that each mean lies within the sample's range. Or merge small levels."
            )
            raise FitError(cause, hint=hint)
        self.factors = self._start[self._cells]
        self.cost = 5 * len(self._cells) + 5 * len(firsts) * (15 + len(self._basis) ** 2 / 10) + 2e4

    def under(self, multipliers: Floats) -> Floats:
        weights = np.ascontiguousarray((self._adding @ multipliers.T).T)
        return self._raked(weights).take(self._cells, axis=1)

    def _raked(self, weights: Floats) -> Floats:
        """By Newton's method. The totals' gaps are scaled so that its equations are near the identity."""
        factors, found = np.tile(self._start, (len(weights), 1)), np.full(weights.shape, np.nan)
        active, ridge = (
            np.flatnonzero(np.isfinite(weights.sum(axis=1))),
            _DEPENDENT * np.eye(len(self._basis)),
        )
        for _ in range(_MOST_STEPS):
            raked = weights[active] * factors[active]
            gaps = self._totals - raked @ self._basis.T
            misses = np.linalg.norm(gaps, axis=1) / np.linalg.norm(self._totals)
            found[active[misses < _SETTLED]] = factors[active[misses < _SETTLED]]
            if not (going := misses >= _SETTLED).any():
                break
            active, raked, gaps = active[going], raked[going], gaps[going]
            hessians = self._products.matrices(in_tiles(raked), len(active))
            hessians += ridge * (1 + np.trace(hessians, axis1=1, axis2=2))[:, None, None]
            moves = np.linalg.solve(hessians, gaps[:, :, None])[:, :, 0] @ self._basis
            moves *= raked != 0
            moves *= np.minimum(1, _LONGEST_STEP / np.abs(moves).max(axis=1, keepdims=True))
            factors[active] *= np.exp(moves)
        return found


def _known(name: str, table: Table, rows: Ints) -> Value:
    value = column_value(name, table).take(rows)
    if count := int((value.gaps() | value.unusable()).sum()):
        cause = f"calibrate needs {name} in every row, but it is missing in {count:,}."
        raise FitError(cause, hint="Fill those in, or take its totals out.")
    return value


def _population_size(totals: Totals) -> float | None:
    size = totals.get(POPULATION_SIZE)
    sums = [sum(total.values()) for total in totals.values() if isinstance(total, dict)]
    return size if isinstance(size, float) else max(sums, default=None)


def _columns(
    name: str, value: Value, total: float | dict[str, float], size: float | None
) -> Iterator[tuple[str, Floats, float]]:
    """One level may be left out, if it has all the rest of the population."""
    if not isinstance(total, dict):
        yield name, value.data.astype(float), total
        return
    labels = as_labels(value).without_unused_levels()
    by_level = {level.upper() if value.kind == "boolean" else level: count for level, count in total.items()}
    for level, count in by_level.items():
        if count < 0 or (count > 0) != (level in labels.levels):
            rows = "some rows have" if level in labels.levels else "no row has"
            cause = f"calibrate gives {name} = {level:.80} a total of {count:,.15g}, but {rows} that level."
            hint = "" if level in labels.levels else near_or_all(level, labels.levels, "levels")
            raise FitError(cause, hint=f"{hint} Merge it with another level, or mend the total.".strip())
    lacking, rest = (
        [level for level in labels.levels if level not in by_level],
        (size or 0) - sum(total.values()),
    )
    if len(lacking) > 1 or (lacking and rest <= _AGREE * (size or 0)):
        cause = f"calibrate gives no total for {name} = {', '.join(lacking):.200}."
        raise FitError(cause, hint="Give every level its total.")
    if not lacking and abs(rest) > _AGREE * (size or 0):
        cause = f"The totals disagree: those of {name} add up to {sum(total.values()):,.15g}"
        raise FitError(f"{cause}, but others to {size:,.15g}.", hint="They must be of one population.")
    for code, level in enumerate(labels.levels):
        yield f"{name} = {level}", 1.0 * (labels.data == code), by_level.get(level, rest)


def _independent(
    names: tuple[str, ...], columns: Floats, totals: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Orthonormal combinations of the columns, and their totals. Columns that repeat others must agree."""
    lengths = np.sqrt(np.square(columns) @ weights)
    lengths[lengths == 0] = 1
    columns, totals = columns / lengths[:, None], totals / lengths
    sizes, directions = np.linalg.eigh((columns * weights) @ columns.T)
    kept = sizes > _DEPENDENT * sizes[-1]
    conflicts = np.abs(directions[:, ~kept] @ (totals @ directions[:, ~kept]))
    if conflicts.max() > _AGREE * np.linalg.norm(totals):
        named = ", ".join(
            name for name, gap in zip(names, conflicts, strict=True) if gap > conflicts.max() / 4
        )
        cause = f"The totals disagree: in this sample some follow from the others, as for {named:.200}."
        raise FitError(cause, hint="Mend them, or keep only the finest.")
    turn = (directions[:, kept] / np.sqrt(sizes[kept])).T
    return turn @ columns, turn @ totals
