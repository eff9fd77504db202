"""What the whole service is doing and has done. The database keeps it, so all processes agree."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from bootfit.store.database import Database, upsert
from bootfit.store.schema import jobs, tallies, units, workers

WAIT_BOUNDS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600, float("inf"))

_ADD = sa.text(
    "INSERT INTO tallies (name, amount) VALUES (:name, :amount)"
    " ON CONFLICT (name) DO UPDATE SET amount = tallies.amount + excluded.amount"
)


@dataclass(frozen=True)
class Backlog:
    queued: int
    running: int
    replicates: int
    oldest_queued_at: float | None
    free_units: int


class Activity:
    """No query here reads a finished job."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def announce(self, holder: str, seconds: float) -> None:
        """Count a worker as alive for the next `seconds`."""
        now = self._database.now
        with self._database.write() as connection:
            row = upsert(connection, workers).values(holder=holder, expires_at=now + seconds)
            connection.execute(
                row.on_conflict_do_update(index_elements=["holder"], set_={"expires_at": now + seconds})
            )

    def withdraw(self, holder: str) -> None:
        """Also forgets the workers that vanished without a word."""
        gone = (workers.c.holder == holder) | (workers.c.expires_at < self._database.now)
        unlocked = sa.select(workers.c.holder).where(gone).with_for_update(skip_locked=True).correlate(None)
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.holder.in_(unlocked)))

    def live_workers(self) -> int:
        query = sa.select(sa.func.count()).where(workers.c.expires_at > self._database.now)
        return int(self._database.read(query)[0][0])

    def backlog(self) -> Backlog:
        queued = jobs.c.status == "queued"
        query = sa.select(
            sa.func.count().filter(queued),
            sa.func.count().filter(~queued),
            sa.func.coalesce(sa.func.sum(jobs.c.total - jobs.c.done), 0),
            sa.func.min(jobs.c.created_at).filter(queued),
            sa.select(sa.func.count()).where(units.c.holder.is_(None)).scalar_subquery(),
        )
        return Backlog(*self._database.read(query.where(jobs.c.finished_at.is_(None)))[0])

    def tallies(self) -> dict[str, float]:
        return dict(self._database.read(sa.select(tallies.c.name, tallies.c.amount)))


def tally(connection: sa.Connection, amounts: Mapping[str, float]) -> None:
    """All jobs share these rows, so call this last in a transaction. Their order rules out a deadlock."""
    connection.execute(_ADD, [{"name": name, "amount": amounts[name]} for name in sorted(amounts)])


def tally_wait(connection: sa.Connection, seconds: float) -> None:
    bound = next(bound for bound in WAIT_BOUNDS if seconds <= bound)
    tally(connection, {"wait_seconds": max(seconds, 0), f"wait:{bound}": 1})
