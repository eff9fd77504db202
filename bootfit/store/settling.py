"""What follows the end of a run's job: its result is copied to the run, and the runs are judged in order."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from bootfit.contract.results import Result
from bootfit.store.changes import Estimates, rebased
from bootfit.store.database import Database
from bootfit.store.evidence import Evidence, weigh
from bootfit.store.notifying import notify_of_run
from bootfit.store.schedule_schema import runs, schedules
from bootfit.store.schema import documents, jobs

OPEN = runs.c.status.is_(None)
SUCCEEDED = runs.c.status == "succeeded"
_UNJUDGED = runs.c.judged == sa.false()


def settle(connection: sa.Connection, job_id: str) -> None:
    """Copy the end of a job to its run, if it has one."""
    its_result = (documents.c.job_id == jobs.c.id) & (documents.c.name == "result")
    ended = sa.select(*jobs.c["status", "error", "spec"], documents.c.json).select_from(runs.join(jobs))
    its_run = OPEN & (runs.c.job_id == job_id)
    if job := connection.execute(ended.outerjoin(documents, its_result).where(its_run)).first():
        estimates = job.json and Estimates.of(
            Result.model_validate_json(job.json), json.loads(job.spec)["level"]
        )
        ending = {
            "status": job.status,
            "error": job.error,
            "estimates": estimates and estimates.model_dump_json(),
        }
        connection.execute(runs.update().where(its_run).values(ending))


def settle_ended(database: Database, schedule_id: str | None = None) -> None:
    which = runs.c.schedule_id == schedule_id if schedule_id else sa.true()
    ended = sa.select(jobs.c.id).join_from(runs, jobs).where(which, OPEN, jobs.c.finished_at.is_not(None))
    for (job_id,) in database.read(ended):
        with database.write() as connection:
            settle(connection, job_id)
    firsts = sa.select(sa.func.min(runs.c.serial)).where(which, _UNJUDGED).group_by(runs.c.schedule_id)
    for (ready,) in database.read(sa.select(runs.c.schedule_id).where(runs.c.serial.in_(firsts), ~OPEN)):
        while _judge_next(database, ready):
            pass


def _judge_next(database: Database, schedule_id: str) -> bool:
    """The schedule's lock lets one process at a time do it, and so each run is judged once."""
    with database.write() as connection:
        this = schedules.select().filter_by(id=schedule_id).with_for_update(key_share=True)
        schedule, its_runs = (
            connection.execute(this).first(),
            runs.select().filter_by(schedule_id=schedule_id),
        )
        run = connection.execute(its_runs.where(_UNJUDGED).order_by(runs.c.serial).limit(1)).first()
        if not (schedule and run and run.status):
            return False
        evidence = None
        if run.estimates:
            earlier = its_runs.where(SUCCEEDED, runs.c.serial < run.serial).order_by(runs.c.serial.desc())
            estimates = Estimates.model_validate_json(run.estimates)
            evidence = _weigh(run, estimates, connection.execute(earlier.limit(1)).first())
            _keep_baselines(connection, schedule, run, estimates)
        judgement = {"judged": True, "evidence": evidence and evidence.model_dump_json()}
        connection.execute(runs.update().filter_by(serial=run.serial).values(judgement))
        notify_of_run(connection, schedule, run, evidence)
    return True


def _weigh(run: Any, estimates: Estimates, before: Any) -> Evidence:
    """Another spec, `pull` or `watch` starts afresh."""
    watch, when = json.loads(run.watch or "null"), datetime.fromtimestamp(run.scheduled_for, UTC)
    if not (
        before and before.evidence and (before.spec_revision, before.watch) == (run.spec_revision, run.watch)
    ):
        return weigh(estimates, watch, when, None)
    moved = rebased(Estimates.model_validate_json(before.estimates), estimates)
    return weigh(estimates, watch, when, Evidence.model_validate_json(before.evidence), moved)


def _keep_baselines(connection: sa.Connection, schedule: Any, run: Any, estimates: Estimates) -> None:
    if schedule.baselines is None and run.spec_revision == schedule.spec_revision:
        kept = json.dumps(estimates.baselines, sort_keys=True)
        connection.execute(schedules.update().filter_by(id=schedule.id).values(baselines=kept))
