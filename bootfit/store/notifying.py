"""Which endings a hook is told of. A delivery is written in the transaction that makes it true."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import sqlalchemy as sa

from bootfit.contract.notifications import Event, Notify
from bootfit.contract.resources import contradicted_at, decided_at
from bootfit.contract.results import Problem
from bootfit.contract.spec import Spec
from bootfit.presentation import announcements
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
    if evidence:
        for event in _successes(notify, schedule, run, evidence):
            enqueue(connection, schedule.workspace, notify.hook, event)
    if run.status == "failed" and "failed" in notify.when and schedule.failure_told_to != notify.hook:
        text = announcements.run_failed(_name(schedule), _time(run), _error(run))
        event = Event(type="run.failed", text=text, job=run.job_id, schedule=schedule.id)
        enqueue(connection, schedule.workspace, notify.hook, event)
        _remember_failure(connection, schedule, notify.hook)


def _successes(notify: Notify, schedule: Any, run: Any, evidence: Evidence) -> Iterator[Event]:
    """One run may contradict a decision and make another. With neither to tell, it has merely succeeded."""
    when, name, version = _time(run), _name(schedule), run.dataset_version
    contradicted, decided = contradicted_at(evidence.anytime, when), decided_at(evidence.anytime, when)
    event = partial(
        Event, job=run.job_id, schedule=schedule.id, decided=list(decided), contradicted=list(contradicted)
    )
    if "decided" in notify.when and (contradicted or decided):
        if contradicted:
            yield event(
                type="run.contradicted",
                text=announcements.run_contradicted(name, when, version, contradicted),
            )
        if decided:
            yield event(type="run.decided", text=announcements.run_decided(name, version, decided))
    elif "succeeded" in notify.when:
        yield event(
            type="run.succeeded", text=announcements.run_succeeded(name, when, version, evidence.anytime)
        )


def _remember_failure(connection: sa.Connection, schedule: Any, hook: str | None) -> None:
    connection.execute(schedules.update().filter_by(id=schedule.id).values(failure_told_to=hook))


def _time(run: Any) -> datetime:
    return datetime.fromtimestamp(run.scheduled_for, UTC)


def _name(schedule: Any) -> str:
    return schedule.name or _title(schedule)


def _title(row: Any) -> str:
    return Spec.model_validate_json(row.spec).title


def _error(row: Any) -> Problem | None:
    return Problem.model_validate_json(row.error) if row.error else None
