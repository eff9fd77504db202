"""Stored schedules. One fires by compare-and-swap, in the transaction that makes its job."""

import json
import secrets
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.contract.resources import Pull, Schedule, ScheduleFields, SchedulePage, Trigger
from bootfit.contract.results import Problem
from bootfit.contract.spec import Spec
from bootfit.errors import BusyError, ConflictError, NotFoundError
from bootfit.store.database import Database, equals, owned
from bootfit.store.datasets import AWAITED, hold
from bootfit.store.evidence import stored_anytime
from bootfit.store.jobs import Recipe, insert_job
from bootfit.store.pulls import insert_pull
from bootfit.store.receipts import Idempotency, make_once, write_receipt
from bootfit.store.runs import LATEST, STANDING_EVIDENCE, Runs
from bootfit.store.schedule_schema import pulls, runs, schedules
from bootfit.store.schema import datasets, jobs
from bootfit.store.search import mentions, words
from bootfit.store.settling import OPEN, settle_ended

MAX_UNFINISHED_RUNS = 3
MAX_WAITING_VERSIONS = 20
_DOCUMENTS = ("pull", "watch", "notify")
"""The fields that are stored as JSON."""

_STATE = (
    LATEST.add_columns(runs.c.status).where(~OPEN).scalar_subquery(),
    STANDING_EVIDENCE,
    sa.select(sa.func.count()).select_from(datasets).where(AWAITED).correlate(schedules).scalar_subquery(),
)
"""A schedule's last status, its evidence and its waiting versions."""


@dataclass(frozen=True)
class Firing:
    """A run about to be recorded. `work` is its job, the table to read first, or why it has neither."""

    schedule: Schedule
    trigger: Trigger
    scheduled_for: float
    dataset_version: int | None
    work: Recipe | Pull | Problem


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
        self, new: ScheduleFields, checked: Recipe, next_run_at: float | None, once: Idempotency | None
    ) -> str:
        schedule_id = f"sch_{secrets.token_hex(12)}"
        row = _columns(new) | _spec_columns(checked)
        row |= {
            "id": schedule_id,
            "workspace": self._workspace,
            "words": words(new.name, checked.spec.model_dump()),
            "paused": False,
            "created_at": time.time(),
            "next_run_at": next_run_at,
        }
        with self._database.write() as connection:
            write_receipt(connection, once, self._workspace, schedule_id)
            version = hold(connection, checked.dataset_id) if checked.dataset_id else None
            seen = version if new.on_new_version else None
            connection.execute(schedules.insert(), row | {"seen_version": seen})
        return schedule_id

    def change(
        self, old: Schedule, new: ScheduleFields, checked: Recipe | None, next_run_at: float | None
    ) -> None:
        """Only what differs from `old` is written, so that two changes at once both count.

        `checked` is needed if the spec is new, or if the schedule now waits for versions.
        """
        before = _columns(old)
        row = {name: value for name, value in _columns(new).items() if value != before[name]}
        spec = checked.spec if checked else old.spec
        if row.keys() & {"cron", "timezone"}:
            row["next_run_at"] = sa.case((schedules.c.paused, None), else_=sa.cast(next_run_at, sa.Double))
        if checked and spec != old.spec:
            row |= _spec_columns(checked)
        # Another source table is other data, as another dataset is: nothing learnt from the old one holds.
        if row.keys() & {"spec", "pull"}:
            row |= {"spec_revision": schedules.c.spec_revision + 1, "baselines": None}
        with self._database.write() as connection:
            version = hold(connection, checked.dataset_id) if checked and checked.dataset_id else None
            if new.on_new_version != old.on_new_version or spec.dataset != old.spec.dataset:
                row["seen_version"] = version if new.on_new_version else None
            row["words"] = words(new.name, spec.model_dump())
            if not connection.execute(schedules.update().where(self._this(old.id)).values(row)).rowcount:
                raise _no_schedule(old.id)
            if new.keep and not old.keep:
                connection.execute(runs.update().filter_by(schedule_id=old.id).values(kept=True))

    def make_once(self, once: Idempotency | None, make: Callable[[], str]) -> str:
        return make_once(self._database, self._workspace, once, make)

    def get(self, schedule_id: str) -> Schedule:
        if rows := self._database.read(schedules.select().where(self._this(schedule_id))):
            settle_ended(self._database, rows[0].id)
            return self._with_state(rows)[0]
        raise _no_schedule(schedule_id)

    def page(self, cursor: int | None, limit: int, q: str | None = None) -> SchedulePage:
        rows, following = self._database.page(schedules, self._mine & mentions(schedules, q), cursor, limit)
        return SchedulePage(items=self._with_state(rows), next=following)

    def of_datasets(self, references: Collection[str]) -> list[Schedule]:
        """Those whose spec gives one of these ids or names."""
        query = schedules.select().where(self._mine, schedules.c.dataset.in_(references))
        return self._with_state(self._database.read(query.order_by(schedules.c.serial.desc())))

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
        with self._database.write() as connection:
            this = schedules.update().where(self._this(schedule_id), schedules.c.paused)
            if connection.execute(this.values(paused=False, next_run_at=next_run_at)).rowcount:
                _pass_over(connection, schedule_id, _waiting(connection, schedule_id)[:-1])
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
        """Gives the run's cursor. The version that it runs on no longer waits."""
        this = schedules.select().where(self._this(firing.schedule.id)).with_for_update(key_share=True)
        with self._database.write() as connection:
            if not (schedule := connection.execute(this).first()):
                raise _no_schedule(firing.schedule.id)
            if full := self._full_queue(connection):
                raise full
            waiting = [
                each
                for each in _waiting(connection, schedule.id)
                if each.version <= (firing.dataset_version or 0)
            ]
            if waiting and (schedule.paused or len(waiting) == 1):
                _pass_over(connection, schedule.id, waiting[:-1])
                connection.execute(
                    schedules.update().filter_by(id=schedule.id).values(seen_version=firing.dataset_version)
                )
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
            "spec_revision": firing.schedule.spec_revision,
            "watch": _columns(firing.schedule)["watch"],
        }
        if isinstance(firing.work, Problem):
            row |= {"status": "failed", "error": firing.work.model_dump_json()}
        elif hindrance:
            row |= {"status": "skipped", "error": Problem.of(hindrance).model_dump_json()}
        elif isinstance(firing.work, Recipe):
            row["job_id"] = insert_job(connection, firing.work, self._workspace, scheduled=True)
        run = int(connection.execute(runs.insert().returning(runs.c.serial), row).scalar_one())
        if isinstance(firing.work, Pull) and not hindrance:
            insert_pull(connection, run, self._workspace, firing.schedule, firing.work)
        return run

    def _hindrance(self, connection: sa.Connection, schedule_id: str) -> BusyError | None:
        count = sa.select(sa.func.count()).select_from(runs.outerjoin(jobs))
        its_own = count.where(OPEN, runs.c.schedule_id == schedule_id, jobs.c.finished_at.is_(None))
        if (unfinished := connection.execute(its_own).scalar_one()) >= MAX_UNFINISHED_RUNS:
            cause = f"{unfinished:,} earlier runs of this schedule were still unfinished."
            return BusyError(cause, hint="Run it less often, draw fewer replicates, or add workers.")
        return self._full_queue(connection)

    def _full_queue(self, connection: sa.Connection) -> BusyError | None:
        count = sa.select(sa.func.count()).where(owned(jobs, self._workspace), jobs.c.finished_at.is_(None))
        pulling = sa.select(sa.func.count()).where(owned(pulls, self._workspace))
        both = sa.select(count.scalar_subquery() + pulling.scalar_subquery())
        if (waiting := connection.execute(both).scalar_one()) < self._max_queued_jobs:
            return None
        cause = f"This workspace has {waiting:,} unfinished jobs. Wait for some, or cancel them."
        return BusyError.past(cause, "max_queued_jobs", self._max_queued_jobs)

    def _with_state(self, rows: Sequence[Any]) -> list[Schedule]:
        query = sa.select(schedules.c.id, *_STATE).where(schedules.c.id.in_([row.id for row in rows]))
        states = {schedule_id: state for schedule_id, *state in self._database.read(query)}
        return [_schedule(row, *states.get(row.id, ())) for row in rows]

    def _this(self, schedule_id: str) -> sa.ColumnElement[bool]:
        return self._mine & equals(schedules.c.id, schedule_id)


def _columns(fields: ScheduleFields | Schedule) -> dict[str, Any]:
    plain = fields.model_dump(include={"name", "cron", "timezone", "keep"})
    documents = fields.model_dump(include=set(_DOCUMENTS))
    return plain | {name: each and json.dumps(each, sort_keys=True) for name, each in documents.items()}


def _spec_columns(checked: Recipe) -> dict[str, Any]:
    request = checked.request and checked.request.model_dump_json(exclude_unset=True)
    return {"dataset": checked.spec.dataset, "spec": checked.spec.model_dump_json(), "request": request}


def _waiting(connection: sa.Connection, schedule_id: str) -> Sequence[Any]:
    query = sa.select(*datasets.c["version", "created_at"], *schedules.c["spec_revision", "watch"])
    return connection.execute(
        query.where(AWAITED, schedules.c.id == schedule_id).order_by(datasets.c.version)
    ).all()


def _pass_over(connection: sa.Connection, schedule_id: str, versions: Sequence[Any]) -> None:
    why = Problem.of(ConflictError("It came during a pause, and a newer version was run in its place."))
    for each in versions:
        run = {"schedule_id": schedule_id, "scheduled_for": each.created_at, "trigger": "new_version"}
        run |= {"dataset_version": each.version, "spec_revision": each.spec_revision, "watch": each.watch}
        connection.execute(
            runs.insert().values(**run, status="skipped", error=why.model_dump_json(), kept=False)
        )
        connection.execute(schedules.update().filter_by(id=schedule_id).values(seen_version=each.version))


def _schedule(
    row: Any, last_status: str | None = None, evidence: str | None = None, waiting: int = 0
) -> Schedule:
    parsed = {
        name: json.loads(getattr(row, name) or "null") for name in (*_DOCUMENTS, "request", "baselines")
    }
    anytime = stored_anytime(evidence)
    parsed |= {
        "spec": Spec.model_validate_json(row.spec),
        "on_new_version": row.cron is None,
        "last_status": last_status,
        "anytime": anytime,
        "contradicted": [name for name, each in (anytime or {}).items() if each.contradicted],
        "decided": [name for name, each in (anytime or {}).items() if each.decided],
        "waiting_versions": waiting,
    }
    return Schedule.model_validate({**row._mapping, **parsed})


def _no_schedule(schedule_id: str) -> NotFoundError:
    return NotFoundError(f"There is no schedule {schedule_id!r:.80}.", hint="GET /v1/schedules lists them.")
