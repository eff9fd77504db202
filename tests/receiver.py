"""A hook's receiver on loopback, which answers as it is told to."""

import base64
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"the key that the tests sign with").decode()
TOKEN = "private-token"


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict[str, str]
    body: bytes
    answer: int | str

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def event(self):
        return Webhook(SECRET).verify(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """`answers` has a status, "hang", "drip" or "drop" for a hook's name. The default is 200.

    It may also have a function, which is given the path and the body and returns the status.
    """

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/{TOKEN}"
        self.retry_after = None
        self.calls, self.answers, self.closing = [], {}, threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def setting(self, *names, workspaces=("team",)):
        """BOOTFIT_HOOKS, for hooks of these names."""
        shared = {"secret": SECRET, "workspaces": workspaces}
        return json.dumps({name: {"url": f"{self.address}/{name}", **shared} for name in names})

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answers.get(self.path.partition("?")[0].rpartition("/")[2], 200)
        if callable(answer):
            answer = answer(self.path, body)
        self.server.calls.append(Call(self.path, dict(self.headers), body, answer))
        with suppress(ConnectionError):
            self._answer(answer)

    def do_GET(self):
        self.do_POST()

    def _answer(self, answer):
        if answer == "hang":
            self.server.closing.wait()
        elif answer == "drip":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not self.server.closing.wait(0.02):
                self.wfile.write(b".")
        elif answer != "drop":
            self.send_response(answer, self.path)
            self.send_header("Location", "/elsewhere")
            if self.server.retry_after:
                self.send_header("Retry-After", self.server.retry_after)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
