"""Many rows or replicates, from the upload to the download, and 100,000 stored jobs."""

import io
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import shapes
from benchmarks.memory import peak_megabytes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job, service
from benchmarks.upload import MILLION, write_table
from bootfit.migrations import upgrade
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.keys import Keys
from bootfit.store.leases import Leases
from bootfit.store.schema import jobs
from bootfit.workers.worker import Worker
from tests.servers import running_postgres

STORED = 100_000
_SUMS = {"lift": "mean(y[arm == 1]) / mean(y[arm == 0]) - 1", "total": "sum(y)"}


def measure() -> Iterator[Row]:
    yield from _rows()
    yield from _larger_than_memory()
    yield from _replicates()
    with tempfile.TemporaryDirectory() as folder:
        yield _stored_jobs("SQLite", *(Settings(home=Path(folder, name), database_url=None) for name in "ab"))
    with running_postgres() as first, running_postgres() as second:
        yield _stored_jobs("Postgres", *(Settings(database_url=f"{url}/postgres") for url in (first, second)))


def _rows() -> Iterator[Row]:
    def job(millions: int) -> float:
        write_table(path, millions)
        with path.open("rb") as file:
            return seconds(lambda: run_job(client, file, formula="x0 ~ .", replicates=1000), repeats=1)

    with service() as (server, client), tempfile.TemporaryDirectory() as folder:
        path, client.timeout = Path(folder, "table.csv"), httpx.Timeout(600)
        small, large = min(job(1), job(1)), job(10)
        api, worker = _peaks(server.pid)
    what = "10,000,000 × 10 from upload to result, 1,000 replicates"
    yield Row(
        f"{what}, over a tenth of the rows", large / small, 12, True, f"{large:.0f} s against {small:.1f} s"
    )
    detail = f"the API {api:,.0f} MB, the worker {worker:,.0f} MB"
    yield Row("the same, in GB of the largest process", max(api, worker) / 1000, 2, True, detail)


def _larger_than_memory() -> Iterator[Row]:
    asked: dict[str, dict[str, object]] = {
        "a linear model by row": {"formula": "y ~ arm + x"},
        "a linear model by 10,000,000 clusters": {"formula": "y ~ arm + x", "cluster": "user"},
        "a lift and a sum by row": {"derived": _SUMS},
        "a lift and a sum by 10,000,000 clusters": {"derived": _SUMS, "cluster": "user"},
    }
    with service() as (server, client), tempfile.TemporaryDirectory() as folder:
        _write_visits(path := Path(folder, "visits.parquet"), millions=100)
        client.timeout = httpx.Timeout(1200)
        with path.open("rb") as file:
            upload = partial(client.post, "/v1/datasets", files={"file": file}, data={"name": "visits"})
            taken = seconds(lambda: upload().raise_for_status(), repeats=1)
        what = "100,000,000 × 4 from Parquet"
        yield Row(f"{what}, uploaded, in GB", _peaks(server.pid)[0] / 1000, 4, True, f"{taken:.0f} s")
        for name, fields in asked.items():
            taken = seconds(partial(run_job, client, None, dataset="visits", **fields), repeats=1)
            peak = _peaks(server.pid)[1] / 1000
            yield Row(f"{what}, {name}, in the worker's most GB so far", peak, 4, True, f"{taken:.0f} s")


def _write_visits(path: Path, millions: int) -> None:
    random = np.random.default_rng(1)

    def million() -> pa.Table:
        user, x = random.integers(millions * MILLION // 10, size=MILLION), random.normal(size=MILLION)
        return pa.table({"user": user, "arm": user % 2, "x": x, "y": random.lognormal(0.1 * x)})

    with pq.ParquetWriter(path, million().schema) as writer:
        for _ in range(millions):
            writer.write_table(million())


def _replicates() -> Iterator[Row]:
    def job(replicates: int) -> None:
        done = run_job(client, csv, formula="y ~ .", replicates=replicates)
        with client.stream("GET", f"/v1/jobs/{done['id']}/replicates.csv") as answer:
            if sum(part.count(b"\n") for part in answer.iter_bytes()) != replicates + 1:
                raise RuntimeError("The download is short.")

    csv = shapes.dense(1728, 20).to_csv(index=False).encode()
    with service() as (server, client):
        small, before = seconds(lambda: job(100_000)), _peaks(server.pid)
        large, after = seconds(lambda: job(1_000_000), repeats=1), _peaks(server.pid)
    what = "a million replicates of 20 terms, summarised and downloaded, over a tenth"
    yield Row(what, large / small, 12, True, f"{large:.1f} s against {small:.2f} s")
    detail = f"the API {after[0]:,.0f} MB, the worker {after[1]:,.0f} MB"
    yield Row("the same, in memory", max(after) / max(before), 1.5, True, detail)


def _peaks(server: int) -> tuple[float, float]:
    return peak_megabytes(server), peak_megabytes(psutil.Process(server).children()[0].pid)


def _stored_jobs(store: str, small: Settings, large: Settings) -> Row:
    """The two stores take turns, so that the machine's drift falls on both."""
    with _calls(small, 10) as few, _calls(large, STORED) as many:
        ratios = {
            name: statistics.median(seconds(many[name], 1) / seconds(few[name], 1) for _ in range(41))
            for name in few
        }
    detail = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    what = f"the slowest call with {STORED:,} jobs on {store}, over ten"
    return Row(what, max(ratios.values()), 1.5, True, detail)


@contextmanager
def _calls(settings: Settings, stored: int) -> Iterator[dict[str, Callable[[], object]]]:
    upgrade(database := Database(settings))
    api = create_app(Service(database, settings, lambda: None)).test_client()
    api.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {Keys(database).create('benchmark')}"
    table = io.BytesIO(shapes.dense(50, 2).to_csv(index=False).encode())
    api.post("/v1/datasets", data={"file": (table, "d.csv"), "name": "d"})
    spec = {"dataset": "d", "formula": "y ~ .", "replicates": 10}
    first = api.post("/v1/jobs", json=spec).location
    Worker(database, settings, "w").drain(lambda: None)
    finished = dict(database.read(jobs.select())[0]._mapping)
    del finished["serial"]
    with database.write() as connection:
        connection.execute(jobs.insert(), [finished | {"id": f"job_{k}"} for k in range(stored - 1)])
        if not database.is_sqlite:
            connection.exec_driver_sql("ANALYZE")
    yield {
        "poll": lambda: api.get(first),
        "list": lambda: api.get("/v1/jobs?limit=10"),
        "filtered list": lambda: api.get("/v1/jobs?limit=10&status=failed"),
        "submission": lambda: api.post("/v1/jobs", json=spec),
        "lease": Leases(database, "h", 60).take,
    }
    database.engine.dispose()
