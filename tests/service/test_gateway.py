"""Slow and waiting clients of the real server."""

import socket
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from bootfit import example
from tests.servers import KEY

FILE = {"file": ("ames.csv", example.PATH.read_bytes())}


def start(client, request):
    """Sends the start of a request, and gives its socket."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    connection.sendall(request.replace("\n", "\r\n").encode())
    return connection


def test_waiting_and_paused_clients_hold_up_nobody_and_all_hear_the_end(commands):
    _, client = commands.serve()
    fields = {"formula": "price ~ area + neighborhood", "replicates": "50000"}
    done = client.post("/v1/jobs?wait=60", files=FILE, data=fields)
    assert (done.status_code, len(client.get("/v1/jobs").json()["items"])) == (201, 1)
    long = client.post("/v1/jobs", files=FILE, data=fields | {"replicates": "2000000"}).headers["Location"]
    with ExitStack() as stack:

        def many(count, request):
            request = request.replace("Host:", f"Authorization: Bearer {commands.key}\nHost:")
            return [stack.enter_context(start(client, request)) for _ in range(count)]

        waiters = many(150, f"GET {long}?wait=60 HTTP/1.1\nHost: localhost\n\n")
        many(20, "POST /v1/datasets HTTP/1.1\nHost: localhost\nContent-Length: 999999\n\nslow")
        for paused in many(
            20, f"GET {done.headers['Location']}/replicates.csv HTTP/1.1\nHost: localhost\n\n"
        ):
            assert paused.recv(12) == b"HTTP/1.1 200"
        assert client.get(f"{done.headers['Location']}/replicates.csv").text.count("\n") == 50_001
        assert client.post("/v1/datasets", files=FILE).status_code == 201
        waiters[0].setblocking(False)
        with pytest.raises(BlockingIOError):
            waiters[0].recv(1)
        client.post(f"{long}/cancel").raise_for_status()
        for waiter in waiters:
            waiter.settimeout(30)
            assert any(b'"status":"cancelled"' in line for line in waiter.makefile("rb"))


def test_a_body_is_refused_before_it_is_sent(commands):
    commands.settings |= {"initial_key": KEY, "max_upload_bytes": 10**6}
    _, client = commands.serve()
    key = f"Authorization: Bearer {KEY}\n"
    for path, header, size, status in [
        ("/v1/datasets", "", 999_999, b"401"),
        ("/v1/nowhere", key, 999_999, b"404"),
        ("/sign-in", "", 999_999, b"413"),
        ("/v1/datasets", key, 10**6 + 1, b"413"),
    ]:
        with start(
            client, f"POST {path} HTTP/1.1\nHost: localhost\n{header}Content-Length: {size}\n\n"
        ) as sent:
            assert sent.recv(12)[-3:] == status
    chunked = HTTPConnection(client.base_url.host, client.base_url.port)
    chunked.request("POST", "/v1/datasets", iter([b"x" * 10**5] * 30), {"Authorization": f"Bearer {KEY}"})
    assert b"BOOTFIT_MAX_UPLOAD_BYTES" in chunked.getresponse().read()
    chunked.close()
