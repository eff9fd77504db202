"""The application on waitress."""

import gc
import logging
import os
import socket
import sys
from contextlib import suppress
from typing import Any

import waitress
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import ErrorTask
from waitress.utilities import Error

from bootfit.errors import BootfitError, LimitError
from bootfit.results import Problem
from bootfit.service.answers import DISK_FULL, PROBLEM
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.service.turns import Turns

log = logging.getLogger(__name__)

SPARE_THREADS = 16
"""Threads that long polls cannot take."""


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        cause = f"Cannot listen on {host}, port {port}: {reason}."
        raise BootfitError(cause, hint="Choose another with --host or --port.") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(service: Service, listener: socket.socket) -> None:
    """Serve until KeyboardInterrupt or SystemExit."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(
        Turns(create_app(service)),
        sockets=[listener],
        threads=service.settings.max_long_polls + SPARE_THREADS,
        connection_limit=500,
        asyncore_use_poll=True,
        # Each read costs a pass over all the connections.
        recv_bytes=2**16,
        max_request_body_size=service.settings.max_upload_bytes,
        # An answer waits for a slow reader instead of spilling to a disk that may be full.
        outbuf_high_watermark=4 * 2**20,
        outbuf_overflow=sys.maxsize,
        ident="bootfit",
        # They are never trusted, but with no key their presence gets a request refused.
        clear_untrusted_proxy_headers=False,
    )
    server.channel_class = _Channel
    gc.freeze()  # A search of the libraries for garbage would hold up every request for 100 ms.
    server.run()


class _ProblemTask(ErrorTask):  # type: ignore[misc]
    """waitress refuses some requests before Flask sees them, and would answer in plain text."""

    def execute(self) -> None:
        problem = self._problem(self.request.error)
        body = problem.model_dump_json(exclude_none=True).encode()
        self.status = f"{problem.status} {self.request.error.reason}"
        self.response_headers.append(("Content-Type", PROBLEM))
        self.set_close_on_finish()
        self.content_length = len(body)
        self.write(body)

    def _problem(self, error: Any) -> Problem:
        if error.code == DISK_FULL.status:
            return DISK_FULL
        if error.code != LimitError.status:
            return Problem(type="about:blank", title=error.reason, status=error.code, detail=error.body)
        limit = self.channel.adj.max_request_body_size
        return Problem.of(LimitError.past("The upload has too many bytes.", "max_upload_bytes", limit))


class _NoRoom(Error):  # type: ignore[misc]
    code, reason = DISK_FULL.status, "Insufficient Storage"


class _Body:
    """Once the disk is full it drops the rest, since a client hears no answer until it has sent it all."""

    def __init__(self, buffer: Any) -> None:
        self._buffer, self.lost = buffer, False
        self.getfile = buffer.getfile

    def __len__(self) -> int:
        return len(self._buffer)

    def append(self, data: bytes) -> None:
        try:
            if not self.lost:
                self._buffer.append(data)
        except OSError as error:
            log.error("An upload cannot be kept: %s", error)
            self.lost = True
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._buffer.close()


class _Parser(HTTPRequestParser):  # type: ignore[misc]
    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Body(self.body_rcv.buf)

    def received(self, data: bytes) -> int:
        consumed: int = super().received(data)
        if self.completed and self.body_rcv is not None and self.body_rcv.buf.lost:
            self.error = _NoRoom("")
        return consumed


class _Channel(HTTPChannel):  # type: ignore[misc]
    error_task_class = _ProblemTask
    parser_class = _Parser

    def _flush_some_if_lockable(self, do_close: bool = True) -> None:
        """Wait for the lock. waitress would spin on it, and keep the GIL from the thread that holds it."""
        with self.outbuf_lock:
            super()._flush_some_if_lockable(do_close)
