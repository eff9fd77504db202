"""Who is calling, and whether they may. The service is closed by default."""

import hmac
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from bootfit.home import is_loopback
from bootfit.service.http.exchange import exchange
from bootfit.store.keys import Key, Keys
from bootfit.store.schema import FIRST_WORKSPACE

MAKE_A_KEY = "Make one with `bootfit keys create NAME`, or set BOOTFIT_INITIAL_KEY."
COOKIE = "bootfit_sign_in"
_READS = ("GET", "HEAD", "OPTIONS")


@dataclass(frozen=True)
class Caller:
    workspace: int
    name: str | None = None
    """Of the key, where there are keys."""
    read_only: bool = False
    workspace_name: str | None = None
    has_local_key: bool = False


class Gate:
    """Runs before every request. Only the endpoints in `public` answer without a key."""

    def __init__(self, keys: Keys, public: set[str], *, require_key: bool) -> None:
        self.keys, self.public = keys, public
        self._closed = require_key

    @property
    def closed(self) -> bool:
        """Once the operator has made a key this stays so, even if every key is revoked."""
        self._closed = self._closed or self.keys.ever_made()
        return self._closed

    def check(self) -> None:
        _refuse_other_origins()
        if request.path != "/healthz" and not self.closed:
            _refuse_other_hosts()
        if request.endpoint not in self.public:
            g.caller = self._caller()
            if g.caller.read_only and request.method not in _READS:
                raise Forbidden("This key is read-only. Use one made without --read-only.")

    def _caller(self) -> Caller:
        if not self._closed:
            return Caller(FIRST_WORKSPACE)
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if key := self.keys.find(secret.strip()) if scheme.lower() == "bearer" else self._signed_in():
            return Caller(key.workspace, key.name, key.read_only, key.workspace_name, key.is_local)
        cause = "The key is unknown or revoked." if secret else "This service needs a key."
        source = (
            "`bootfit keys create NAME` makes one"
            if self.keys.ever_made()
            else "`bootfit keys local` prints it"
        )
        hint = f"Send one as 'Authorization: Bearer KEY'; {source}."
        raise Unauthorized(f"{cause} {hint}", www_authenticate=WWWAuthenticate("bearer"))

    def _signed_in(self) -> Key | None:
        """A browser sends its cookie unasked, so a change must also bring the token from one of our forms."""
        key = self.keys.signed_in(request.cookies[COOKIE]) if COOKIE in request.cookies else None
        current = exchange()
        if key and request.method not in _READS and not (current and current.lacks_body):
            sent = request.form.get("csrf", "").encode(errors="replace")
            if not hmac.compare_digest(sent, csrf_token().encode()):
                raise Forbidden(
                    "This form is out of date, or not from this service. Reload its page, or send a key."
                )
        return key


def csrf_token() -> str:
    return hmac.new(request.cookies.get(COOKIE, "").encode(errors="replace"), b"csrf", "sha256").hexdigest()


def _refuse_other_origins() -> None:
    host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
    # A request that seems plain may have come through a TLS proxy that is not trusted to say so.
    if origin is not None and origin.lower() not in (f"{request.scheme}://{host}", f"https://{host}"):
        raise Forbidden(
            f"A page from {origin!r:.80} may not call this service. A proxy must pass on the Host header."
        )


def _refuse_other_hosts() -> None:
    """`Host` shows a page that points its own name at this machine."""
    host = request.headers.get("Host", "")
    if not is_loopback(_hostname(host)):
        raise Forbidden(
            f"With no key, only this machine is served, as localhost and not {host!r:.80}. {MAKE_A_KEY}"
        )


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
