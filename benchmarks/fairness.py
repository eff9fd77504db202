"""A small job on an idle service, and behind 500,000 replicates of a table of 21,613 × 10."""

import statistics
import time
from collections.abc import Iterator

import httpx

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job, service
from tests.servers import eventually

ALLOWANCE_SECONDS = 0.2
STREAM_SECONDS = 4


def measure() -> Iterator[Row]:
    with service() as (_, client):
        for name, frame in (("small", shapes.houses()), ("large", shapes.dense(21_613, 10))):
            file = {"file": frame.to_csv(index=False)}
            client.post("/v1/datasets", files=file, data={"name": name}).raise_for_status()
        _small_job(client)
        idle = statistics.median(_small_job(client) for _ in range(9))
        spec = {"dataset": "large", "formula": "y ~ .", "replicates": 500_000}
        large = client.post("/v1/jobs", json=spec).raise_for_status().headers["Location"]
        eventually(lambda: _done(client, large))
        behind = statistics.median(time.sleep(0.2) or _small_job(client) for _ in range(9))
        before, end = _done(client, large), time.monotonic() + STREAM_SECONDS
        while time.monotonic() < end:
            _small_job(client)
        advance = _done(client, large) - before
    if not advance:
        raise RuntimeError("The large job did not advance under a stream of small ones.")
    detail = (
        f"{behind * 1e3:.0f} ms against {idle * 1e3:.0f} ms idle; "
        f"under a stream of small jobs the large one drew {advance / STREAM_SECONDS:,.0f} a second"
    )
    what = "A small job behind 500,000 replicates, against twice its idle time plus 200 ms"
    yield Row(what, behind / (2 * idle + ALLOWANCE_SECONDS), 1, at_most=True, detail=detail)


def _small_job(client: httpx.Client) -> float:
    return seconds(lambda: run_job(client, dataset="small", formula=shapes.HOUSE_FORMULA), repeats=1)


def _done(client: httpx.Client, location: str) -> int:
    return int(client.get(location).json()["progress"]["done"])
