"""Wrote 0.1.0's small database, and what its API answered about it. Later releases use snapshot.py.

Never remake a released version's files.
"""

import io
import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from bootfit import __version__
from bootfit.migrations import upgrade
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.settings import Settings
from bootfit.store.database import Database
from bootfit.store.keys import Keys
from bootfit.workers.worker import Worker

FOLDER = Path(__file__).parent
KEY = "the-key-of-the-stored-database"
SPECS = [
    {"cluster": "g", "tests": ["x = 1"], "derived": {"twice": "2 * x"}, "predict": [{"x": 3}]},
    {"scheme": "wild", "compare": "y ~ 1", "kind": "validation"},
    {"formula": "y ~ x + g", "kind": "selection"},
    {"formula": "I(y > 5) ~ I(x %% 2)", "model": "logistic"},
    {"formula": "log(y - 2) ~ x"},
]


def opened(home, database_url=None):
    """A client of the database in `home`, and a function that does its waiting work."""
    settings = Settings(home=home, database_url=database_url, broker_url=None)
    database = Database(settings)
    upgrade(database)
    Keys(database).adopt("initial", KEY)
    api = create_app(Service(database, settings, lambda: None)).test_client()
    api.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {KEY}"
    return api, lambda: Worker(database, settings, "test").drain(lambda: None)


def fill(api, work):
    table, spec = (
        (FOLDER.parents[1] / "data" / "twelve.csv").read_bytes(),
        {"dataset": "twelve", "formula": "y ~ x", "replicates": 40, "seed": 1},
    )
    api.post("/v1/datasets", data={"file": (io.BytesIO(table), "twelve.csv"), "name": "twelve"})
    jobs = [api.post("/v1/jobs", json=spec | each).location for each in SPECS]
    schedule = api.post("/v1/schedules", json={"name": "yearly", "cron": "0 0 1 1 *", "spec": spec}).location
    api.post(f"{schedule}/pause")
    api.post(f"{schedule}/run")
    api.post("/v1/datasets/twelve/rows", json=[{"x": 13, "y": 12, "g": "d"}])
    api.post(f"{schedule}/run")
    work()
    api.post("/v1/jobs", json=spec | SPECS[0] | {"dataset": api.get(jobs[0]).json["spec"]["dataset"]})
    parts = [f"{job}/{part}" for job in jobs[:-1] for part in ("replicates.csv", "covariance", "resamples/3")]
    return [
        "/v1/datasets",
        "/v1/jobs",
        "/v1/schedules",
        f"{schedule}/runs",
        f"{schedule}/history",
        *jobs,
        *parts,
    ]


def main():
    with tempfile.TemporaryDirectory() as home:
        api, work = opened(Path(home))
        answers = {path: api.get(path).json or api.get(path).text for path in fill(api, work)}
        with closing(sqlite3.connect(f"{home}/bootfit.sqlite")) as connection:
            connection.execute("VACUUM INTO ?", [f"{home}/copy"])
        (FOLDER / f"{__version__}.sqlite.xz").write_bytes(lzma.compress(Path(home, "copy").read_bytes()))
    (FOLDER / f"{__version__}.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
