"""Frees old replicates and unused datasets, in every workspace. Results stay."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.store.database import Database
from bootfit.store.datasets import AWAITED
from bootfit.store.delivery_schema import deliveries
from bootfit.store.parts import remove_dataset
from bootfit.store.schedule_schema import prunings, runs, schedules
from bootfit.store.schema import chunks, datasets, jobs, receipts
from bootfit.store.settling import SUCCEEDED

_RECEIPT_SECONDS = 86_400
_HAS_REPLICATES = (jobs.c.status == "succeeded") & ~sa.exists().where(prunings.c.job_id == jobs.c.id)
_newer = datasets.alias("newer")
_SUPERSEDED = sa.exists().where(
    _newer.c.workspace == datasets.c.workspace,
    _newer.c.name == datasets.c.name,
    _newer.c.version > datasets.c.version,
)
_UNUSED = sa.and_(
    datasets.c.name.is_(None) | _SUPERSEDED,
    ~sa.exists().where(jobs.c.dataset_id == datasets.c.id, jobs.c.finished_at.is_(None) | _HAS_REPLICATES),
    ~sa.exists().where((schedules.c.dataset == datasets.c.id) | AWAITED),
)


@dataclass(frozen=True)
class Pruned:
    jobs: int
    datasets: int


def prune(database: Database, before: float) -> Pruned:
    old = database.read(sa.select(jobs.c.id).where(_HAS_REPLICATES, jobs.c.finished_at < before))
    freed = _free_replicates(database, (job_id for (job_id,) in old))
    with database.write() as connection:
        connection.execute(
            receipts.delete().where(receipts.c.created_at < min(before, time.time() - _RECEIPT_SECONDS))
        )
        connection.execute(
            deliveries.delete().where(deliveries.c.state != "pending", deliveries.c.created_at < before)
        )
    return Pruned(freed, _free_datasets(database, datasets.c.created_at < before))


def enforce_keep(database: Database) -> None:
    kept = sa.select(sa.func.count()).where(SUCCEEDED, runs.c.kept, runs.c.schedule_id == schedules.c.id)
    over = schedules.select().where(schedules.c.keep.is_not(None), kept.scalar_subquery() > schedules.c.keep)
    for schedule in database.read(over):
        _trim(database, schedule)


def _trim(database: Database, schedule: Any) -> None:
    """The runs are marked last, so that whatever a crash leaves undone is done again."""
    its_runs = runs.c.schedule_id == schedule.id
    query = sa.select(*runs.c["serial", "job_id", "dataset_version", "spec_revision"])
    query = query.where(its_runs, SUCCEEDED, runs.c.kept)
    newest = database.read(query.order_by(runs.c.serial.desc()))
    surplus = newest[schedule.keep :]
    if not surplus:
        return
    _free_replicates(database, (run.job_id for run in surplus if run.job_id))
    # Versions from before its first run of this spec, which may name another dataset, are not its to free.
    if (oldest := newest[schedule.keep - 1]).spec_revision == schedule.spec_revision:
        same_spec = its_runs & (runs.c.spec_revision == schedule.spec_revision)
        first = sa.select(sa.func.min(runs.c.dataset_version)).where(same_spec).scalar_subquery()
        named = (datasets.c.workspace == schedule.workspace) & (datasets.c.name == schedule.dataset)
        _free_datasets(database, named & datasets.c.version.between(first, oldest.dataset_version - 1))
    for run in surplus:
        with database.write() as connection:
            connection.execute(runs.update().filter_by(serial=run.serial).values(kept=False))


def _free_replicates(database: Database, job_ids: Iterable[str]) -> int:
    freed = 0
    for job_id in job_ids:
        with database.write() as connection:
            if _still(connection, jobs, job_id, _HAS_REPLICATES):
                connection.execute(prunings.insert().values(job_id=job_id, pruned_at=time.time()))
                connection.execute(chunks.delete().filter_by(job_id=job_id))
                freed += 1
    return freed


def _free_datasets(database: Database, which: sa.ColumnElement[bool]) -> int:
    freed = 0
    for (dataset_id,) in database.read(sa.select(datasets.c.id).where(which, _UNUSED)):
        with database.write() as connection:
            if _still(connection, datasets, dataset_id, _UNUSED):
                remove_dataset(connection, dataset_id)
                freed += 1
    return freed


def _still(connection: sa.Connection, table: sa.Table, row_id: str, holds: sa.ColumnElement[bool]) -> bool:
    """Two statements, since only the second sees what was committed while the first waited for its lock."""
    this = sa.select(table.c.id).filter_by(id=row_id)
    return bool(connection.scalar(this.with_for_update()) and connection.scalar(this.where(holds)))
