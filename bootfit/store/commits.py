"""What a finished unit does to its job. When two workers finish one unit, only the first counts."""

import logging
import time
from collections.abc import Callable
from functools import partial

import pydantic_core
import sqlalchemy as sa

from bootfit.arrays import Arrays
from bootfit.contract.results import Problem
from bootfit.errors import LimitError
from bootfit.stats.job.stages import Plan
from bootfit.stats.names import REPLICATES
from bootfit.stats.summary.covariance import CovarianceRecipe
from bootfit.stats.summary.summary import Summary
from bootfit.store.activity import tally, tally_wait
from bootfit.store.database import Database, make_durable
from bootfit.store.jobs import abandon, pack
from bootfit.store.leases import Unit
from bootfit.store.notifying import notify_of_job
from bootfit.store.schema import chunks, documents, jobs, units

log = logging.getLogger(__name__)

Outcome = Plan | Arrays | Summary | Problem

MOST_VALUE_BYTES = 2**28
"""Of one stored value. Neither database takes a gigabyte, and Postgres may be sent bytes as hex."""
_LEAST_ROW_BYTES = 512
_MOST_DETAIL = 10_000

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


def check_result_size(rows: int) -> None:
    """Refuse, before it is drawn, a result that could not be stored."""
    _check_size(f"result, of {rows:,} rows,", rows * _LEAST_ROW_BYTES)


def commit(database: Database, unit: Unit, outcome: Outcome, seconds: float) -> None:
    drawn = len(unit.draws) if unit.stage == REPLICATES and isinstance(outcome, dict) else 0
    write = _writer(unit, outcome)
    with database.write() as connection:
        open_units = connection.scalar(_COUNT_UNIT, {"job": unit.job_id, "drawn": drawn, "spent": seconds})
        if not connection.execute(_DELETE_UNIT, {"unit": unit.id}).rowcount:
            connection.rollback()
            return
        # A worker can outlive a crash of Postgres, so the units that it may see must outlive it too.
        if open_units == 0 or not isinstance(outcome, dict):
            make_durable(connection)
        write(connection)
        if open_units == 0 and isinstance(outcome, dict):
            _queue_summary(connection, unit.job_id)
    _log_ending(unit, outcome)


def _writer(unit: Unit, outcome: Outcome) -> Callable[[sa.Connection], None]:
    """Whatever is large is built here, before the transaction takes its locks."""
    match outcome:
        case Problem():
            return partial(_fail, unit.job_id, outcome.model_copy(update={"detail": _cut(outcome.detail)}))
        case Plan():
            return partial(_queue_stages, unit.job_id, outcome, _units(unit.job_id, outcome))
        case Summary():
            return partial(_succeed, unit.job_id, _documents(outcome), outcome.result.replicates)
        case _:
            packed = pack(outcome)
            _check_size("chunk of replicates", len(packed))
            return partial(_keep_chunk, unit, packed)


def _check_size(what: str, size: int) -> None:
    if size > MOST_VALUE_BYTES:
        cause = f"The job's {what} takes more than the {MOST_VALUE_BYTES >> 20} MiB that can be stored."
        raise LimitError(cause, hint="Split its models or quantities among several jobs.")


def _cut(detail: str) -> str:
    """The hint is at the end."""
    half = _MOST_DETAIL // 2
    return detail if len(detail) <= _MOST_DETAIL else f"{detail[:half]} … {detail[-half:]}"


def _documents(summary: Summary) -> dict[str, str]:
    texts = {}
    for name, part in vars(summary).items():
        encoded = pydantic_core.to_json(part, inf_nan_mode="null")
        _check_size(name, len(encoded))
        texts["covariance_recipe" if isinstance(part, CovarianceRecipe) else name] = encoded.decode()
    return texts


def _reason(problem: Problem) -> str:
    return problem.type.rpartition(":")[2]


def _log_ending(unit: Unit, outcome: Outcome) -> None:
    """Without the problem's detail, which may quote the user's data."""
    if isinstance(outcome, Problem):
        about = {"job_id": unit.job_id, "step": unit.step, "status": "failed", "reason": _reason(outcome)}
        log.warning("The job failed. %s.", outcome.title, extra=about)
    elif isinstance(outcome, Summary):
        log.info("The job succeeded.", extra={"job_id": unit.job_id, "status": "succeeded"})


def _fail(job_id: str, problem: Problem, connection: sa.Connection) -> None:
    abandon(connection, job_id, "failed", problem)
    tally(connection, {f"failed:{_reason(problem)}": 1})


def _keep_chunk(unit: Unit, packed: bytes, connection: sa.Connection) -> None:
    row = {"job_id": unit.job_id, "stage": unit.stage, "start": unit.start, "arrays": packed}
    connection.execute(_ADD_CHUNK, row)


def _units(job_id: str, plan: Plan) -> list[dict[str, object]]:
    work = ((stage.name, draws) for stage in plan.stages for draws in stage.chunks())
    return [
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


def _queue_stages(job_id: str, plan: Plan, rows: list[dict[str, object]], connection: sa.Connection) -> None:
    drawn = sum(len(draws) for stage in plan.stages if stage.name == REPLICATES for draws in stage.chunks())
    planned = {"job": job_id, "spec": plan.spec.model_dump_json(), "open_units": len(rows)}
    connection.execute(_UPDATE.values(total=jobs.c.done + drawn), planned)
    if rows:
        connection.execute(units.insert(), rows)
    else:
        _queue_summary(connection, job_id)


def _queue_summary(connection: sa.Connection, job_id: str) -> None:
    connection.execute(_UPDATE, {"job": job_id, "open_units": 1})
    connection.execute(units.insert(), {"job_id": job_id, "step": "summarise"})


def _succeed(job_id: str, texts: dict[str, str], replicates: int, connection: sa.Connection) -> None:
    connection.execute(
        documents.insert(), [{"job_id": job_id, "name": name, "json": texts[name]} for name in texts]
    )
    connection.execute(_UPDATE, {"job": job_id, "status": "succeeded", "finished_at": time.time()})
    notify_of_job(connection, job_id)
    tally(connection, {"succeeded": 1, "replicates": replicates})
