"""Polls beside 10,000 waiting clients and 200 paused downloads, and how soon a cancelled plan stops."""

import resource
import socket
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from http.client import HTTPResponse

import httpx
import psutil

from benchmarks import shapes
from benchmarks.memory import peak_megabytes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job, service, stores
from bootfit.settings import Settings
from bootfit.store.database import Database
from tests.servers import KEY, eventually

WAITERS, DOWNLOADS = 10_000, 200
_WIDE = "y,x,g\n" + "".join(f"{row % 977},{row % 13},g{row % 990}\n" for row in range(100_000))


def measure() -> Iterator[Row]:
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (WAITERS + 1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    for store, settings in stores():
        with tempfile.TemporaryDirectory() as home, service(home=home, **settings) as (server, client):
            database = Database(Settings.read(home=home, **settings))
            yield from _crowd(store, client, psutil.Process(server.pid), database)
            database.engine.dispose()
            yield _cancel(store, client, psutil.Process(server.pid).children()[0])


def _crowd(store: str, client: httpx.Client, api: psutil.Process, database: Database) -> Iterator[Row]:
    def poll() -> float:
        return statistics.median(seconds(lambda: client.get(f"/v1/jobs/{small}"), 1) for _ in range(500))

    def get(path: str) -> socket.socket:
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port or 80)))
        headers = f"Host: localhost\r\nAuthorization: Bearer {KEY}"
        connection.sendall(f"GET /v1/jobs/{path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        return connection

    csv = shapes.dense(200, 20).to_csv(index=False).encode()
    large = run_job(client, csv, formula="y ~ .", replicates=200_000)["id"]
    spec = {
        "dataset": run_job(client, csv, formula="y ~ x0")["spec"]["dataset"],
        "formula": "y ~ x0 + x1 + x2",
    }
    small = run_job(client, **spec)["id"]
    idle, (worker,) = poll(), api.children()
    with ExitStack() as stack:
        with database.write():  # On SQLite, a worker that froze while writing would block the submission.
            worker.suspend()  # The awaited job then lasts until the polls are done.
        try:
            awaited = client.post("/v1/jobs", json=spec).json()["id"]
            for _ in range(DOWNLOADS):
                get(f"{large}/replicates.csv")
            waiters = [get(f"{awaited}?wait=60") for _ in range(WAITERS)]
            HTTPResponse(get(small)).begin()  # It is queued behind them all.
            eventually(lambda: api.cpu_percent(0.5) < 30)
            crowded = poll()
        finally:
            worker.resume()
        for answer in map(HTTPResponse, waiters):
            answer.begin()
            if b'"status":"succeeded"' not in answer.read():
                raise RuntimeError("A waiter did not hear of the job's end.")
        heard = time.time()
    ended = datetime.fromisoformat(client.get(f"/v1/jobs/{awaited}").json()["finished_at"]).timestamp()
    detail = f"{crowded * 1e3:.1f} ms against {idle * 1e3:.1f} ms"
    yield Row(
        f"A poll beside {WAITERS:,} waiters and 200 paused downloads on {store}, against idle",
        crowded / idle,
        3,
        True,
        detail,
    )
    yield Row("the API's peak memory then, in GB", peak_megabytes(api.pid) / 1000, 1, True)
    yield Row("seconds from the job's end until every waiter has its result", heard - ended, 5, True)


def _cancel(store: str, client: httpx.Client, worker: psutil.Process) -> Row:
    heavy = client.post("/v1/jobs", files={"file": _WIDE}, data={"formula": "y ~ x + g"}).headers["Location"]
    time.sleep(2)
    client.post(f"{heavy}/cancel").raise_for_status()
    freed = seconds(lambda: eventually(lambda: not worker.is_running()), 1)
    csv = shapes.dense(200, 3).to_csv(index=False).encode()
    detail = f"a small job then takes {seconds(lambda: run_job(client, csv, formula='y ~ .'), 1):.1f} s"
    return Row(f"Seconds until a cancelled plan stops, on {store}", freed, 2, True, detail)
