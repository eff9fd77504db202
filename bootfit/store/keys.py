"""API keys and their workspaces. Only a key's hash is stored, and a revoked key's row stays.

The local key stands in until the operator makes a key, which deletes it.
"""

import hashlib
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bootfit.errors import BootfitError, ConflictError, NotFoundError, did_you_mean
from bootfit.home import Home, write_private
from bootfit.store.database import Database, equals
from bootfit.store.schema import FIRST_WORKSPACE, keys, sign_ins, workspaces

SHORTEST_KEY = 16
SIGN_IN_SECONDS = 30 * 86_400
_LONGEST_NAME = 100
_LOCAL_SERIAL = 0
"""The database numbers the operator's keys from 1."""
_IS_LOCAL = keys.c.serial == _LOCAL_SERIAL

_ALL = sa.select(
    *keys.c["name", "workspace"],
    workspaces.c.name,
    *keys.c["read_only", "created_at", "revoked_at"],
    _IS_LOCAL,
).join(workspaces)
_LIVE = keys.c.revoked_at.is_(None)
_BY_SECRET = _ALL.where(_LIVE, keys.c.digest == sa.bindparam("digest"))
_BY_TOKEN = _ALL.join(sign_ins).where(
    _LIVE, sign_ins.c.digest == sa.bindparam("digest"), sign_ins.c.expires_at > sa.bindparam("now")
)
_ANY = sa.select(keys.c.serial).where(~_IS_LOCAL).limit(1)


@dataclass(frozen=True)
class Key:
    name: str
    workspace: int
    workspace_name: str
    read_only: bool
    created_at: float
    revoked_at: float | None
    is_local: bool


def digest(secret: str) -> str:
    """A key is long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ever_made(self) -> bool:
        """Whether the operator has made a key. The local key does not count."""
        return bool(self._database.read(_ANY))

    def admits(self, workspace: int, listed: Collection[str]) -> bool:
        """Whether a workspace may use what is `listed` for some. Until the operator's first key, it may."""
        named = sa.select(workspaces.c.id).where(workspaces.c.id == workspace, workspaces.c.name.in_(listed))
        return not self.ever_made() or bool(self._database.read(named))

    def create(self, name: str, workspace: str | None = None, *, read_only: bool = False) -> str:
        """Gives the key itself, for the only time."""
        secret = _new_secret()
        for each in (name, workspace or name):
            if not (each.strip() and each.isprintable() and len(each) <= _LONGEST_NAME):
                raise BootfitError(
                    f"The name {each!r:.80} must be 1 to {_LONGEST_NAME} printable characters."
                )
        with self._database.write() as connection:
            first = _lock(connection)
            if connection.scalar(_ANY.where(_LIVE, keys.c.name == name)):
                raise ConflictError(
                    f"There is already a key named {name!r}.", hint="Revoke it, or choose another name."
                )
            _insert(connection, name, secret, _workspace(connection, workspace or name, first), read_only)
        return secret

    def adopt(self, name: str, secret: str) -> None:
        """Store a given key, if the operator has never made one."""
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

    def ensure_local(self, home: Home) -> str | None:
        """The local key, made afresh unless its file holds the live one. None once the operator has a key."""
        with self._database.write() as connection:  # Its lock also keeps other processes from the file.
            if not _lock(connection):
                return None
            secret = home.read_key()
            live = connection.scalar(sa.select(keys.c.digest).where(_IS_LOCAL, _LIVE))
            if secret and digest(secret) == live:
                home.key_file.chmod(0o600)
                return secret
            secret = _new_secret()
            _delete_local(connection)
            _insert(connection, "local", secret, FIRST_WORKSPACE, read_only=False, serial=_LOCAL_SERIAL)
            write_private(home.key_file, f"{secret}\n")
        return secret

    def find(self, secret: str) -> Key | None:
        rows = self._database.read(_BY_SECRET, digest=digest(secret))
        return Key(*rows[0]) if rows else None

    def sign_in(self, secret: str) -> str | None:
        """A token that stands for the key until it expires, is signed out, or the key is revoked."""
        token, now = secrets.token_urlsafe(32), time.time()
        if not self.find(secret):
            return None
        # Found again as it is written, because a new local key has the serial of the one before.
        row = sa.select(sa.literal(digest(token)), keys.c.serial, sa.literal(now + SIGN_IN_SECONDS))
        row = row.where(keys.c.digest == digest(secret))
        with self._database.write() as connection:
            connection.execute(sign_ins.delete().where(sign_ins.c.expires_at < now))
            connection.execute(sign_ins.insert().from_select(["digest", "key", "expires_at"], row))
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


def _new_secret() -> str:
    return f"bf_{secrets.token_urlsafe(32)}"


def _delete_local(connection: sa.Connection) -> None:
    connection.execute(sign_ins.delete().filter_by(key=_LOCAL_SERIAL))
    connection.execute(keys.delete().where(_IS_LOCAL))


def _lock(connection: sa.Connection) -> bool:
    """Hold off other makers of keys, and tell whether this one is the first."""
    connection.execute(workspaces.select().filter_by(id=FIRST_WORKSPACE).with_for_update(key_share=True))
    return not connection.scalar(_ANY)


def _workspace(connection: sa.Connection, name: str, first: bool) -> int:
    """The first key takes the workspace that holds what was stored before it."""
    if first:
        _delete_local(connection)
        connection.execute(workspaces.update().filter_by(id=FIRST_WORKSPACE).values(name=name))
    if found := connection.scalar(sa.select(workspaces.c.id).filter_by(name=name)):
        return int(found)
    number: Any = connection.scalar(sa.select(sa.func.max(workspaces.c.id) + 1))
    connection.execute(workspaces.insert().values(id=number, name=name))
    return int(number)


def _insert(
    connection: sa.Connection, name: str, secret: str, workspace: int, read_only: bool, **columns: int
) -> None:
    row = {"name": name, "digest": digest(secret), "workspace": workspace, "read_only": read_only}
    connection.execute(keys.insert().values(**row, **columns, created_at=time.time()))
