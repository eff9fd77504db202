"""Appends to one dataset take turns, in order of arrival, whichever servers they reach.

An append is built on the newest version, so without turns a slow one would lose to every quick one.
Turns only save work: `Datasets.add_after` is what keeps two appends from the same version.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from bootfit.store.database import UNAVAILABLE, Database
from bootfit.store.schema import append_turns as turns

_PAUSE_SECONDS = 0.02
_ABANDONED_SECONDS = 86_400


@contextmanager
def append_turn(database: Database, workspace: int, name: str, lease_seconds: float) -> Iterator[None]:
    """Waits for the earlier appends. That of a server that has died lapses after `lease_seconds`."""
    expiry, ended = database.now + lease_seconds, threading.Event()
    with database.write() as connection:
        connection.execute(turns.delete().where(turns.c.expires_at < database.now - _ABANDONED_SECONDS))
        joining = turns.insert().values(workspace=workspace, name=name, expires_at=expiry)
        serial = connection.execute(joining.returning(turns.c.serial)).scalar_one()

    def change(statement: sa.Update | sa.Delete) -> None:
        with suppress(*UNAVAILABLE), database.write() as connection:
            connection.execute(statement.where(turns.c.serial == serial))

    def renew() -> None:
        while not ended.wait(lease_seconds / 4):
            change(turns.update().values(expires_at=expiry))

    ahead = turns.select().filter_by(workspace=workspace, name=name)
    ahead = ahead.where(turns.c.serial < serial, turns.c.expires_at > database.now).limit(1)
    threading.Thread(target=renew, name="append turn", daemon=True).start()
    try:
        while database.read(ahead):
            time.sleep(_PAUSE_SECONDS)
        yield
    finally:
        ended.set()
        change(turns.delete())
