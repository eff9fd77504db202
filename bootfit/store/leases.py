"""Which worker holds which unit of work, and until when."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from bootfit.store.database import Database
from bootfit.store.schema import jobs, units

_HAND_BACK_TRIES = 25
FREE = units.c.holder.is_(None)


@dataclass(frozen=True)
class Unit:
    """A job's plan, one chunk of a stage, or its summary."""

    id: int
    job_id: str
    step: Literal["plan", "run", "summarise"]
    stage: str
    start: int
    stop: int
    suspect: bool
    """Its last holder vanished, and it may be why."""
    attempts: int
    """How often it has been started alone in a process."""
    job_seconds: float
    """The computing time that its job has used."""
    oldest_waiting: int | None
    """The id of the oldest unit that this lease left in the queue."""

    @property
    def draws(self) -> range:
        return range(self.start, self.stop)


class Leases:
    """One holder's view of the queue. No statement here waits for a locked unit, so none can deadlock."""

    def __init__(self, database: Database, holder: str, seconds: float) -> None:
        self._database = database
        self._mine = units.c.expires_at.is_not(None) & (units.c.holder == holder)
        self._lease = {"holder": holder, "expires_at": database.now + seconds}
        self._take_by_turn = self._taking(units.c.turn, units.c.id)
        self._take_oldest = self._taking(units.c.id)

    def take(self, *, oldest: bool = False) -> Unit | None:
        """Lease the unit with the lowest turn, so that a new job passes a long one; or else the oldest."""
        rows = self._database.change(self._take_oldest if oldest else self._take_by_turn)
        return Unit(*rows[0]) if rows else None

    def take_planned(self) -> Unit | None:
        """Lease a unit of a job that is past its plan."""
        rows = self._database.change(self._taking(units.c.turn, units.c.id, among=units.c.step != "plan"))
        return Unit(*rows[0]) if rows else None

    def take_young(self, seconds: float) -> Unit | None:
        """Lease a unit of the newest job that has had less than `seconds` of computing."""
        young = sa.exists().where(jobs.c.id == units.c.job_id, jobs.c.seconds < seconds)
        query = (
            sa.select(units.c.id).where(FREE, ~units.c.suspect, young).order_by(units.c.id.desc()).limit(1)
        )
        found = self._database.read(query)
        rows = found and self._database.change(self._taking(units.c.id, among=units.c.id == found[0].id))
        return Unit(*rows[0]) if rows else None

    def any_free(self) -> bool:
        return bool(self._database.read(sa.select(units.c.id).where(FREE).order_by(units.c.id).limit(1)))

    def renew(self, unit_ids: Collection[int]) -> None:
        self._change(self._mine & units.c.id.in_(unit_ids), self._lease)

    def count_attempt(self, unit: Unit) -> None:
        with self._database.write() as connection:
            connection.execute(units.update().filter_by(id=unit.id).values(attempts=unit.attempts + 1))

    def hand_back(self) -> None:
        """Free this holder's units and blame none of them. A locked one is tried again."""
        for _ in range(_HAND_BACK_TRIES):
            self._change(self._mine, {"holder": None, "expires_at": None, "attempts": 0})
            if not self._any(self._mine):
                return
            time.sleep(0.02)

    def reclaim_expired(self) -> None:
        self._reclaim(units.c.expires_at < self._database.now)

    def reclaim_own(self) -> None:
        """Free what a dead process held under this holder's name, without waiting out its leases."""
        self._reclaim(self._mine)

    def _reclaim(self, which: sa.ColumnElement[bool]) -> None:
        if self._any(which):
            self._change(which, {"holder": None, "expires_at": None, "suspect": True, "turn": -1})

    def _any(self, which: sa.ColumnElement[bool]) -> bool:
        return bool(self._database.read(sa.select(units.c.id).where(which).limit(1)))

    def _change(self, which: sa.ColumnElement[bool], values: dict[str, Any]) -> None:
        unlocked = sa.select(units.c.id).where(which).with_for_update(skip_locked=True).correlate(None)
        with self._database.write() as connection:
            connection.execute(units.update().where(units.c.id.in_(unlocked)).values(values))

    def _taking(self, *order: sa.ColumnElement[int], among: sa.ColumnElement[bool] = FREE) -> sa.Executable:
        first = (
            sa.select(units.c.id)
            .where(FREE, among)
            .order_by(*order)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        # As text, because SQLAlchemy drops the tables' names from a subquery in SQLite's RETURNING.
        # There SQLite also scans the jobs, unless the key that it looks up is an expression.
        job_seconds = sa.literal_column(
            "(SELECT seconds FROM jobs j WHERE j.id = units.job_id || '')", sa.Double
        )
        oldest_waiting = sa.literal_column(
            "(SELECT u.id FROM units u WHERE u.holder IS NULL AND u.id <> units.id ORDER BY u.id LIMIT 1)",
            sa.BigInteger,
        )
        own = units.c["id", "job_id", "step", "stage", "start", "stop", "suspect", "attempts"]
        taking = units.update().where(units.c.id == first.correlate(None).scalar_subquery())
        return taking.values(self._lease).returning(*own, job_seconds, oldest_waiting)
