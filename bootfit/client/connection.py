"""HTTP to a service: retries where they are safe, and its problems as errors."""

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import httpx
from pydantic import ValidationError

from bootfit import network
from bootfit.client.local_key import LocalKey
from bootfit.contract.results import Problem
from bootfit.errors import AccessError, SpecError, UnavailableError
from bootfit.home import Home, is_loopback
from bootfit.settings import HomeSetting

_PASSING = (502, 503, 504)
_LONGEST_PAUSE = 4.0


class Connection:
    def __init__(self, url: str, key: str | None, patience: float) -> None:
        """`patience` is how many seconds to go on retrying for."""
        if key and not (key.isascii() and key.strip().isprintable()):
            raise AccessError("The key holds characters that no key has.", hint="Copy it again.")
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise SpecError(f"{url!r} is no address: {error}.") from None
        may_be_local = (
            address.scheme == "http" and is_loopback(address.host) and not (key or address.userinfo)
        )
        proxy = None if may_be_local else network.proxy_for(address)  # The local key must not pass one.
        self.http = httpx.Client(
            base_url=address,
            headers=headers,
            auth=LocalKey(Home(HomeSetting().home), address) if may_be_local else None,
            transport=httpx.HTTPTransport(verify=network.trusted(address), proxy=proxy),
            timeout=httpx.Timeout(600, connect=10),
        )
        self._patience, self._has_answered = patience, False

    def send(self, method: str, path: str, *, repeatable: bool = True, **request: Any) -> httpx.Response:
        """A request that is not `repeatable` is sent again only if it surely never left."""
        pauses = self._pauses()
        while True:
            try:
                response = self.http.request(method, path, **request)
            except httpx.TransportError as error:
                unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                # An address that has never answered is more likely mistyped than restarting.
                worth_it = (
                    self._has_answered
                    if unsent
                    else repeatable and not isinstance(error, httpx.UnsupportedProtocol)
                )
                if worth_it and next(pauses, False):
                    continue
                cause = (
                    f"The service at {self.http.base_url.copy_with(userinfo=b'')} does not answer ({error})."
                )
                raise UnavailableError(
                    cause, hint="Check the address, and that `bootfit serve` is running."
                ) from None
            self._has_answered = True
            if response.is_success:
                return response
            if not (response.status_code in _PASSING and repeatable and next(pauses, False)):
                raise _problem(response).error()

    def _pauses(self) -> Iterator[bool]:
        deadline = time.monotonic() + self._patience
        for attempt in count():
            if time.monotonic() >= deadline:
                return
            time.sleep(min(0.1 * 2 ** min(attempt, 10), _LONGEST_PAUSE))
            yield True


def _problem(response: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(response.content)
    except ValidationError:
        detail = (
            f"The address answered {response.status_code} {response.reason_phrase}, and not as bootfit does."
        )
        return Problem(
            type="about:blank", title=response.reason_phrase, status=response.status_code, detail=detail
        )
