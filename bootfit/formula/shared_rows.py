"""The rows that a job resamples: those that any of its models or statistics uses."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
from bootfit.formula.rows import in_order, select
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
    picks, notes = Picks({}, {}, np.zeros(len(used), bool)), []
    if statistics or spec.functions:
        cells = len(used) * len(statistics)
        limits.enforce("max_design_cells", cells, f"The statistics have {cells:,} cells.")
        selection = select(wanted, {}, scope)
        picks = pick_rows(
            statistics, selection.kept, scope, used, _with_weightless(wanted, scope, unweighted)
        )
        if spec.functions:
            used |= picks.eligible
        counts = {text: int(rows.sum()) for text, rows in picks.skipped.items()}
        notes = [*selection.notes, *timeline.notes(), *scope.notes.values(), *skipping_notes(counts)]
        notes += dict.fromkeys(
            note for name in sorted(wanted.needs) for note in wanted.columns.exact[name].notes
        )
        dropped.append(selection.losses.dropped + int((picks.eligible & ~used).sum()))
    if used.sum() < 2:
        raise FitError(
            "Fewer than two rows are left to resample.", hint=" ".join(note.message for note in notes)
        )
    in_place = used.all() and "order_by" not in wanted.roles
    kept = slice(None) if in_place else in_order(used, wanted, scope)
    frame = Frame.of(
        wanted, scope, kept, min(dropped[:1] if spec.has_lone_model and not statistics else dropped)
    )
    return SharedRows(
        frame,
        {text: picked_rows.take(kept) for text, picked_rows in picks.picked.items()},
        {text: np.flatnonzero(rows[kept]) for text, rows in picks.skipped.items()},
        tuple(notes),
        picks.eligible[kept],
    )


class Picks(NamedTuple):
    """As `SharedRows` has them, but on all of a scope's rows."""

    picked: dict[str, Picked]
    skipped: dict[str, Bools]
    eligible: Bools


def pick_rows(
    statistics: Mapping[str, Statistic], kept: Ints, scope: Scope, used: Bools, instead: Mapping[str, Ints]
) -> Picks:
    """Each picks among the rows that are `kept`, or those it has `instead`, and marks them `used`."""

    def marked(places: Ints) -> Bools:
        rows = np.zeros(len(used), bool)
        rows[places] = True
        return rows

    picks = Picks({}, {}, marked(kept))
    for text, statistic in statistics.items():
        found, lacking = statistic.evaluate(scope)
        rows = marked(instead[text]) if text in instead else picks.eligible
        picks.picked[text] = _checked(text, replace(found, rows=found.rows & rows), scope)
        statistic.check(picks.picked[text], rows, scope)
        used |= rows & ~lacking
        picks.skipped[text] = lacking & rows
    return picks


def _with_weightless(wanted: RowSpec, scope: Scope, unweighted: Collection[str]) -> dict[str, Ints]:
    roles = {role: names for role, names in wanted.roles.items() if role != "weights"}
    return (
        dict.fromkeys(unweighted, select(replace(wanted, roles=roles), {}, scope).kept) if unweighted else {}
    )


def _checked(text: str, picked: Picked, scope: Scope) -> Picked:
    for column in picked.columns:
        finite(f"A value in {text:.200}", Value("number", column[picked.rows]), scope.rows[picked.rows])
    return picked


def skipping_notes(skipped: Mapping[str, int]) -> Iterator[Note]:
    """Only cohens_d() makes a rows(), which here stands for the mean() and var() of its group too."""
    by_count: dict[int, list[str]] = {}
    for text, count in skipped.items():
        if text.startswith("rows(") or f"rows({text.partition('(')[2]}" not in skipped:
            by_count.setdefault(count, []).append(re.sub(r"^rows\((.*)\)", r"the statistics of \1", text))
    for count, texts in by_count.items():
        if count:
            rows = "1 row" if count == 1 else f"{count:,} rows"
            yield Note(
                code="rows_skipped",
                message=f"{rows} with a missing value went unused by {', '.join(texts):.300}.",
            )
