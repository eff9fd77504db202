"""What each Idempotency-Key made. A receipt is written in the transaction that makes the thing."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import sqlalchemy as sa

from bootfit.errors import BootfitError, ConflictError
from bootfit.store.database import Database
from bootfit.store.schema import receipts


@dataclass(frozen=True)
class Idempotency:
    """Digests of a client's key, and of what it asked for."""

    key: str
    fingerprint: str

    def check(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            cause = "This Idempotency-Key was used for a different request."
            raise BootfitError(cause, hint="Use a new key for each new request.")


def digest(text: str, *files: IO[bytes]) -> str:
    """The files are rewound afterwards."""
    found = hashlib.sha256(text.encode())
    for file in files:
        while block := file.read(2**20):
            found.update(block)
        file.seek(0)
    return found.hexdigest()


def write_receipt(
    connection: sa.Connection, once: Idempotency | None, workspace: int | None, made: str
) -> None:
    if once:
        row = {"workspace": workspace, "made": made, "created_at": time.time(), **vars(once)}
        connection.execute(receipts.insert(), row)


def make_once(database: Database, workspace: int, once: Idempotency | None, make: Callable[[], str]) -> str:
    """`make` writes the receipt, and gives what it made. Two requests at once get the same."""

    def earlier() -> str | None:
        if once:
            for row in database.read(receipts.select().filter_by(workspace=workspace, key=once.key)):
                once.check(row.fingerprint)
                return str(row.made)
        return None

    try:
        return earlier() or make()
    except (sa.exc.IntegrityError, ConflictError):
        if made := earlier():
            return made
        raise
