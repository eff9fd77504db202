"""The application on uvicorn."""

import asyncio
import gc
import os
import socket
import sys
from collections.abc import Callable

import uvicorn

from bootfit.errors import BootfitError
from bootfit.service.app import create_app
from bootfit.service.http.gateway import SILENT_SECONDS, Gateway
from bootfit.service.http.protocol import ImpatientProtocol
from bootfit.service.operations import Service
from bootfit.settings import Settings

_GRACE_SECONDS = 5
_MOST_FILES = 2**16


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        cause = f"Cannot listen on {host}, port {port}: {reason}."
        raise BootfitError(cause, hint="Choose another with --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, before_closing: Callable[[], None]) -> None:
        super().__init__(config)
        self._before_closing = before_closing

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._before_closing()
        await super().shutdown(sockets)


def run(service: Service, listener: socket.socket, before_closing: Callable[[], None]) -> None:
    """Serve until KeyboardInterrupt or SystemExit. `before_closing` runs while the port is still held."""
    gateway = Gateway(create_app(service), service.long_polls, service.settings.path_prefix)
    config = configure(gateway, service.settings)
    _allow_many_sockets()
    gc.freeze()  # A search of the libraries for garbage would hold up every request for 100 ms.
    asyncio.run(_serve(_Server(config, before_closing), gateway, service, listener))


def configure(gateway: Gateway, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        gateway,
        interface="asgi3",
        http=ImpatientProtocol,  # h11 bounds the size of the headers.
        ws="none",
        lifespan="off",
        proxy_headers=True,
        forwarded_allow_ips=settings.trusted_proxies,
        server_header=False,
        log_config=None,
        access_log=False,
        backlog=4096,
        timeout_keep_alive=SILENT_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )


async def _serve(server: uvicorn.Server, gateway: Gateway, service: Service, listener: socket.socket) -> None:
    async def tend() -> None:
        young, middle, old = gc.get_threshold()
        while True:
            await asyncio.sleep(0.1)
            # A full search for garbage visits every socket's objects, and took half the time to wake a crowd.
            gc.set_threshold(young, middle, max(old, len(server.server_state.connections) // 10))
            if server.should_exit:
                gateway.release_waiters()
                service.sources.stop()

    tending = asyncio.create_task(tend())
    await server.serve([listener])
    tending.cancel()


def _allow_many_sockets() -> None:
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))
