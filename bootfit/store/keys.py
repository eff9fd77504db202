"""API keys and their workspaces. Only a key's hash is stored, and a revoked key's row stays."""

import hashlib
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.errors import BootfitError, ConflictError, NotFoundError, did_you_mean
from bootfit.store.database import Database, equals
from bootfit.store.schema import FIRST_WORKSPACE, keys, sign_ins, workspaces

SHORTEST_KEY = 16
SIGN_IN_SECONDS = 30 * 86_400
_LONGEST_NAME = 100

_ALL = sa.select(
    *keys.c["name", "workspace"], workspaces.c.name, *keys.c["read_only", "created_at", "revoked_at"]
).join(workspaces)
_LIVE = keys.c.revoked_at.is_(None)
_BY_SECRET = _ALL.where(_LIVE, keys.c.digest == sa.bindparam("digest"))
_BY_TOKEN = _ALL.join(sign_ins).where(
    _LIVE, sign_ins.c.digest == sa.bindparam("digest"), sign_ins.c.expires_at > sa.bindparam("now")
)
_ANY = sa.select(keys.c.serial).limit(1)


@dataclass(frozen=True)
class Key:
    name: str
    workspace: int
    workspace_name: str
    read_only: bool
    created_at: float
    revoked_at: float | None


def digest(secret: str) -> str:
    """A key is long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ever_made(self) -> bool:
        return bool(self._database.read(_ANY))

    def admits(self, workspace: int, listed: Collection[str]) -> bool:
        """Whether a workspace may use what the operator has `listed` names for. With no key, it may."""
        named = sa.select(workspaces.c.id).where(workspaces.c.id == workspace, workspaces.c.name.in_(listed))
        return not self.ever_made() or bool(self._database.read(named))

    def create(self, name: str, workspace: str | None = None, *, read_only: bool = False) -> str:
        """Gives the key itself, for the only time."""
        secret = f"bf_{secrets.token_urlsafe(32)}"
        for each in (name, workspace or name):
            if not (each.strip() and each.isprintable() and len(each) <= _LONGEST_NAME):
                raise BootfitError(
                    f"The name {each!r:.80} must be 1 to {_LONGEST_NAME} printable characters."
                )
        with self._database.write() as connection:
            first = _lock(connection)
            if connection.scalar(sa.select(keys.c.serial).filter_by(name=name, revoked_at=None)):
                raise ConflictError(
                    f"There is already a key named {name!r}.", hint="Revoke it, or choose another name."
                )
            _insert(connection, name, secret, _workspace(connection, workspace or name, first), read_only)
        return secret

    def adopt(self, name: str, secret: str) -> None:
        """Store a given key, if none was ever made."""
        with self._database.write() as connection:
            if _lock(connection):
                if (
                    len(secret) < SHORTEST_KEY
                    or not (secret.isascii() and secret.isprintable())
                    or " " in secret
                ):
                    cause = (
                        f"BOOTFIT_INITIAL_KEY must be at least {SHORTEST_KEY} ASCII characters, "
                        "with no spaces."
                    )
                    raise BootfitError(cause, hint="`openssl rand -hex 24` makes one.")
                _insert(connection, name, secret, _workspace(connection, name, first=True), read_only=False)

    def find(self, secret: str) -> Key | None:
        rows = self._database.read(_BY_SECRET, digest=digest(secret))
        return Key(*rows[0]) if rows else None

    def sign_in(self, secret: str) -> str | None:
        """A token that stands for the key until it expires, is signed out, or the key is revoked."""
        token, now = secrets.token_urlsafe(32), time.time()
        found = self._database.read(sa.select(keys.c.serial).where(_LIVE, keys.c.digest == digest(secret)))
        if not found:
            return None
        row = {"digest": digest(token), "key": found[0].serial, "expires_at": now + SIGN_IN_SECONDS}
        with self._database.write() as connection:
            connection.execute(sign_ins.delete().where(sign_ins.c.expires_at < now))
            connection.execute(sign_ins.insert(), row)
        return token

    def signed_in(self, token: str) -> Key | None:
        rows = self._database.read(_BY_TOKEN, digest=digest(token), now=time.time())
        return Key(*rows[0]) if rows else None

    def sign_out(self, token: str) -> None:
        with self._database.write() as connection:
            connection.execute(sign_ins.delete().filter_by(digest=digest(token)))

    def all(self) -> list[Key]:
        return [Key(*row) for row in self._database.read(_ALL.order_by(keys.c.serial))]

    def revoke(self, name: str) -> None:
        live = keys.update().where(equals(keys.c.name, name), _LIVE)
        with self._database.write() as connection:
            if connection.execute(live.values(revoked_at=time.time())).rowcount:
                return
        known = [key.name for key in self.all() if key.revoked_at is None]
        raise NotFoundError(f"There is no key named {name!r:.80} in use.", hint=did_you_mean(name, known))


def _lock(connection: sa.Connection) -> bool:
    """Hold off other makers of keys, and tell whether this one is the first."""
    connection.execute(workspaces.select().filter_by(id=FIRST_WORKSPACE).with_for_update(key_share=True))
    return not connection.scalar(_ANY)


def _workspace(connection: sa.Connection, name: str, first: bool) -> int:
    """The first key takes the workspace that holds what was stored before it."""
    if first:
        connection.execute(workspaces.update().filter_by(id=FIRST_WORKSPACE).values(name=name))
    if found := connection.scalar(sa.select(workspaces.c.id).filter_by(name=name)):
        return int(found)
    number: Any = connection.scalar(sa.select(sa.func.max(workspaces.c.id) + 1))
    connection.execute(workspaces.insert().values(id=number, name=name))
    return int(number)


def _insert(connection: sa.Connection, name: str, secret: str, workspace: int, read_only: bool) -> None:
    row = {"name": name, "digest": digest(secret), "workspace": workspace, "read_only": read_only}
    connection.execute(keys.insert().values(**row, created_at=time.time()))
