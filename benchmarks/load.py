"""200 pollers and 20 submitters, each once a second for a minute. An error or a lost job ends the run."""

import json
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx
import numpy as np

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job, service, stores
from tests.servers import KEY

POLLERS, SUBMITTERS, SECONDS = 200, 20, 60
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
SPEC = {"dataset": "homes", "formula": shapes.HOUSE_FORMULA, "replicates": 1000}


def measure() -> Iterator[Row]:
    for store, settings in stores():
        yield from _rows(store, **settings)


def _rows(store: str, **settings: object) -> Iterator[Row]:
    with service(**settings) as (_, client):
        file = {"file": shapes.houses().to_csv(index=False)}
        client.post("/v1/datasets", files=file, data={"name": "homes"}).raise_for_status()
        load = _Load(client.base_url, f"/v1/jobs/{run_job(client, **SPEC)['id']}")
        idle = np.median(load.repeat(load.poll, 200, period=1 / POLLERS))
        median, tail = np.percentile(load.run(), [50, 99])
        for location in load.jobs:
            if (job := client.get(f"{location}?wait=60").json())["status"] != "succeeded":
                raise RuntimeError(job)
    for name, taken, target in (("median", median, 3), ("99th percentile", tail, 30)):
        detail = f"{taken * 1e3:.1f} ms against {idle * 1e3:.1f} ms; {len(load.jobs):,} jobs, none lost"
        yield Row(f"A poll's {name} under load on {store}, against idle", taken / idle, target, True, detail)


class _Load:
    """On the standard library's client, which takes the least of the cores that the service runs on."""

    def __init__(self, address: httpx.URL, first_job: str) -> None:
        self._address, self.jobs, self._random = address, [first_job], random.Random(0)

    def run(self) -> list[float]:
        """Gives the time of each poll."""
        actions = [self.poll] * POLLERS + [self.submit] * SUBMITTERS
        with ThreadPoolExecutor(len(actions)) as pool:
            users = [pool.submit(self.repeat, action, SECONDS, 1) for action in actions]
        return [taken for times in [user.result() for user in users][:POLLERS] for taken in times]

    def repeat(self, action: Callable[[HTTPConnection], None], count: int, period: float) -> list[float]:
        start, times = time.monotonic() + self._random.uniform(0, period), []
        with closing(HTTPConnection(self._address.host, self._address.port, timeout=60)) as connection:
            for turn in range(count):
                time.sleep(max(0, start + turn * period - time.monotonic()))
                times.append(seconds(lambda: action(connection), repeats=1))
        return times

    def poll(self, connection: HTTPConnection) -> None:
        _request(connection, "GET", self._random.choice(self.jobs[-POLLERS:]))

    def submit(self, connection: HTTPConnection) -> None:
        self.jobs.append(_request(connection, "POST", "/v1/jobs", json.dumps(SPEC).encode()))


def _request(connection: HTTPConnection, method: str, path: str, body: bytes | None = None) -> str:
    connection.request(method, path, body, HEADERS)
    answer = connection.getresponse()
    content = answer.read()
    if answer.status >= 300:
        raise RuntimeError(content)
    return answer.getheader("Location", "")
