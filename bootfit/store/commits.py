"""What a finished unit does to its job. When two workers finish one unit, only the first counts."""

import logging
import time

import pydantic_core
import sqlalchemy as sa

from bootfit.arrays import Arrays
from bootfit.contract.results import Problem
from bootfit.stats.job.stages import Plan
from bootfit.stats.names import REPLICATES
from bootfit.stats.summary.summary import Summary
from bootfit.store.activity import tally, tally_wait
from bootfit.store.database import Database, make_durable
from bootfit.store.jobs import abandon, pack
from bootfit.store.leases import Unit
from bootfit.store.notifying import notify_of_job
from bootfit.store.schema import chunks, documents, jobs, units

log = logging.getLogger(__name__)

Outcome = Plan | Arrays | Summary | Problem

# Built once, since building a statement costs more than running it.
_COUNT_UNIT = (
    jobs.update()
    .where(jobs.c.id == sa.bindparam("job"))
    .values(
        open_units=jobs.c.open_units - 1,
        done=jobs.c.done + sa.bindparam("drawn"),
        seconds=jobs.c.seconds + sa.bindparam("spent"),
    )
    .returning(jobs.c.open_units)
)
_START = (
    jobs.update()
    .where(jobs.c.id == sa.bindparam("job"), jobs.c.status == "queued")
    .values(status="running", started_at=sa.bindparam("now"))
    .returning(jobs.c.created_at)
)
_UPDATE = jobs.update().where(jobs.c.id == sa.bindparam("job"))
_ADD_CHUNK = chunks.insert()
_DELETE_UNIT = units.delete().where(units.c.id == sa.bindparam("unit"))


def mark_running(database: Database, job_id: str) -> None:
    now = time.time()
    with database.write() as connection:
        if (created_at := connection.scalar(_START, {"job": job_id, "now": now})) is None:
            return
        tally_wait(connection, now - created_at)
    log.info("The job started.", extra={"job_id": job_id, "status": "running"})


def commit(database: Database, unit: Unit, outcome: Outcome, seconds: float) -> None:
    drawn = len(unit.draws) if unit.stage == REPLICATES and isinstance(outcome, dict) else 0
    with database.write() as connection:
        open_units = connection.scalar(_COUNT_UNIT, {"job": unit.job_id, "drawn": drawn, "spent": seconds})
        if not connection.execute(_DELETE_UNIT, {"unit": unit.id}).rowcount:
            connection.rollback()
            return
        # A worker can outlive a crash of Postgres, so the units that it may see must outlive it too.
        if open_units == 0 or not isinstance(outcome, dict):
            make_durable(connection)
        match outcome:
            case Problem():
                abandon(connection, unit.job_id, "failed", outcome)
                tally(connection, {f"failed:{_reason(outcome)}": 1})
            case Plan():
                _queue_stages(connection, unit.job_id, outcome)
            case Summary():
                _succeed(connection, unit.job_id, outcome)
                tally(connection, {"succeeded": 1, "replicates": outcome.result.replicates})
            case _:
                _keep_chunk(connection, unit, outcome)
                if open_units == 0:
                    _queue_summary(connection, unit.job_id)
    _log_ending(unit, outcome)


def _reason(problem: Problem) -> str:
    return problem.type.rpartition(":")[2]


def _log_ending(unit: Unit, outcome: Outcome) -> None:
    """Without the problem's detail, which may quote the user's data."""
    if isinstance(outcome, Problem):
        about = {"job_id": unit.job_id, "step": unit.step, "status": "failed", "reason": _reason(outcome)}
        log.warning("The job failed. %s.", outcome.title, extra=about)
    elif isinstance(outcome, Summary):
        log.info("The job succeeded.", extra={"job_id": unit.job_id, "status": "succeeded"})


def _keep_chunk(connection: sa.Connection, unit: Unit, arrays: Arrays) -> None:
    row = {"job_id": unit.job_id, "stage": unit.stage, "start": unit.start, "arrays": pack(arrays)}
    connection.execute(_ADD_CHUNK, row)


def _queue_stages(connection: sa.Connection, job_id: str, plan: Plan) -> None:
    work = [(stage.name, draws) for stage in plan.stages for draws in stage.chunks()]
    total = jobs.c.done + sum(len(draws) for name, draws in work if name == REPLICATES)
    planned = {"job": job_id, "spec": plan.spec.model_dump_json(), "open_units": len(work)}
    connection.execute(_UPDATE.values(total=total), planned)
    rows = [
        {
            "job_id": job_id,
            "step": "run",
            "stage": name,
            "start": draws.start,
            "stop": draws.stop,
            "turn": turn,
        }
        for turn, (name, draws) in enumerate(work)
    ]
    if rows:
        connection.execute(units.insert(), rows)
    else:
        _queue_summary(connection, job_id)


def _queue_summary(connection: sa.Connection, job_id: str) -> None:
    connection.execute(_UPDATE, {"job": job_id, "open_units": 1})
    connection.execute(units.insert(), {"job_id": job_id, "step": "summarise"})


def _succeed(connection: sa.Connection, job_id: str, summary: Summary) -> None:
    texts = {
        name: pydantic_core.to_json(part, inf_nan_mode="null").decode()
        for name, part in vars(summary).items()
    }
    connection.execute(
        documents.insert(), [{"job_id": job_id, "name": name, "json": texts[name]} for name in texts]
    )
    connection.execute(_UPDATE, {"job": job_id, "status": "succeeded", "finished_at": time.time()})
    notify_of_job(connection, job_id)
