"""Runs whose table has yet to be read. Each is leased, so one process reads it and a restart loses none."""

import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.contract.resources import Pull, Schedule
from bootfit.contract.results import Problem
from bootfit.contract.spec import Spec
from bootfit.errors import UnavailableError
from bootfit.store.database import Database
from bootfit.store.jobs import Recipe, insert_job
from bootfit.store.schedule_schema import pulls, runs, schedules


@dataclass(frozen=True)
class Lease:
    run: int
    holder: str
    attempts: int
    workspace: int
    schedule: Schedule
    """As it was when it fired."""
    pull: Pull


def insert_pull(connection: sa.Connection, run: int, workspace: int, schedule: Schedule, pull: Pull) -> None:
    row = {"run": run, "workspace": workspace, "dataset": schedule.spec.dataset, "source": pull.source}
    connection.execute(pulls.insert().values(**row, schedule=schedule.model_dump_json()))


class Pulls:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database, self._expiry = database, database.now + lease_seconds
        self._is_free = pulls.c.expires_at < database.now

    def waiting(self) -> list[tuple[int, str]]:
        """Each run and its source. A dataset's pulls go in turn, so older rows never follow newer ones."""
        firsts = sa.select(sa.func.min(pulls.c.run)).group_by(pulls.c.workspace, pulls.c.dataset)
        query = sa.select(pulls.c.run, pulls.c.source).where(pulls.c.run.in_(firsts), self._is_free)
        return [(row.run, row.source) for row in self._database.read(query.order_by(pulls.c.run))]

    def claim(self, run: int) -> Lease | None:
        taken = {
            "holder": secrets.token_hex(12),
            "expires_at": self._expiry,
            "attempts": pulls.c.attempts + 1,
        }
        swap = pulls.update().where(pulls.c.run == run, self._is_free).values(taken)
        return next(map(_lease, self._database.change(swap.returning(pulls))), None)

    def renew(self, lease: Lease) -> bool:
        with self._database.write() as connection:
            return self._renew(connection, lease)

    def hold(self, connection: sa.Connection, lease: Lease) -> None:
        """Let the transaction commit only while the lease is still this holder's."""
        if not self._renew(connection, lease):
            raise UnavailableError("The run has been deleted, or taken over by another process.")

    def finish(
        self, lease: Lease, version: int | None, work: Recipe | Problem, checked: Spec | None = None
    ) -> None:
        """Give the run its job, or fail it. `checked` is the schedule's spec with its defaults filled in."""
        this = schedules.c.id == lease.schedule.id
        with self._database.write() as connection:
            # The schedule's lock comes first, as it does when the schedule is deleted.
            connection.execute(sa.select(schedules.c.id).where(this).with_for_update(key_share=True))
            if not connection.execute(pulls.delete().where(_held(lease))).rowcount:
                return
            row: dict[str, object] = {"dataset_version": version}
            if isinstance(work, Problem):
                row |= {"status": "failed", "error": work.model_dump_json()}
            else:
                row["job_id"] = insert_job(connection, work, lease.workspace, scheduled=True)
            connection.execute(runs.update().filter_by(serial=lease.run).values(row))
            if checked:
                unchanged = schedules.c.spec_revision == lease.schedule.spec_revision
                connection.execute(
                    schedules.update().where(this, unchanged).values(spec=checked.model_dump_json())
                )

    def _renew(self, connection: sa.Connection, lease: Lease) -> bool:
        renewal = pulls.update().where(_held(lease)).values(expires_at=self._expiry)
        return bool(connection.execute(renewal).rowcount)


def _held(lease: Lease) -> sa.ColumnElement[bool]:
    return (pulls.c.run == lease.run) & (pulls.c.holder == lease.holder)


def _lease(row: Any) -> Lease:
    schedule = Schedule.model_validate_json(row.schedule)
    assert schedule.pull
    return Lease(row.run, row.holder, row.attempts, row.workspace, schedule, schedule.pull)
