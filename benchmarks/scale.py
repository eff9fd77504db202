"""Ten times the rows or replicates, from the upload to the download, and 100,000 stored jobs."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx
import psutil
import sqlalchemy as sa

from benchmarks import shapes
from benchmarks.memory import peak_megabytes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job, service
from benchmarks.upload import write_table
from bootfit.migrations import upgrade
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.leases import Leases
from bootfit.store.schema import jobs
from bootfit.workers.worker import Worker
from tests.servers import running_postgres

STORED = 100_000


def measure() -> Iterator[Row]:
    yield from _rows()
    yield from _replicates()
    with tempfile.TemporaryDirectory() as folder, running_postgres() as url:
        yield _stored_jobs("SQLite", Settings(home=Path(folder), database_url=None))
        yield _stored_jobs("Postgres", Settings(database_url=f"{url}/postgres"))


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
    yield Row("the same, in GB of the largest process", max(api, worker) / 1000, 4, True, detail)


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


def _stored_jobs(store: str, settings: Settings) -> Row:
    upgrade(database := Database(settings))
    api, leases = (
        create_app(Service(database, settings, lambda: None)).test_client(),
        Leases(database, "h", 60),
    )
    with tempfile.TemporaryFile() as file:
        shapes.dense(50, 2).to_csv(file, index=False)
        file.seek(0)
        api.post("/v1/datasets", data={"file": (file, "d.csv"), "name": "d"})
    spec = {"dataset": "d", "formula": "y ~ .", "replicates": 10}
    first, *_ = [api.post("/v1/jobs", json=spec).location for _ in range(10)]
    Worker(database, settings, "w").drain(lambda: None)
    actions: dict[str, Callable[[], object]] = {
        "poll": lambda: api.get(first),
        "list": lambda: api.get("/v1/jobs?limit=10"),
        "submission": lambda: api.post("/v1/jobs", json=spec),
        "lease": leases.take,
    }

    def costs() -> list[float]:
        return [statistics.median(seconds(action, 1) for _ in range(41)) for action in actions.values()]

    few, finished = costs(), dict(database.read(jobs.select().order_by(jobs.c.serial).limit(1))[0]._mapping)
    del finished["serial"]
    with database.write() as connection:
        connection.execute(jobs.insert(), [finished | {"id": f"job_{k}"} for k in range(STORED)])
        connection.execute(sa.text("SELECT 1" if database.is_sqlite else "ANALYZE"))
    ratios = {name: many / was for name, many, was in zip(actions, costs(), few, strict=True)}
    database.engine.dispose()
    detail = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    return Row(
        f"the slowest call with {STORED:,} jobs on {store}, over ten", max(ratios.values()), 1.5, True, detail
    )
