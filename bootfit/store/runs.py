"""A schedule's runs. Changes are worked out when read, so the order in which jobs end cannot matter."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from bootfit.errors import NotFoundError, did_you_mean
from bootfit.resources import Changes, History, Point, Run, RunPage
from bootfit.results import Problem, Result
from bootfit.store.changes import Estimates, compare
from bootfit.store.database import Database
from bootfit.store.schedule_schema import runs
from bootfit.store.schema import documents, jobs

OPEN = runs.c.status.is_(None)
SUCCEEDED = runs.c.status == "succeeded"


def settle(connection: sa.Connection, job_id: str) -> None:
    """Copy the end of a job to its run, if it has one."""
    its_result = (documents.c.job_id == jobs.c.id) & (documents.c.name == "result")
    ended = sa.select(jobs.c.status, jobs.c.error, documents.c.json).select_from(runs.join(jobs))
    its_run = OPEN & (runs.c.job_id == job_id)
    if job := connection.execute(ended.outerjoin(documents, its_result).where(its_run)).first():
        estimates = job.json and Estimates.of(Result.model_validate_json(job.json)).model_dump_json()
        ending = {"status": job.status, "error": job.error, "estimates": estimates}
        connection.execute(runs.update().where(its_run).values(ending))


def settle_ended(database: Database, schedule_id: str | None = None) -> None:
    ended = sa.select(jobs.c.id).join_from(runs, jobs).where(OPEN, jobs.c.finished_at.is_not(None))
    for (job_id,) in database.read(ended.where(runs.c.schedule_id == schedule_id) if schedule_id else ended):
        with database.write() as connection:
            settle(connection, job_id)


class Runs:
    def __init__(self, database: Database, schedule_id: str) -> None:
        self._database, self._schedule_id = database, schedule_id
        self._mine = runs.c.schedule_id == schedule_id

    def page(self, cursor: int | None, limit: int) -> RunPage:
        rows, following = self._newest(self._mine, cursor, limit)
        if not rows:
            return RunPage(items=[], next=None)
        earlier, _ = self._database.page(runs, self._mine & SUCCEEDED, rows[-1].serial - 1, 1)
        before, queued = next(iter(earlier), None), self._queued()
        items = []
        for row in reversed(rows):
            items.append(_run(row, before, row.job_id in queued))
            before = row if row.estimates else before
        return RunPage(items=items[::-1], next=following)

    def history(self, term: str | None, cursor: int | None, limit: int) -> History:
        rows, following = self._newest(self._mine & SUCCEEDED, cursor, limit)
        points, known = [], set()
        for point in (point for row in reversed(rows) for point in _points(row)):
            known.add(point.term)
            if term in (None, point.term):
                points.append(point)
        if term and known and not points and cursor is None and following is None:
            raise NotFoundError(f"No run has the term {term!r:.80}.", hint=did_you_mean(term, known))
        return History(points=points, next=following)

    def _newest(self, which: sa.ColumnElement[bool], cursor: int | None, limit: int) -> Any:
        settle_ended(self._database, self._schedule_id)
        return self._database.page(runs, which, cursor, limit)

    def _queued(self) -> set[str]:
        query = sa.select(jobs.c.id).join_from(runs, jobs).where(self._mine, OPEN, jobs.c.status == "queued")
        return {job_id for (job_id,) in self._database.read(query)}


def _run(row: Any, before: Any, is_queued: bool) -> Run:
    return Run(
        scheduled_for=row.scheduled_for,
        trigger=row.trigger,
        job=row.job_id,
        status=row.status or ("queued" if is_queued else "running"),
        error=row.error and Problem.model_validate_json(row.error),
        dataset_version=row.dataset_version,
        changes=_changes(before, row) if before and row.estimates else None,
    )


def _changes(before: Any, row: Any) -> Changes:
    old, new = (Estimates.model_validate_json(each.estimates) for each in (before, row))
    return compare(old, new, datetime.fromtimestamp(before.scheduled_for, UTC), before.dataset_version)


def _points(row: Any) -> Iterator[Point]:
    estimates = Estimates.model_validate_json(row.estimates)
    when = {"time": row.scheduled_for, "dataset_version": row.dataset_version}
    for section, named in estimates:
        for term, each in named.items():
            yield Point.model_validate(
                {"term": term, "section": section, "derived": section == "derived", **when, **dict(each)}
            )
