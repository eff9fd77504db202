"""Tokens that sign a browser in once. They are kept in memory, so none outlives the process."""

import secrets
import time

from bootfit.store.keys import digest

LINK_SECONDS = 3600


class SignInLinks:
    def __init__(self) -> None:
        self._unused: dict[str, tuple[str, float]] = {}

    def issue(self, key: str) -> str:
        token = secrets.token_hex(16)
        self._unused[digest(token)] = (key, time.time() + LINK_SECONDS)
        return token

    def redeem(self, token: str) -> str | None:
        """The key that the token was issued for, unless the token is used or has expired."""
        key, expires_at = self._unused.pop(digest(token), (None, 0.0))
        return key if time.time() < expires_at else None
