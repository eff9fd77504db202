"""Writes a release's databases, on SQLite and Postgres, and what its API answered about them.

Run `python PATH/snapshot.py VERSION` once for each release, with that release's checkout as the working
folder and on PYTHONPATH. Never remake a released version's files.
"""

import io
import json
import lzma
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bootfit.settings import Settings
from bootfit.stats.job import planning, steps
from bootfit.store.commits import commit, mark_running
from bootfit.workers.worker import Worker
from tests.receiver import SECRET
from tests.servers import program, running_postgres
from tests.store.stored.make import opened

FOLDER = Path(__file__).parent / "snapshots"
HOOKS = {"chat": {"url": "http://127.0.0.1/never-called", "secret": SECRET, "workspaces": ["initial"]}}
SURVEY = {"dataset": "survey", "formula": "y ~ x", "strata": "stratum", "cluster": "uid"}
FINISHED = [
    {"formula": "y ~ x + g", "tests": ["x = 1"], "derived": {"twice": "2 * x"}, "effects": ["g"]},
    {"formula": "y ~ x", "scheme": "wild", "compare": "y ~ 1", "predict": [{"x": 3}]},
    {"formula": "y ~ x", "kind": "validation", "weights": "w"},
    {"formula": "y ~ x + z", "kind": "selection"},
    {"formula": "scale(y) ~ scale(x)", "counts": "copies"},
    {"formula": "event ~ t", "model": "logistic", "effects": ["t"]},
    {"formula": "count ~ x | firm", "model": "poisson", "cluster": "firm"},
    {"formula": "count ~ x", "model": "negative_binomial"},
    {"formula": "cost ~ x", "model": "gamma"},
    {"formula": "y ~ x", "model": "quantile"},
    {"dataset": "series", "formula": "y ~ day", "order_by": "day"},
    {"models": {"short": "y ~ t", "long": "y ~ t + x"}},
    {"derived": {"lift": "mean(cost[t == 1]) / mean(cost[t == 0]) - 1", "middle": "median(y)"}},
    {"dataset": "firms", "formula": "y ~ x | d ~ z1 + z2"},
    {"dataset": "firms", "formula": "y ~ x | firm + year", "cluster": ["firm", "year"]},
    {"dataset": "panel-gaps", "formula": "y ~ lag(y) | firm", "cluster": "firm", "order_by": "year"},
    SURVEY,
]
UNFINISHED = [
    {"formula": "y ~ x", "derived": {"ratio": "1 / x"}, "tests": ["x = 1"]},
    {"formula": "y ~ x", "scheme": "wild", "cluster": "firm"},
    {"formula": "event ~ t", "model": "logistic"},
    {"formula": "y ~ x", "model": "quantile"},
    {"dataset": "series", "formula": "y ~ day", "order_by": "day"},
    {"derived": {"middle": "median(y)", "average": "mean(cost)"}},
    {"dataset": "firms", "formula": "y ~ x | d ~ z1 + z2"},
    SURVEY,
]
SHOPS = {"formula": "y ~ x", "cluster": "shop", "replicates": 40, "seed": 1}


def sales(day, effect=5):
    """A day's 40 rows from the same 8 shops, half of which are treated."""
    noise = np.random.default_rng(day).normal(size=40)
    return [
        {"shop": row % 8, "x": row % 2, "y": round(effect * (row % 2) + noise[row], 2)} for row in range(40)
    ]


def upload(api, name, table):
    stored = api.post("/v1/datasets", data={"file": (io.BytesIO(table), f"{name}.csv"), "name": name})
    assert stored.status_code == 201, stored.json


def upload_sales(api, name, rows):
    lines = ["shop,x,y", *("{shop},{x},{y}".format(**row) for row in rows)]
    upload(api, name, "\n".join(lines).encode())


def opened_with_hook(home, database_url):
    api, work = opened(home, database_url)
    service = api.application.extensions["bootfit"]
    service.settings = service.settings.model_copy(update={"hooks": Settings(hooks=HOOKS).hooks})
    return api, work, service


def submit(api, spec, replicates):
    job = api.post("/v1/jobs", json={"dataset": "trial", "replicates": replicates, "seed": 1} | spec)
    assert job.status_code == 202, (spec, job.json)
    return job.location


def decided_schedule(api, work, name):
    """It is decided on the first day's 40 rows, and runs again on 80."""
    upload_sales(api, name, sales(1))
    fields = {"name": name, "cron": "0 0 1 1 *", "notify": "chat", "spec": SHOPS | {"dataset": name}}
    schedule = api.post("/v1/schedules", json=fields).location
    api.post(f"{schedule}/pause")
    api.post(f"{schedule}/run")
    api.post(f"/v1/datasets/{name}/rows", json=sales(2))
    api.post(f"{schedule}/run")
    work()
    assert api.get(schedule).json["decided"] == ["x"]
    return schedule


def work_partly(service, worker, whole_job):
    """Finish one job, and commit one chunk of each other. The rest stay leased, as to a worker that died."""
    begun = set()
    while unit := worker.leases.take(oldest=True):
        mark_running(service.database, unit.job_id)
        if unit.job_id == whole_job:
            worker._perform(unit)
        elif unit.step == "plan":
            commit(service.database, unit, steps.plan(worker.studies.get(unit.job_id)), 0)
        elif unit.stage == "replicates" and unit.job_id not in begun:
            begun.add(unit.job_id)
            chunk = steps.run(worker.studies.get(unit.job_id), unit.stage, unit.draws)
            commit(service.database, unit, chunk, 0)


def fill(home, database_url, save):
    api, work, service = opened_with_hook(home, database_url)
    for name in ("trial", "firms", "panel-gaps", "survey"):
        upload(api, name, Path(f"tests/data/designs/{name}.csv").read_bytes())
    days = (f"{day},{row['y']}\n" for day, row in enumerate(sales(0, effect=0)))
    upload(api, "series", f"day,y\n{''.join(days)}".encode())
    finished = [submit(api, spec, 20) for spec in FINISHED]
    names = ("growing", "first-job-deleted", "corrected", "overtaken")
    schedules = {name: decided_schedule(api, work, name) for name in names}
    api.delete(f"/v1/jobs/{api.get(schedules['first-job-deleted'] + '/runs').json['items'][-1]['job']}")
    upload_sales(api, "corrected", sales(1, -5) + sales(2, -5))
    api.post(f"{schedules['corrected']}/run")
    work()

    unfinished = [submit(api, spec, 600) for spec in UNFINISHED]
    api.post(f"{schedules['overtaken']}/run")
    api.post("/v1/datasets/overtaken/rows", json=sales(3))
    overtaking = api.post(f"{schedules['overtaken']}/run").json["job"]
    worker = Worker(service.database, service.settings, "old")
    # Jobs this small would be one chunk each, so they are cut as finely as large ones are.
    with patch.object(planning, "_LONGEST_CHUNK", 1):
        work_partly(service, worker, overtaking)
    for job in (api.get(path).json for path in finished):
        assert job["status"] == "succeeded", job
    for job in (api.get(path).json for path in unfinished):
        assert 0 < job["progress"]["done"] < 600, job

    paths = ["/v1/datasets", "/v1/schedules", *finished]
    paths += [f"{job}/{part}" for job in finished for part in ("replicates.csv", "resamples/3")]
    paths += [f"{each}/{part}" for each in schedules.values() for part in ("runs", "history", "deliveries")]
    answers = {path: api.get(path) for path in paths}
    assert all(answer.status_code == 200 for answer in answers.values())
    answers = {path: answer.json or answer.text for path, answer in answers.items()}
    save()
    worker.leases.hand_back()
    work()
    endings = {job: ending(api, job) for job in unfinished}
    return {"answers": answers, "finished": finished, "endings": endings, "schedules": schedules}


def ending(api, job):
    """What no release may change of a job that it takes over: its estimates, and every tenth replicate."""
    answer = api.get(job).json
    assert answer["status"] == "succeeded", answer["error"]
    return {
        section: {
            "estimates": {row["term"]: row["estimate"] for row in answer["result"][section]},
            "replicates": "\n".join(api.get(f"{job}/replicates.csv?of={section}").text.splitlines()[::10]),
        }
        for section in ("terms", "derived")
        if answer["result"][section]
    }


def main(version):
    def keep(suffix, content):
        (FOLDER / f"{version}.{suffix}.xz").write_bytes(lzma.compress(content))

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
        records = {"sqlite": fill(home, None, save_sqlite), "postgres": fill(home, url, save_postgres)}
    keep("json", json.dumps(records).encode())


if __name__ == "__main__":
    main(sys.argv[1])
