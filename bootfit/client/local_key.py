"""Sending the local key unasked, and only to the service that it belongs to."""

from collections.abc import Generator

import httpx

from bootfit.home import Home


class LocalKey(httpx.Auth):
    """It looks again for each request, because a client may outlive the service."""

    def __init__(self, home: Home, url: httpx.URL) -> None:
        self._home, self._port = home, url.port or 80
        self._hosts = ("127.0.0.1", "::1") if url.host == "localhost" else (url.host,)

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        had_key = self._add_key(request)
        response = yield request
        # A service that is starting takes connections just before it records its address.
        if response.status_code == 401 and not had_key and self._add_key(request):
            yield request

    def _add_key(self, request: httpx.Request) -> bool:
        for host in self._hosts:
            if self._home.is_serving(host, self._port) and (key := self._home.read_key()):
                # `localhost` has two addresses, and another program may listen on the other.
                request.url = request.url.copy_with(host=host)
                request.headers["Authorization"] = f"Bearer {key}"
                return True
        return False
