"""The queue of calls to hooks. Each is leased, tried, and tried again until it is a day old."""

import secrets
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.contract.notifications import Delivery, DeliveryPage, Event
from bootfit.errors import NotFoundError
from bootfit.store.database import Database, clock, owned
from bootfit.store.delivery_schema import deliveries
from bootfit.store.receipts import Idempotency, make_once, write_receipt
from bootfit.store.schedule_schema import schedules

FIRST_PAUSE, LONGEST_PAUSE, PATIENCE = 2, 3600, 86_400

_PENDING = deliveries.c.next_try_at.is_not(None)
_IS_TEST = deliveries.c.body.startswith('{"type":"test"')


@dataclass(frozen=True)
class Leased:
    id: str
    workspace: int
    hook: str
    body: str
    attempts: int
    """Before this one."""
    is_test: bool


@dataclass(frozen=True)
class Reply:
    """`words` are our own, since an error's or a receiver's may quote the URL."""

    words: str
    delivered: bool = False
    gone: bool = False
    retry_after: float = 0


def enqueue(connection: sa.Connection, workspace: int, hook: str, event: Event) -> str:
    delivery_id, now = f"msg_{secrets.token_hex(12)}", clock(connection.dialect)
    row = {
        "id": delivery_id,
        "workspace": workspace,
        "hook": hook,
        "schedule_id": event.schedule,
        "job_id": event.job,
        "body": event.model_dump_json(),
        "state": "pending",
        "attempts": 0,
    }
    if event.schedule:
        # The receiver may be back, and then this call need not sit out the pause of those ahead of it.
        ahead = deliveries.update().filter_by(schedule_id=event.schedule, hook=hook)
        pausing = (deliveries.c.next_try_at > now) & (sa.func.coalesce(deliveries.c.leased_until, 0) < now)
        connection.execute(ahead.where(pausing).values(next_try_at=now))
    connection.execute(deliveries.insert().values(**row, created_at=now, next_try_at=now))
    return delivery_id


class Deliveries:
    """One workspace's, as its users see them."""

    def __init__(self, database: Database, workspace: int) -> None:
        self._database, self._workspace, self._mine = database, workspace, owned(deliveries, workspace)

    def add(self, hook: str, event: Event, once: Idempotency | None) -> Delivery:
        """For a schedule, which is held meanwhile against being deleted."""
        schedule = schedules.select().filter_by(id=event.schedule).with_for_update(key_share=True)

        def add() -> str:
            with self._database.write() as connection:
                if not connection.execute(schedule).first():
                    raise NotFoundError("The schedule has been deleted.")
                delivery_id = enqueue(connection, self._workspace, hook, event)
                write_receipt(connection, once, self._workspace, delivery_id)
            return delivery_id

        made = make_once(self._database, self._workspace, once, add)
        for delivery in self._page(deliveries.c.id == made, None, 1).items:
            return delivery
        raise NotFoundError("The delivery has been deleted.")

    def of_schedule(self, schedule_id: str, cursor: int | None, limit: int) -> DeliveryPage:
        return self._page(deliveries.c.schedule_id == schedule_id, cursor, limit)

    def of_job(self, job_id: str, cursor: int | None, limit: int) -> DeliveryPage:
        return self._page(deliveries.c.job_id == job_id, cursor, limit)

    def _page(self, which: sa.ColumnElement[bool], cursor: int | None, limit: int) -> DeliveryPage:
        rows, following = self._database.page(deliveries, self._mine & which, cursor, limit)
        return DeliveryPage(items=[_delivery(row) for row in rows], next=following)


class Outbox:
    """Every workspace's, as their senders see them."""

    def __init__(self, database: Database) -> None:
        self._database, now = database, database.now
        asked_to_wait = sa.select(deliveries.c.hook).where(
            deliveries.c.next_try_at > now, deliveries.c.leased_until > now
        )
        first_in_line = (
            sa.select(sa.func.min(deliveries.c.serial))
            .where(_PENDING, ~_IS_TEST)
            .group_by(deliveries.c.schedule_id, deliveries.c.hook)
        )
        self._due = sa.and_(
            deliveries.c.next_try_at <= now,
            sa.func.coalesce(deliveries.c.leased_until, 0) < now,
            deliveries.c.hook.not_in(asked_to_wait.correlate(None)),
            # A schedule's runs are told in order, or old news would be the receiver's last word.
            deliveries.c.schedule_id.is_(None)
            | _IS_TEST
            | deliveries.c.serial.in_(first_in_line.correlate(None)),
        )

    def waiting_hooks(self) -> list[str]:
        return [
            row.hook for row in self._database.read(sa.select(deliveries.c.hook).where(self._due).distinct())
        ]

    def take(self, hook: str, seconds: float) -> Leased | None:
        """Lease the hook's delivery that has been due the longest."""
        first = (
            sa.select(deliveries.c.serial)
            .where(self._due, deliveries.c.hook == hook)
            .order_by(deliveries.c.next_try_at, deliveries.c.serial)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        rows = self._database.change(
            deliveries.update()
            .where(deliveries.c.serial == first.correlate(None).scalar_subquery())
            .values(leased_until=self._database.now + seconds)
            .returning(*deliveries.c["id", "workspace", "hook", "body", "attempts"], _IS_TEST)
        )
        return Leased(*rows[0]) if rows else None

    def record(self, leased: Leased, reply: Reply) -> None:
        """If the lease ran out and another sender tried too, only the first to come here counts."""
        now, pause = self._database.now, min(FIRST_PAUSE * 2**leased.attempts, LONGEST_PAUSE)
        asked = min(reply.retry_after, PATIENCE)
        last = sa.true() if reply.gone else deliveries.c.created_at + PATIENCE <= now
        attempt = deliveries.update().filter_by(id=leased.id, attempts=leased.attempts)
        with self._database.write() as connection:
            connection.execute(
                attempt.values(
                    state="delivered" if reply.delivered else sa.case((last, "failed"), else_="pending"),
                    next_try_at=None if reply.delivered else sa.case((~last, now + max(pause, asked))),
                    attempts=leased.attempts + 1,
                    last_answer=reply.words,
                    last_try_at=now,
                    leased_until=now + asked if asked else None,
                )
            )


def _delivery(row: Any) -> Delivery:
    return Delivery.model_validate({**row._mapping, "event": Event.model_validate_json(row.body)})
