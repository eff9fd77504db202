"""Polls and small submissions take turns."""

import re
import threading
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_QUICK = re.compile(r"GET /v1/jobs/\w+|POST /v1/jobs")


class Turns:
    """Dozens of threads that hand the GIL round at every query do far less than a few, and never catch up.

    A request that has waited `patience` seconds goes ahead, so a stuck one cannot hold up the rest.
    """

    def __init__(self, app: WSGIApplication, patience: float = 1) -> None:
        self._app, self._patience = app, patience
        self._turns = {"GET": threading.Semaphore(2), "POST": threading.Semaphore(1)}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        method = environ["REQUEST_METHOD"]
        waits_or_uploads = environ["QUERY_STRING"] or "multipart" in environ.get("CONTENT_TYPE", "")
        quick = not waits_or_uploads and _QUICK.fullmatch(f"{method} {environ['PATH_INFO']}")
        has_turn = quick and self._turns[method].acquire(timeout=self._patience)
        try:
            return self._app(environ, start_response)
        finally:
            if has_turn:
                self._turns[method].release()
