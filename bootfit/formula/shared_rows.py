"""The rows that a job resamples: those that any of its models or statistics uses."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bootfit.arrays import Bools, Ints
from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula.builder import finite
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.frame import Frame
from bootfit.formula.model import RowSpec, read_rows
from bootfit.formula.rows import in_order, role_values, select
from bootfit.formula.scope import Scope
from bootfit.formula.statistics import Picked, Statistic
from bootfit.formula.table_scope import table_scope
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.tables import Table


@dataclass(frozen=True)
class SharedRows:
    frame: Frame
    picked: Mapping[str, Picked]
    """Each statistic's, on the frame's rows."""
    skipped: Mapping[str, Ints]
    """The frame's rows that each statistic would pick, but for a missing value."""
    notes: tuple[Note, ...] = ()
    eligible: Bools = field(default_factory=lambda: np.zeros(0, bool))
    """The frame's rows that meet the job's own subset, and have a weight."""


def rows_for_statistics(
    spec: Spec, statistics: Mapping[str, Statistic], columns: Columns, limits: Limits
) -> RowSpec:
    trees = {deparse(tree): tree for statistic in statistics.values() for tree in statistic.trees}
    return read_rows(spec, trees, columns, limits)


def share_rows(
    spec: Spec,
    table: Table,
    limits: Limits,
    designs: Collection[Frame],
    statistics: Mapping[str, Statistic],
    unweighted: Collection[str] = (),
) -> SharedRows:
    """The `unweighted` statistics also use the rows that have no weight. A function uses every row."""
    if spec.has_lone_model and len(designs) == 1 and not (statistics or spec.functions):
        return SharedRows(next(iter(designs)), {}, {})
    wanted = rows_for_statistics(spec, statistics, Columns(table.profile), limits)
    scope, timeline = table_scope(wanted, table, spec.gaps, limits)
    used, dropped = np.zeros(len(scope.rows), bool), [design.dropped for design in designs]
    for design in designs:
        used[design.entries] = True
    picked, skipped, notes = {}, {}, []
    eligible = np.zeros(len(used), bool)
    if statistics or spec.functions:
        cells = len(used) * len(statistics)
        limits.enforce("max_design_cells", cells, f"The statistics have {cells:,} cells.")
        selection, with_weightless = select(wanted, {}, scope), eligible.copy()
        eligible[selection.kept] = True
        if unweighted:
            roles = {role: names for role, names in wanted.roles.items() if role != "weights"}
            with_weightless[select(replace(wanted, roles=roles), {}, scope).kept] = True
        for text, statistic in statistics.items():
            (found, lacking), rows = (
                statistic.evaluate(scope),
                with_weightless if text in unweighted else eligible,
            )
            picked[text] = _checked(text, replace(found, rows=found.rows & rows), scope)
            statistic.check(picked[text], rows, scope)
            used |= rows & ~lacking
            skipped[text] = lacking & rows
        if spec.functions:
            used |= eligible
        notes = [*selection.notes, *timeline.notes(), *scope.notes.values(), *_notes(wanted, skipped)]
        dropped.append(selection.dropped + int((eligible & ~used).sum()))
    if used.sum() < 2:
        raise FitError(
            "Fewer than two rows are left to resample.", hint=" ".join(note.message for note in notes)
        )
    in_place = used.all() and "order_by" not in wanted.roles
    kept = slice(None) if in_place else in_order(used, role_values(wanted, scope.values))
    frame = Frame.of(
        wanted, scope, kept, min(dropped[:1] if spec.has_lone_model and not statistics else dropped)
    )
    return SharedRows(
        frame,
        {text: picked_rows.take(kept) for text, picked_rows in picked.items()},
        {text: np.flatnonzero(rows[kept]) for text, rows in skipped.items()},
        tuple(notes),
        eligible[kept],
    )


def _checked(text: str, picked: Picked, scope: Scope) -> Picked:
    for column in picked.columns:
        finite(f"A value in {text:.200}", Value("number", column[picked.rows]), scope.rows[picked.rows])
    return picked


def _notes(wanted: RowSpec, skipped: Mapping[str, Bools]) -> Iterator[Note]:
    """Only cohens_d() makes a rows(), which here stands for the mean() and var() of its group too."""
    by_count: dict[int, list[str]] = {}
    for text, lacking in skipped.items():
        if text.startswith("rows(") or f"rows({text.partition('(')[2]}" not in skipped:
            by_count.setdefault(int(lacking.sum()), []).append(
                re.sub(r"^rows\((.*)\)", r"the statistics of \1", text)
            )
    for count, texts in by_count.items():
        if count:
            rows = "1 row" if count == 1 else f"{count:,} rows"
            yield Note(
                code="rows_skipped",
                message=f"{rows} with a missing value went unused by {', '.join(texts):.300}.",
            )
    yield from dict.fromkeys(
        note for name in sorted(wanted.needs) for note in wanted.columns.exact[name].notes
    )
