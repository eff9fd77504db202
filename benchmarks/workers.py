"""What Postgres, Redis and the workers add to a job of 10 s, and how many cores one database can feed."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import psutil

from benchmarks import peers, shapes
from benchmarks.report import Row, seconds
from benchmarks.running import run_job
from bootfit.arrays import Arrays
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.stats.names import REPLICATES
from bootfit.store.commits import commit
from bootfit.store.database import Database
from bootfit.store.jobs import pack
from bootfit.store.leases import Unit
from bootfit.tables import frame_to_parquet
from bootfit.workers.worker import Worker
from tests.servers import KEY, Commands, Postgres, Redis, eventually

JOB_SECONDS, CHUNKS = 10, 400


def measure() -> Iterator[Row]:
    frame = shapes.dense(21_613, 10)
    replicates = int(JOB_SECONDS / peers.ours(shapes.study(frame, "y ~ .")))
    job = shapes.study(frame, "y ~ .", replicates=replicates)
    chunks = list(steps.plan(job).stages[0].chunks())
    kernel = seconds(lambda: [steps.run(job, REPLICATES, draws) for draws in chunks], repeats=2)
    with ExitStack() as stack:
        commands, _, redis = _deployed(stack)
        client = commands.serve()[1]
        client.post("/v1/datasets", files={"file": frame_to_parquet(frame)}, data={"name": "d"})
        run = partial(run_job, client, dataset="d", formula="y ~ .", replicates=replicates)
        times = []
        for count in (1, 2):
            commands.start("worker")
            eventually(lambda count=count: redis.workers() == count)
            run(replicates=replicates // 10)
            times.append(seconds(run, repeats=2))
    one, two = times
    what = "a job of 10 s through Postgres, Redis and a worker, over the kernel alone"
    yield Row(what, one / kernel, 1.1, True, f"{one:.2f} s against {kernel:.2f} s")
    yield Row("two workers against one", one / two, 1.8, detail=f"{two:.2f} s against {one:.2f} s")
    yield _fed_cores(frame, steps.run(job, REPLICATES, chunks[0]), len(chunks[0]), kernel / len(chunks))


def _fed_cores(frame: pd.DataFrame, chunk: Arrays, size: int, computing: float) -> Row:
    """Real chunks are leased, committed and read back with no computing between, as on a busy service."""
    with ExitStack() as stack:
        commands, postgres, _ = _deployed(stack)
        client = commands.serve()[1]
        fields = {"formula": "y ~ .", "replicates": (CHUNKS + 1) * size}
        client.post("/v1/jobs", files={"file": frame_to_parquet(frame)}, data=fields).raise_for_status()
        settings = Settings(database_url=f"{postgres.url}/postgres")
        worker = Worker(database := Database(settings, for_worker=True), settings, "benchmark")
        stack.callback(database.engine.dispose)
        take = cast(Callable[[], Unit], worker.leases.take)
        plan = take()
        commit(database, plan, steps.plan(worker.studies.get(plan.job_id)), 0)
        spent = [_cpu_seconds(postgres.process.pid)]
        for _ in range(CHUNKS):
            commit(database, take(), chunk, computing)
        spent.append(_cpu_seconds(postgres.process.pid))
        deque(worker.jobs.outputs(plan.job_id, REPLICATES), maxlen=0)
        spent.append(_cpu_seconds(postgres.process.pid))
        _keep_bare(database, pack(chunk))
        spent.append(_cpu_seconds(postgres.process.pid))
    writing, reading, bare = np.diff(spent) / CHUNKS
    detail = (
        f"a chunk of {computing * 1e3:.0f} ms and {len(pack(chunk)) // 1000} kB takes it "
        f"{writing * 1e3:.2f} ms to lease and keep, and {reading * 1e3:.2f} ms to read back; "
        f"a bare table takes {bare * 1e3:.2f} ms for both, and would feed {computing / bare:.0f}"
    )
    target = 200 if computing / bare >= 200 else round(computing / bare / 2)
    return Row(
        "computing cores that one core of Postgres feeds",
        computing / (writing + reading),
        target,
        detail=detail,
    )


def _keep_bare(database: Database, packed: bytes) -> None:
    """The floor: each chunk's bytes committed and read back, with no job and no lease."""
    with database.engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE bare (number integer PRIMARY KEY, packed bytea)")
        connection.exec_driver_sql("ALTER TABLE bare ALTER COLUMN packed SET STORAGE EXTERNAL")
        for number in range(CHUNKS):
            connection.exec_driver_sql("INSERT INTO bare VALUES (%s, %b)", (number, packed))
            connection.commit()
        connection.connection.cursor(binary=True).execute("SELECT packed FROM bare").fetchall()


def _deployed(stack: ExitStack) -> tuple[Commands, Postgres, Redis]:
    data, logs = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
    postgres, redis, commands = Postgres(data, durable=True), Redis(logs), Commands(logs)
    for server in (postgres, redis):
        server.start()
        stack.callback(server.stop)
    stack.callback(commands.stop)
    commands.settings |= {
        "database_url": f"{postgres.url}/postgres",
        "broker_url": redis.url,
        "initial_key": KEY,
    }
    return commands, postgres, redis


def _cpu_seconds(process_id: int) -> float:
    """Of a process and its children, by the scheduler's own count, which is finer than clock ticks."""
    family = [process_id, *(child.pid for child in psutil.Process(process_id).children())]
    return sum(int(Path(f"/proc/{each}/schedstat").read_text().split()[0]) for each in family) / 1e9
