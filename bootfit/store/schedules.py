"""Stored schedules. One fires by compare-and-swap, in the transaction that makes its job."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.errors import BusyError, NotFoundError
from bootfit.resources import NewSchedule, Schedule, SchedulePage, Trigger
from bootfit.results import Problem
from bootfit.spec import Spec
from bootfit.store.database import Database, equals, owned
from bootfit.store.datasets import AWAITED, hold
from bootfit.store.jobs import Recipe, insert_job
from bootfit.store.receipts import Idempotency, make_once, write_receipt
from bootfit.store.runs import OPEN, Runs
from bootfit.store.schedule_schema import runs, schedules
from bootfit.store.schema import datasets, jobs
from bootfit.store.search import mentions, words

MAX_UNFINISHED_RUNS = 3
MAX_WAITING_VERSIONS = 20


@dataclass(frozen=True)
class Firing:
    """A run about to be recorded. `work` is its job, or why it can have none."""

    schedule: Schedule
    trigger: Trigger
    scheduled_for: float
    dataset_version: int | None
    work: Recipe | Problem


@dataclass(frozen=True)
class NewVersion:
    """The oldest of the `waiting` versions that a schedule has yet to run on."""

    dataset_id: str
    version: int
    created_at: float
    waiting: int


def due(database: Database, now: float) -> list[tuple[int, Schedule]]:
    """Every workspace's schedules that have something to run, each with its workspace."""
    has_version = schedules.c.seen_version.is_not(None) & sa.exists().where(AWAITED).correlate(schedules)
    query = schedules.select().where(~schedules.c.paused, (schedules.c.next_run_at <= now) | has_version)
    return [(row.workspace, _schedule(row)) for row in database.read(query.order_by(schedules.c.serial))]


class Schedules:
    def __init__(self, database: Database, workspace: int, max_queued_jobs: int) -> None:
        self._database, self._workspace, self._mine = database, workspace, owned(schedules, workspace)
        self._max_queued_jobs = max_queued_jobs

    def add(
        self,
        new: NewSchedule,
        spec: Spec,
        dataset_id: str,
        next_run_at: float | None,
        once: Idempotency | None,
    ) -> str:
        schedule_id = f"sch_{secrets.token_hex(12)}"
        row = new.model_dump(include={"name", "cron", "timezone", "keep"}) | {
            "id": schedule_id,
            "workspace": self._workspace,
            "dataset": spec.dataset,
            "spec": spec.model_dump_json(),
            "words": words(new.name, spec.model_dump()),
            "paused": False,
            "created_at": time.time(),
            "next_run_at": next_run_at,
        }
        with self._database.write() as connection:
            write_receipt(connection, once, self._workspace, schedule_id)
            version = hold(connection, dataset_id)
            seen = version if new.on_new_version else None
            connection.execute(schedules.insert(), row | {"seen_version": seen})
        return schedule_id

    def make_once(self, once: Idempotency | None, make: Callable[[], str]) -> str:
        return make_once(self._database, self._workspace, once, make)

    def get(self, schedule_id: str) -> Schedule:
        if rows := self._database.read(schedules.select().where(self._this(schedule_id))):
            return _schedule(rows[0])
        raise _no_schedule(schedule_id)

    def page(self, cursor: int | None, limit: int, q: str | None = None) -> SchedulePage:
        rows, following = self._database.page(schedules, self._mine & mentions(schedules, q), cursor, limit)
        return SchedulePage(items=[_schedule(row) for row in rows], next=following)

    def runs(self, schedule_id: str) -> Runs:
        return Runs(self._database, self.get(schedule_id).id)

    def delete(self, schedule_id: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(schedules.delete().where(self._this(schedule_id))).rowcount:
                raise _no_schedule(schedule_id)

    def pause(self, schedule_id: str) -> Schedule:
        with self._database.write() as connection:
            this = schedules.update().where(self._this(schedule_id))
            connection.execute(this.values(paused=True, next_run_at=None))
        return self.get(schedule_id)

    def resume(self, schedule_id: str, next_run_at: float | None) -> Schedule:
        """Of the versions that came during the pause, only the newest is run."""
        all_but_newest = sa.select(sa.func.max(datasets.c.version) - 1).where(AWAITED).correlate(schedules)
        seen = sa.func.coalesce(all_but_newest.scalar_subquery(), schedules.c.seen_version)
        with self._database.write() as connection:
            this = schedules.update().where(self._this(schedule_id), schedules.c.paused)
            connection.execute(this.values(paused=False, next_run_at=next_run_at, seen_version=seen))
        return self.get(schedule_id)

    def new_version(self, schedule_id: str) -> NewVersion | None:
        query = sa.select(*datasets.c["id", "version", "created_at"], sa.func.count().over())
        query = query.where(AWAITED, self._this(schedule_id)).order_by(datasets.c.version)
        return next((NewVersion(*row) for row in self._database.read(query.limit(1))), None)

    def is_busy(self, schedule_id: str) -> bool:
        with self._database.engine.connect() as connection:
            return bool(self._hindrance(connection, schedule_id))

    def fire_on_time(self, firing: Firing, next_run_at: float | None) -> None:
        self._fire(firing, schedules.c.next_run_at == firing.scheduled_for, next_run_at=next_run_at)

    def fire_on_version(self, firing: Firing, *, may_skip: bool) -> None:
        unseen = schedules.c.seen_version < firing.dataset_version
        self._fire(firing, unseen, may_skip=may_skip, seen_version=firing.dataset_version)

    def fire_now(self, firing: Firing, once: Idempotency | None) -> str:
        """Gives the run's cursor."""
        this = sa.select(schedules.c.id).where(self._this(firing.schedule.id)).with_for_update(key_share=True)
        with self._database.write() as connection:
            if not connection.scalar(this):
                raise _no_schedule(firing.schedule.id)
            if full := self._full_queue(connection):
                raise full
            cursor = str(self._record(connection, firing, None))
            write_receipt(connection, once, self._workspace, cursor)
        return cursor

    def _fire(self, firing: Firing, unfired: Any, *, may_skip: bool = True, **swapped: float | None) -> None:
        swap = schedules.update().where(self._this(firing.schedule.id), ~schedules.c.paused, unfired)
        with self._database.write() as connection:
            if connection.execute(swap.values(swapped)).rowcount:
                hindrance = self._hindrance(connection, firing.schedule.id)
                if hindrance and not may_skip:
                    connection.rollback()
                else:
                    self._record(connection, firing, hindrance)

    def _record(self, connection: sa.Connection, firing: Firing, hindrance: BusyError | None) -> int:
        row: dict[str, object] = {
            "schedule_id": firing.schedule.id,
            "scheduled_for": firing.scheduled_for,
            "trigger": firing.trigger,
            "dataset_version": firing.dataset_version,
            "kept": firing.schedule.keep is not None,
        }
        if isinstance(firing.work, Problem):
            row |= {"status": "failed", "error": firing.work.model_dump_json()}
        elif hindrance:
            row |= {"status": "skipped", "error": Problem.of(hindrance).model_dump_json()}
        else:
            row["job_id"] = insert_job(connection, firing.work, self._workspace)
        return int(connection.execute(runs.insert().returning(runs.c.serial), row).scalar_one())

    def _hindrance(self, connection: sa.Connection, schedule_id: str) -> BusyError | None:
        count = sa.select(sa.func.count()).select_from(runs.join(jobs))
        its_own = count.where(OPEN, runs.c.schedule_id == schedule_id, jobs.c.finished_at.is_(None))
        if (unfinished := connection.execute(its_own).scalar_one()) >= MAX_UNFINISHED_RUNS:
            cause = f"{unfinished:,} earlier runs of this schedule were still unfinished."
            return BusyError(cause, hint="Run it less often, draw fewer replicates, or add workers.")
        return self._full_queue(connection)

    def _full_queue(self, connection: sa.Connection) -> BusyError | None:
        count = sa.select(sa.func.count()).where(owned(jobs, self._workspace), jobs.c.finished_at.is_(None))
        if (waiting := connection.execute(count).scalar_one()) < self._max_queued_jobs:
            return None
        cause = f"This workspace has {waiting:,} unfinished jobs. Wait for some, or cancel them."
        return BusyError.past(cause, "max_queued_jobs", self._max_queued_jobs)

    def _this(self, schedule_id: str) -> sa.ColumnElement[bool]:
        return self._mine & equals(schedules.c.id, schedule_id)


def _schedule(row: Any) -> Schedule:
    parsed = {"spec": Spec.model_validate_json(row.spec), "on_new_version": row.cron is None}
    return Schedule.model_validate({**row._mapping, **parsed})


def _no_schedule(schedule_id: str) -> NotFoundError:
    return NotFoundError(f"There is no schedule {schedule_id!r:.80}.", hint="GET /v1/schedules lists them.")
