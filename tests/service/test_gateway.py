"""Slow and waiting clients of the real server."""

import socket
import threading
from contextlib import ExitStack, suppress
from http.client import HTTPConnection

import httpx
import pytest
import uvicorn

from bootfit import Client, example
from bootfit.errors import BootfitError
from bootfit.service.app import create_app
from bootfit.service.http import gateway, server
from bootfit.service.operations import Service
from bootfit.settings import Settings
from bootfit.store.append_turns import append_turn
from bootfit.store.keys import Keys
from bootfit.store.schema import append_turns
from tests.servers import KEY, eventually

FILE = {"file": ("ames.csv", example.PATH.read_bytes())}


def start(client, request):
    """Sends the start of a request, and gives its socket."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    connection.sendall(request.replace("\n", "\r\n").encode())
    return connection


on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


@pytest.fixture
def serve(database, store_settings):
    """Starts a server with no worker in this process, and gives a client of it."""

    def serving(**changes):
        service = Service(database, Settings.read(**dict(store_settings) | changes), lambda: None)
        app = gateway.Gateway(create_app(service), service.long_polls, service.settings.path_prefix)
        running = uvicorn.Server(server.configure(app, service.settings))
        listener = stack.enter_context(server.listen("127.0.0.1", 0))
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)
        client = stack.enter_context(
            httpx.Client(base_url=server.address(listener), trust_env=False, timeout=30)
        )
        client.gateway = app
        return client

    with ExitStack() as stack:
        yield serving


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


@on_sqlite
def test_appends_that_wait_hold_up_no_other_write(serve, database):
    client = serve()
    for name in ("busy", "other"):
        client.post("/v1/datasets", files={"file": "x,y\n1,2\n2,5\n3,4\n"}, data={"name": name})
    head = "POST /v1/datasets/busy/rows HTTP/1.1\nHost: localhost\nContent-Type: application/json\n"
    with ExitStack() as stack:
        with append_turn(database, 1, "busy", 60):
            request = f'{head}Content-Length: 15\n\n[{{"x":1,"y":2}}]'
            waiting = [stack.enter_context(start(client, request)) for _ in range(70)]
            eventually(lambda: database.read(append_turns.select())[1:])
            assert client.post("/v1/jobs", json={"dataset": "other", "formula": "y ~ x"}).status_code == 202
            assert client.post("/v1/datasets/other/rows", json=[{"x": 1, "y": 2}]).status_code == 201
        assert {each.recv(12) for each in waiting} == {b"HTTP/1.1 201"}
    assert client.get("/v1/datasets/busy").json()["rows"] == 73


@on_sqlite
def test_a_request_that_is_never_completed_loses_its_socket(serve, monkeypatch):
    for module in (gateway, server):
        monkeypatch.setattr(module, "SILENT_SECONDS", 0.5)
    client = serve()
    job = client.post("/v1/jobs", files=FILE, data={"formula": "price ~ area"}).headers["Location"]
    host = "HTTP/1.1\nHost: localhost\n"
    silent = start(client, "")
    trickling = [
        start(client, "GET /healthz HTTP/1.1\nHost: "),
        start(client, f"GET /healthz {host}\nGET /"),
        start(client, f"POST /v1/jobs {host}Content-Length: 60000\n\n"),
        start(client, f"POST /v1/nowhere {host}Content-Length: 999999\n\n"),
    ]

    def is_closed(connection):
        with suppress(ConnectionError):
            connection.send(b"x")
            return False
        return True

    patient = start(client, f"GET {job}?wait=1 {host}\n")
    eventually(lambda: all(list(map(is_closed, trickling))), 10)
    assert (silent.recv(1), patient.recv(12)) == (b"", b"HTTP/1.1 200")
    for connection in (silent, patient, *trickling):
        connection.close()


@on_sqlite
def test_waiters_share_an_answer_only_with_the_same_key(serve, database):
    keys = Keys(database)
    kept, revoked = keys.create("kept", "team"), keys.create("revoked", "team")
    client = serve()
    client.headers["Authorization"] = f"Bearer {kept}"
    job = client.post("/v1/jobs", files=FILE, data={"formula": "price ~ area"}).headers["Location"]
    assert len(client.get(job).headers.get_list("Date")) == 1
    request = f"GET {job}?wait=60 HTTP/1.1\nHost: localhost\nAuthorization: Bearer "
    with ExitStack() as stack:
        waiters = [stack.enter_context(start(client, f"{request}{key}\n\n")) for key in [kept, revoked] * 20]
        eventually(lambda: len(client.gateway._waiters) == 40)
        keys.revoke("revoked")
        client.post(f"{job}/cancel")
        assert [each.recv(12)[-3:] for each in waiters] == [b"200", b"401"] * 20


@on_sqlite
def test_the_api_is_served_under_a_prefix(serve):
    client = serve(path_prefix="/tools/fit/")
    made = client.post("/tools/fit/v1/datasets", files=FILE)
    assert made.headers["Location"] == f"/tools/fit/v1/datasets/{made.json()['id']}"
    assert client.get("/tools/fit/openapi.json").json()["servers"] == [{"url": "/tools/fit"}]
    paths = ("/tools/fit", "/tools/fit/docs", "/healthz", "/tools/fithealthz")
    assert [client.get(path).status_code for path in paths] == [200, 200, 200, 404]
    with Client(f"{client.base_url}/tools/fit") as own:
        assert own.dataset(made.json()["id"]).rows == made.json()["rows"]


@on_sqlite
@pytest.mark.parametrize(("proxies", "is_secure"), [("127.0.0.0/8, ::1", True), ("192.0.2.1", False)])
def test_only_a_trusted_proxy_gives_the_scheme(serve, database, proxies, is_secure):
    key = Keys(database).create("kept", "team")
    client = serve(trusted_proxies=proxies, path_prefix="/fit")
    answer = client.post("/fit/sign-in", data={"key": key}, headers={"X-Forwarded-Proto": "https"})
    attributes = answer.headers["Set-Cookie"].split("; ")
    assert ("Secure" in attributes, "Path=/fit" in attributes) == (is_secure, True)
    assert answer.headers["Location"] == "/fit/"


@on_sqlite
def test_a_prefix_named_after_a_route_is_refused(api):
    for name in {rule.rule.split("/")[1] for rule in api.application.url_map.iter_rules()} - {""}:
        for prefix in (f"/{name}", f"/{name}/fit/"):
            with pytest.raises(BootfitError, match=r"PATH_PREFIX.*own"):
                Settings.read(path_prefix=prefix)
        assert Settings.read(path_prefix=f"/{name}2/{name}").path_prefix


@pytest.mark.parametrize(("name", "value"), [("path_prefix", "//fit"), ("trusted_proxies", "proxy")])
def test_a_bad_prefix_or_proxy_is_refused(name, value):
    with pytest.raises(BootfitError, match=name.upper()):
        Settings.read(**{name: value})
