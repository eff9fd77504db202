"""Which endings a hook is told of. A delivery is written in the transaction that makes it true."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from bootfit import announcements
from bootfit.notifications import Event, Notify
from bootfit.resources import decided_at
from bootfit.results import Problem
from bootfit.spec import Spec
from bootfit.store.deliveries import enqueue
from bootfit.store.evidence import Evidence
from bootfit.store.schedule_schema import schedules
from bootfit.store.schema import jobs

_ASKING_JOB = jobs.select().where(jobs.c.id == sa.bindparam("job"), jobs.c.notify.is_not(None))


def notify_of_job(connection: sa.Connection, job_id: str) -> None:
    """The job has just ended."""
    if job := connection.execute(_ASKING_JOB, {"job": job_id}).first():
        text = announcements.job_ended(job.id, _title(job), job.status, _error(job))
        enqueue(connection, job.workspace, job.notify, Event(type="job.ended", text=text, job=job.id))


def notify_of_run(connection: sa.Connection, schedule: Any, run: Any, evidence: Evidence | None) -> None:
    """The run is being judged, under its schedule's lock. Only one that succeeded has `evidence`."""
    if evidence and schedule.failure_told_to:
        _remember_failure(connection, schedule, None)
    if not schedule.notify:
        return
    notify = Notify.model_validate_json(schedule.notify)
    if evidence and (event := _success(notify, schedule, run, evidence)):
        enqueue(connection, schedule.workspace, notify.hook, event)
    if run.status == "failed" and "failed" in notify.when and schedule.failure_told_to != notify.hook:
        text = announcements.run_failed(_name(schedule), _error(run))
        event = Event(type="run.failed", text=text, job=run.job_id, schedule=schedule.id)
        enqueue(connection, schedule.workspace, notify.hook, event)
        _remember_failure(connection, schedule, notify.hook)


def _success(notify: Notify, schedule: Any, run: Any, evidence: Evidence) -> Event | None:
    new = decided_at(evidence.anytime, datetime.fromtimestamp(run.scheduled_for, UTC))
    is_decision = bool(new) and "decided" in notify.when
    if not (is_decision or "succeeded" in notify.when):
        return None
    return Event(
        type="run.decided" if is_decision else "run.succeeded",
        text=announcements.run_succeeded(_name(schedule), run.dataset_version, new, evidence.anytime),
        job=run.job_id,
        schedule=schedule.id,
        decided=list(new),
    )


def _remember_failure(connection: sa.Connection, schedule: Any, hook: str | None) -> None:
    connection.execute(schedules.update().filter_by(id=schedule.id).values(failure_told_to=hook))


def _name(schedule: Any) -> str:
    return schedule.name or _title(schedule)


def _title(row: Any) -> str:
    return Spec.model_validate_json(row.spec).title


def _error(row: Any) -> Problem | None:
    return Problem.model_validate_json(row.error) if row.error else None
