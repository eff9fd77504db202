"""From ASGI to Flask. A client that waits, sends slowly or reads slowly holds a socket, and never a thread.

The usual adapters hold a thread for as long as the client takes.
"""

import asyncio
import io
import re
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import IO, Any
from weakref import WeakValueDictionary
from wsgiref.types import WSGIApplication, WSGIEnvironment

from werkzeug.exceptions import RequestEntityTooLarge, RequestTimeout
from werkzeug.test import run_wsgi_app

from bootfit.service.http.exchange import KEY, Exchange
from bootfit.service.http.long_polls import LongPolls

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

SILENT_SECONDS = 120
SLOWEST_BYTES_A_SECOND = 500
SMALL_BODY_BYTES = 2**16
_APPEND = r"POST /v1/datasets/.*/rows|POST /datasets/.*/versions"
_POLL = r"GET /v1/jobs/\w+"
_LANES = {
    r"GET /healthz": 1,
    _POLL: 2,
    r"GET .*/(plots/.*|report\.html|resamples/.*|covariance|description|summary)": 2,
    r"GET .*/replicates\.\w+": 2,
    r"GET .*": 4,
    r"POST (/v1)?/datasets(/pull)?": 64,  # A few for each source may be waiting on it.
    _APPEND: 64,  # One for each dataset may be waiting for its turn. The service bounds those at work.
    r".*": 4,
}
"""The threads for each kind of request, so that no kind holds up another, and memory is bounded."""
_UPLOAD_THREADS = 3
_DECIDING = re.compile(
    r"PATH_INFO|QUERY_STRING|wsgi\.url_scheme|HTTP_(AUTHORIZATION|COOKIE|HOST|ORIGIN|ACCEPT|RANGE|IF_.*)"
)
"""All that the answer to a poll depends on."""


@dataclass(frozen=True)
class _Answer:
    start: Message
    pieces: Iterator[bytes]
    whole: bytes | None
    """The body, unless it is streamed."""


class Gateway:
    def __init__(self, app: WSGIApplication, long_polls: LongPolls, prefix: str = "") -> None:
        self._app, self._long_polls, self._prefix = app, long_polls, prefix
        self._lanes = {
            re.compile(kind, re.DOTALL): ThreadPoolExecutor(count) for kind, count in _LANES.items()
        }
        self._uploads = ThreadPoolExecutor(_UPLOAD_THREADS)
        self._waiters: set[asyncio.Event] = set()
        self._appending: WeakValueDictionary[tuple[object, ...], asyncio.Lock] = WeakValueDictionary()
        self._queued_polls: dict[tuple[object, ...], asyncio.Task[tuple[_Answer, Exchange]]] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        environ, exchange = _environ(scope, self._prefix), Exchange()
        environ[KEY] = exchange
        request = f"{scope['method']} {environ['PATH_INFO']}"
        lane, is_append = self._lane(request), re.fullmatch(_APPEND, request, re.DOTALL)
        body = tempfile.SpooledTemporaryFile(SMALL_BODY_BYTES)  # noqa: SIM115
        try:
            if (
                "HTTP_TRANSFER_ENCODING" in environ
                or int(environ.get("CONTENT_LENGTH", 0)) > SMALL_BODY_BYTES
            ):
                exchange.headers_only = True
                refusal = await self._ask(self._lane("GET /"), environ, io.BytesIO())
                if exchange.most_bytes is None:
                    if "HTTP_EXPECT" in environ:  # The body may now come or not.
                        refusal.start["headers"].append((b"Connection", b"close"))
                    return await _reply(refusal, lane, receive, send)
                exchange.headers_only = False
            if not await _keep_body(receive, body, exchange):
                return None
            environ.pop("HTTP_TRANSFER_ENCODING", None)
            environ["CONTENT_LENGTH"] = str(size := 0 if exchange.fault else body.tell())
            if re.fullmatch(_POLL, request) and not (size or exchange.fault):
                return await _reply(await self._poll(lane, environ, receive), lane, receive, send)
            first_lane = self._uploads if size > SMALL_BODY_BYTES and not is_append else lane
            async with self._append_queue(environ) if is_append else nullcontext():
                answer = await self._ask(first_lane, environ, body if size else io.BytesIO())
            if isinstance(exchange.fault, RequestTimeout):
                answer.start["headers"].append((b"Connection", b"close"))
            if exchange.awaited:
                await self._wait(exchange.awaited, exchange.seconds, receive)
                answer = await self._ask(lane, environ, body)
        finally:
            with suppress(OSError):  # On a full disk, closing fails as writing did.
                body.close()
        return await _reply(answer, lane, receive, send)

    def release_waiters(self) -> None:
        for ended in self._waiters:
            ended.set()

    def _lane(self, request: str) -> ThreadPoolExecutor:
        return next(lane for kind, lane in self._lanes.items() if kind.fullmatch(request))

    def _append_queue(self, environ: WSGIEnvironment) -> asyncio.Lock:
        """A caller's appends to one dataset would wait for each other anyway. Here that takes no thread."""
        which = tuple(map(environ.get, ("PATH_INFO", "HTTP_AUTHORIZATION", "HTTP_COOKIE")))
        return self._appending.setdefault(which, asyncio.Lock())

    async def _ask(self, lane: ThreadPoolExecutor, environ: WSGIEnvironment, body: IO[bytes]) -> _Answer:
        return await asyncio.wrap_future(lane.submit(self._answer, environ, body))

    async def _poll(self, lane: ThreadPoolExecutor, environ: WSGIEnvironment, receive: Receive) -> _Answer:
        answer, exchange = await self._ask_together(lane, environ)
        if exchange.awaited:
            await self._wait(exchange.awaited, exchange.seconds, receive)
            answer, _ = await self._ask_together(lane, environ)
        return answer

    async def _ask_together(
        self, lane: ThreadPoolExecutor, environ: WSGIEnvironment
    ) -> tuple[_Answer, Exchange]:
        """Polls that ask the same share an answer, but never one that was begun before they asked."""
        question = tuple(item for item in environ.items() if _DECIDING.fullmatch(item[0]))

        def answer() -> tuple[_Answer, Exchange]:
            del self._queued_polls[question]
            exchange = Exchange()
            return self._answer(environ | {KEY: exchange}, io.BytesIO()), exchange

        async def ask() -> tuple[_Answer, Exchange]:
            return await asyncio.wrap_future(lane.submit(answer))

        if (shared := self._queued_polls.get(question)) is None:
            shared = self._queued_polls[question] = asyncio.create_task(ask())
        return await asyncio.shield(shared)

    def _answer(self, environ: WSGIEnvironment, body: IO[bytes]) -> _Answer:
        body.seek(0)
        pieces, status, headers = run_wsgi_app(self._app, environ | {"wsgi.input": body})
        # uvicorn dates every answer, and werkzeug a conditional one.
        fields = [(name.encode(), value.encode("latin-1")) for name, value in headers if name != "Date"]
        start = {"type": "http.response.start", "status": int(status[:3]), "headers": fields}
        return _Answer(start, iter(pieces), _joined(pieces) if "Content-Length" in headers else None)

    async def _wait(self, job_id: str, seconds: float, receive: Receive) -> None:
        ended, loop = asyncio.Event(), asyncio.get_running_loop()
        gone = asyncio.create_task(_disconnection(receive))
        gone.add_done_callback(lambda _: ended.set())
        self._waiters.add(ended)
        try:
            with (
                self._long_polls.watching(job_id, lambda: loop.call_soon_threadsafe(ended.set)),
                suppress(TimeoutError),
            ):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            self._waiters.remove(ended)
            gone.cancel()


async def _keep_body(receive: Receive, body: IO[bytes], exchange: Exchange) -> bool:
    """False if the client has gone. Each byte buys a little time, so that a trickle ends as silence does."""
    now = asyncio.get_running_loop().time
    deadline = now() + SILENT_SECONDS
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                message = await receive()
            if message["type"] == "http.disconnect":
                return False
            bought = body.write(message["body"]) / SLOWEST_BYTES_A_SECOND
            deadline = min(deadline + bought, now() + SILENT_SECONDS)
            if body.tell() > (exchange.most_bytes or SMALL_BODY_BYTES):
                raise RequestEntityTooLarge
            if not message["more_body"]:
                body.flush()
                return True
    except (OSError, RequestEntityTooLarge) as error:
        exchange.fault = RequestTimeout() if isinstance(error, TimeoutError) else error
        return True


async def _reply(answer: _Answer, lane: ThreadPoolExecutor, receive: Receive, send: Send) -> None:
    """The next piece of a stream is made only once the socket has taken the last."""
    await send(answer.start)
    if answer.whole is None:
        gone = asyncio.create_task(_disconnection(receive))
        try:
            while not gone.done():
                if (piece := await asyncio.wrap_future(lane.submit(next, answer.pieces, None))) is None:
                    break
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        finally:
            gone.cancel()
    await send({"type": "http.response.body", "body": answer.whole or b""})


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _joined(pieces: Iterable[bytes]) -> bytes:
    try:
        return b"".join(pieces)
    finally:
        getattr(pieces, "close", lambda: None)()


def _environ(scope: Message, prefix: str) -> WSGIEnvironment:
    """A path without the prefix is served too: a probe sends one, as does a proxy that strips it."""
    path = scope["path"]
    if f"{path}/".startswith(f"{prefix}/"):
        path = path.removeprefix(prefix) or "/"
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": prefix,
        "PATH_INFO": path.encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "https" if scope["scheme"] == "https" else "http",
        "wsgi.errors": sys.stderr,
    }
    for name, value in scope["headers"]:
        if b"_" not in name:  # It would pass for the header with a hyphen.
            key = name.decode("latin-1").upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            environ[key] = ",".join(filter(None, [environ.get(key), value.decode("latin-1")]))
    return environ
