"""Jobs as their users see them: submitted, read, cancelled and deleted.

A transaction that changes a job and its units locks the job's row first, so that no two deadlock.
"""

import io
import json
import secrets
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from bootfit.arrays import Arrays
from bootfit.contract.resources import UNFINISHED, Job, JobFilter, JobPage, ListedJob, Progress, Status
from bootfit.contract.results import Problem, Result
from bootfit.contract.spec import Spec
from bootfit.errors import ConflictError, NotFoundError
from bootfit.store.database import Database, equals, owned
from bootfit.store.datasets import Upload, hold, insert
from bootfit.store.notifying import notify_of_job
from bootfit.store.receipts import Idempotency
from bootfit.store.schedule_schema import prunings, runs
from bootfit.store.schema import chunks, datasets, documents, jobs, units
from bootfit.store.search import has_part, mentions, words
from bootfit.store.settling import settle

READ_BYTES = 8 * 2**20

# Built once, since building a query costs more than running it.
_JOB = jobs.select().where(jobs.c.id == sa.bindparam("job"))
_WITH_RESULT = _JOB.add_columns(documents.c.json, prunings.c.pruned_at, runs.c.schedule_id).select_from(
    jobs.outerjoin(prunings)
    .outerjoin(runs, runs.c.job_id == jobs.c.id)
    .outerjoin(documents, (documents.c.job_id == jobs.c.id) & (documents.c.name == "result"))
)
_WITH_DOCUMENT = (
    _JOB.add_columns(documents.c.json).join(documents).where(documents.c.name == sa.bindparam("name"))
)
_UNFINISHED = sa.select(jobs.c.id).where(
    jobs.c.id.in_(sa.bindparam("jobs", expanding=True)), jobs.c.finished_at.is_(None)
)
_CHUNKS = (
    sa.select(chunks.c.start, chunks.c.arrays)
    .filter_by(job_id=sa.bindparam("job"), stage=sa.bindparam("stage"))
    .where(chunks.c.start > sa.bindparam("after"))
    .order_by(chunks.c.start)
    .limit(sa.bindparam("count"))
)


@dataclass(frozen=True)
class Recipe:
    """All that a job's numbers depend on."""

    spec: Spec
    dataset_id: str
    draws_version: int
    request: Spec | None = None
    """The spec as it was sent."""


class Jobs:
    def __init__(self, database: Database, workspace: int | None) -> None:
        self._database, self._workspace, self._mine = database, workspace, owned(jobs, workspace)

    def submit(
        self,
        recipe: Recipe,
        once: Idempotency | None = None,
        upload: Upload | None = None,
        notify: str | None = None,
    ) -> str:
        """Queue a job, and store its `upload`: both or neither. Gives the job's id."""
        try:
            with self._database.write() as connection:
                if upload:
                    insert(connection, upload, self._workspace)
                return insert_job(connection, recipe, self._workspace, once, notify)
        except sa.exc.IntegrityError:
            if earlier := self.submitted(once):
                return earlier
            raise

    def submitted(self, once: Idempotency | None) -> str | None:
        """The id of the job that an earlier request with this key made."""
        if once is None:
            return None
        query = sa.select(jobs.c.id, jobs.c.fingerprint).where(self._mine, jobs.c.idempotency_key == once.key)
        for job_id, fingerprint in self._database.read(query):
            once.check(fingerprint)
            return str(job_id)
        return None

    def get(self, job_id: str) -> Job:
        row = self._row(job_id, _WITH_RESULT)
        result = row.json and Result.model_validate_json(row.json)
        return Job(**_fields(row), pruned_at=row.pruned_at, schedule=row.schedule_id, result=result)

    def recipe(self, job_id: str) -> Recipe:
        row = self._row(job_id, _JOB)
        return Recipe(Spec.model_validate_json(row.spec), row.dataset_id, row.draws_version)

    def page(
        self, cursor: int | None, limit: int, wanted: JobFilter | None = None, name_part: str | None = None
    ) -> JobPage:
        """`name_part` is any part of the name of a job's dataset."""
        which = sa.and_(self._mine, *self._conditions(wanted) if wanted else ())
        which &= has_part(jobs.c.dataset_name, name_part)
        rows, following = self._database.page(jobs, which, cursor, limit)
        ids = [row.id for row in rows]
        pruned = dict(self._database.read(prunings.select().where(prunings.c.job_id.in_(ids))))
        makers = dict(
            self._database.read(sa.select(runs.c.job_id, runs.c.schedule_id).where(runs.c.job_id.in_(ids)))
        )
        items = [
            ListedJob(**_fields(row), pruned_at=pruned.get(row.id), schedule=makers.get(row.id))
            for row in rows
        ]
        return JobPage(items=items, next=following)

    def unfinished(self, job_ids: Collection[str]) -> set[str]:
        return {job_id for (job_id,) in self._database.read(_UNFINISHED, jobs=list(job_ids))}

    def count_unfinished(self) -> int:
        query = sa.select(sa.func.count()).select_from(jobs).where(self._mine, jobs.c.finished_at.is_(None))
        return int(self._database.read(query)[0][0])

    def document(self, job_id: str, name: str) -> str:
        """A field of the job's summary, as JSON."""
        return str(self._row(job_id, _WITH_DOCUMENT, name=name).json)

    def outputs(self, job_id: str, stage: str) -> Iterator[Arrays]:
        """A stage's chunks in order, read a few megabytes at a time with no connection held between."""
        after, count = -1, 4
        while rows := self._database.read(_CHUNKS, job=job_id, stage=stage, after=after, count=count):
            yield from (unpack(row.arrays) for row in rows)
            if len(rows) < count:
                return
            after, count = rows[-1].start, 1 + READ_BYTES // max(len(row.arrays) for row in rows)

    def chunk_starts(self, job_id: str, stage: str) -> list[int]:
        query = sa.select(chunks.c.start).filter_by(job_id=job_id, stage=stage).order_by(chunks.c.start)
        return [start for (start,) in self._database.read(query)]

    def chunk(self, job_id: str, stage: str, start: int) -> Arrays:
        for row in self._database.read(_CHUNKS, job=job_id, stage=stage, after=start - 1, count=1):
            return unpack(row.arrays)
        raise _no_job(job_id)

    def cancel(self, job_id: str) -> Job:
        self._row(job_id, _JOB)
        with self._database.write() as connection:
            abandon(connection, job_id, "cancelled")
        job = self.get(job_id)
        if job.status != "cancelled":
            raise ConflictError(f"The job has already {job.status}.", hint="To remove it, delete it.")
        return job

    def delete(self, job_id: str) -> None:
        """A schedule's run first takes a copy of how its job ended."""
        this = self._mine & equals(jobs.c.id, job_id)
        with self._database.write() as connection:
            if not connection.scalar(sa.select(jobs.c.id).where(this).with_for_update()):
                raise _no_job(job_id)
            abandon(
                connection, job_id, "cancelled", Problem.of(ConflictError("The job was deleted unfinished."))
            )
            settle(connection, job_id)
            connection.execute(jobs.delete().where(this))

    def _conditions(self, wanted: JobFilter) -> Iterator[sa.ColumnElement[bool]]:
        yield mentions(jobs, wanted.q)
        if wanted.status:
            yield jobs.c.status == wanted.status
        if wanted.dataset:
            yield equals(jobs.c.dataset_name, wanted.dataset) | equals(jobs.c.dataset_id, wanted.dataset)
        if wanted.schedule:
            yield jobs.c.id.in_(sa.select(runs.c.job_id).where(equals(runs.c.schedule_id, wanted.schedule)))
        if wanted.scheduled is not None:
            yield jobs.c.scheduled == wanted.scheduled

    def _row(self, job_id: str, query: sa.Executable, **parameters: object) -> Any:
        for row in self._database.read(query, job=job_id, **parameters) if job_id.isprintable() else ():
            if self._workspace in (None, row.workspace):
                return row
        raise _no_job(job_id)


def abandon(connection: sa.Connection, job_id: str, status: Status, error: Problem | None = None) -> None:
    """End an unfinished job with no result, and free what it had computed."""
    unfinished = jobs.update().where(equals(jobs.c.id, job_id), jobs.c.status.in_(UNFINISHED))
    ending = {"status": status, "error": error and error.model_dump_json(), "finished_at": time.time()}
    if connection.execute(unfinished.values(ending)).rowcount:
        connection.execute(units.delete().where(units.c.job_id == job_id))
        connection.execute(chunks.delete().where(chunks.c.job_id == job_id))
        notify_of_job(connection, job_id)


def pack(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(packed: bytes) -> Arrays:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        return dict(archive)


def insert_job(
    connection: sa.Connection,
    recipe: Recipe,
    workspace: int | None,
    once: Idempotency | None = None,
    notify: str | None = None,
    *,
    scheduled: bool = False,
) -> str:
    hold(connection, recipe.dataset_id)
    dataset_name = connection.scalar(sa.select(datasets.c.name).filter_by(id=recipe.dataset_id))
    job_id = f"job_{secrets.token_hex(12)}"
    row = {
        "id": job_id,
        "workspace": workspace,
        "dataset_id": recipe.dataset_id,
        "status": "queued",
        "done": 0,
        "total": 0 if recipe.spec.replicates == "auto" else recipe.spec.replicates,
        "open_units": 1,
        "seconds": 0,
        "draws_version": recipe.draws_version,
        "created_at": time.time(),
        "idempotency_key": once and once.key,
        "fingerprint": once and once.fingerprint,
        "spec": recipe.spec.model_dump_json(),
        "request": recipe.request and recipe.request.model_dump_json(exclude_unset=True),
        "notify": notify,
        "words": words(recipe.spec.model_dump(), dataset_name),
        "dataset_name": dataset_name,
        "scheduled": scheduled,
    }
    connection.execute(jobs.insert(), row)
    connection.execute(units.insert(), {"job_id": job_id, "step": "plan"})
    return job_id


def _fields(row: Any) -> dict[str, Any]:
    return {
        "id": row.id,
        "status": row.status,
        "progress": Progress(done=row.done, total=row.total),
        "created_at": row.created_at,
        "started_at": row.started_at,
        "finished_at": row.finished_at,
        "spec": Spec.model_validate_json(row.spec),
        "request": row.request and json.loads(row.request),
        "notify": row.notify,
        "scheduled": row.scheduled,
        "error": row.error and Problem.model_validate_json(row.error),
    }


def _no_job(job_id: str) -> NotFoundError:
    return NotFoundError(f"There is no job {job_id!r:.80}.", hint="GET /v1/jobs lists the jobs.")
