"""Wrote 0.1.0's databases with jobs that were stopped half way, and what those jobs went on to give.

It ran with that release's checkout as the working folder and on PYTHONPATH. Later releases use snapshot.py.
Never remake a released version's files.
"""

import io
import json
import lzma
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from bootfit import __version__
from bootfit.migrations import upgrade
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.store.commits import commit, mark_running
from bootfit.store.database import Database
from bootfit.workers.worker import Worker
from tests.servers import program, running_postgres

FOLDER = Path(__file__).parent / "interrupted"
PANEL = {"dataset": "panel-gaps", "cluster": "firm", "order_by": "year"}
FINISHED = [PANEL | {"formula": "y ~ lag(x)"}, PANEL | {"formula": "y ~ lag(y) | firm"}]
INTERRUPTED = [
    {"formula": "exp(y) ~ x", "derived": {"ratio": "1 / x", "twice": "2 * x"}, "tests": ["x = 1"]},
    {"formula": "y ~ x", "strata": "stratum", "cluster": "uid", "compare": "y ~ 1"},
    {"formula": "y ~ x | uid"},
    PANEL | {"formula": "y ~ x"},
]


def fill(settings, save):
    database = Database(settings)
    upgrade(database)
    api, worker = (
        create_app(Service(database, settings, lambda: None)).test_client(),
        Worker(database, settings, "old"),
    )

    def submit(spec):
        return api.post("/v1/jobs", json={"dataset": "survey", "replicates": 20, "seed": 1} | spec).location

    for name in ("survey", "panel-gaps"):
        table = (Path(__file__).parents[2] / "data" / "designs" / f"{name}.csv").read_bytes()
        api.post(
            "/v1/datasets", data={"file": (io.BytesIO(table), f"{name}.csv"), "name": name, "missing": "-999"}
        )
    finished = list(map(submit, FINISHED))
    worker.drain(lambda: None)
    interrupted = list(map(submit, INTERRUPTED))
    while unit := worker.leases.take(oldest=False):  # the rest stay leased, as to a worker that died
        mark_running(database, unit.job_id)
        if unit.step == "plan":
            commit(database, unit, steps.plan(worker.studies.get(unit.job_id)), 0)
        elif unit.stage == "replicates":
            commit(database, unit, steps.run(worker.studies.get(unit.job_id), unit.stage, unit.draws), 0)
    save()
    worker.leases.hand_back()
    worker.drain(lambda: None)
    return {
        "finished": {job: [api.get(job).json, api.get(f"{job}/resamples/3").json] for job in finished},
        "interrupted": {job: api.get(f"{job}/replicates.csv").text for job in interrupted},
    }


def keep(suffix, content):
    (FOLDER / f"{__version__}.{suffix}.xz").write_bytes(lzma.compress(content))


def main():
    with tempfile.TemporaryDirectory() as home, running_postgres() as server:

        def save_sqlite():
            with closing(sqlite3.connect(f"{home}/bootfit.sqlite")) as connection:
                connection.execute("VACUUM INTO ?", [f"{home}/copy"])
            keep("sqlite", Path(home, "copy").read_bytes())

        def save_postgres():
            dump = subprocess.check_output([program("pg_dump"), "--inserts", "--no-owner", url], text=True)
            statements = (line for line in dump.splitlines() if not line.startswith(("--", "\\")))
            keep("sql", "\n".join(statements).encode())

        url = f"{server}/postgres"
        answers = {
            "sqlite": fill(Settings(home=home, database_url=None, require_key=False), save_sqlite),
            "postgres": fill(Settings(home=home, database_url=url, require_key=False), save_postgres),
        }
    keep("json", json.dumps(answers).encode())


if __name__ == "__main__":
    main()
