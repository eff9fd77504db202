"""A schedule's runs. Changes are worked out when read, so the order in which jobs end cannot matter."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from bootfit.contract.resources import Changes, History, Point, Run, RunPage
from bootfit.contract.results import Problem
from bootfit.errors import NotFoundError, did_you_mean
from bootfit.formula.coefficients import squeezed
from bootfit.store.changes import Estimates, compare, not_comparable
from bootfit.store.database import Database
from bootfit.store.evidence import stored_anytime
from bootfit.store.schedule_schema import runs, schedules
from bootfit.store.schema import jobs
from bootfit.store.settling import OPEN, SUCCEEDED, settle_ended

_MOST_SEARCHED = 20
_UNEDITED = sa.and_(
    runs.c.spec_revision == schedules.c.spec_revision, runs.c.watch.is_not_distinct_from(schedules.c.watch)
)
LATEST = sa.select().where(runs.c.schedule_id == schedules.c.id).order_by(runs.c.serial.desc()).limit(1)
STANDING_EVIDENCE = (
    LATEST.add_columns(sa.case((_UNEDITED, runs.c.evidence)))
    .where(SUCCEEDED, runs.c.judged)
    .scalar_subquery()
)
"""A schedule's newest evidence, unless an edit has started the deciding afresh since."""


class Runs:
    def __init__(self, database: Database, schedule_id: str) -> None:
        self._database, self._schedule_id = database, schedule_id
        self._mine = runs.c.schedule_id == schedule_id

    def page(self, cursor: int | None, limit: int) -> RunPage:
        rows, following = self._newest(self._mine, cursor, limit)
        if not rows:
            return RunPage(items=[], next=None)
        previous, succeeded = (self._one(which, rows[-1].serial - 1) for which in (sa.true(), SUCCEEDED))
        items, queued = [], self._queued()
        for row in reversed(rows):
            items.append(_run(row, previous, succeeded, row.job_id in queued))
            previous, succeeded = row, row if row.estimates else succeeded
        return RunPage(items=items[::-1], next=following)

    def last_succeeded(self) -> Run | None:
        row = self._one(SUCCEEDED & runs.c.judged, None)
        return self.page(row.serial, 1).items[0] if row else None

    def last_estimates(self, spec_revision: int) -> Estimates | None:
        row = self._one(SUCCEEDED & runs.c.judged & (runs.c.spec_revision == spec_revision), None)
        return Estimates.model_validate_json(row.estimates) if row else None

    def last_change(self) -> Run | None:
        """Runs with the same numbers are passed over by the database, however many there are."""
        row = self._one(SUCCEEDED, None)
        for _ in range(_MOST_SEARCHED):
            if not (
                row and (other := self._one(SUCCEEDED & (runs.c.estimates != row.estimates), row.serial))
            ):
                return None
            after = sa.select(sa.func.min(runs.c.serial)).where(
                self._mine, SUCCEEDED, runs.c.serial > other.serial
            )
            run = self.page(self._database.read(after)[0][0], 1).items[0]
            if run.changes and run.changes.changed:
                return run
            row = other
        return None

    def history(self, term: str | None, cursor: int | None, limit: int) -> History:
        rows, following = self._newest(self._mine & SUCCEEDED, cursor, limit)
        read = [(row, Estimates.model_validate_json(row.estimates)) for row in reversed(rows)]
        found = (point for (_, old), new in pairwise([*read[:1], *read]) for point in _points(*new, old))
        points, known = [], set()
        for point in found:
            known.add(point.term)
            if term in (None, point.term):
                points.append(point)
        if term and known and not points and cursor is None and following is None:
            raise NotFoundError(f"No run has the term {term!r:.80}.", hint=did_you_mean(term, known))
        standing = sa.select(STANDING_EVIDENCE).where(schedules.c.id == self._schedule_id)
        anytime = next((stored_anytime(evidence) for (evidence,) in self._database.read(standing)), None)
        return History(anytime=anytime, points=points, next=following)

    def _newest(self, which: sa.ColumnElement[bool], cursor: int | None, limit: int) -> Any:
        settle_ended(self._database, self._schedule_id)
        return self._database.page(runs, which, cursor, limit)

    def _one(self, which: sa.ColumnElement[bool], cursor: int | None) -> Any:
        return next(iter(self._database.page(runs, self._mine & which, cursor, 1)[0]), None)

    def _queued(self) -> set[str]:
        query = sa.select(jobs.c.id).join_from(runs, jobs).where(self._mine, OPEN, jobs.c.status == "queued")
        return {job_id for (job_id,) in self._database.read(query)}


def _run(row: Any, previous: Any, succeeded: Any, is_queued: bool) -> Run:
    compared = succeeded and row.estimates and succeeded.spec_revision == row.spec_revision
    return Run(
        scheduled_for=datetime.fromtimestamp(row.scheduled_for, UTC),
        trigger=row.trigger,
        job=row.job_id,
        status=row.status or ("queued" if is_queued else "running"),
        pulling=not (row.status or row.job_id),
        error=row.error and Problem.model_validate_json(row.error),
        dataset_version=row.dataset_version,
        changes=_changes(succeeded, row) if compared else None,
        anytime=stored_anytime(row.evidence),
        spec_revision=row.spec_revision,
        spec_changed=bool(previous) and previous.spec_revision != row.spec_revision,
    )


def _changes(before: Any, row: Any) -> Changes:
    old, new = (Estimates.model_validate_json(each.estimates) for each in (before, row))
    return compare(old, new, datetime.fromtimestamp(before.scheduled_for, UTC), before.dataset_version)


def _points(row: Any, estimates: Estimates, before: Estimates) -> Iterator[Point]:
    when = {
        "time": row.scheduled_for,
        "dataset_version": row.dataset_version,
        "spec_revision": row.spec_revision,
    }
    anytime = {squeezed(name): each for name, each in (stored_anytime(row.evidence) or {}).items()}
    apart = not_comparable(before, estimates)
    for section, term, each in estimates.rows():
        named = {"term": term, "section": section, "derived": section == "derived"}
        own = {"anytime": anytime.get(squeezed(term)), "comparable": term not in apart}
        yield Point.model_validate(
            {**named, **when, **dict(each), **({} if section == "standardized" else own)}
        )
