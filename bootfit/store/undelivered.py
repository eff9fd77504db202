"""What schedules have failed to tell their hooks."""

from collections.abc import Collection

import sqlalchemy as sa

from bootfit.store.database import Database
from bootfit.store.delivery_schema import deliveries
from bootfit.store.schedule_schema import schedules


def count_pending(database: Database, schedule_id: str) -> int:
    pending = sa.select(sa.func.count()).select_from(deliveries)
    return int(database.read(pending.filter_by(schedule_id=schedule_id, state="pending"))[0][0])


def failing_hooks(database: Database, schedule_ids: Collection[str]) -> dict[str, str]:
    """The hook of each schedule whose newest call that was tried has not got through."""
    newest = (
        sa.select(sa.case((deliveries.c.state != "delivered", deliveries.c.hook)))
        .where(deliveries.c.schedule_id == schedules.c.id, deliveries.c.attempts > 0)
        .order_by(deliveries.c.serial.desc())
        .limit(1)
        .scalar_subquery()
    )
    rows = database.read(sa.select(schedules.c.id, newest).where(schedules.c.id.in_(schedule_ids)))
    return {schedule_id: hook for schedule_id, hook in rows if hook}
