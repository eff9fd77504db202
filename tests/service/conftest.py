import io
from pathlib import Path

import pytest

from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.workers.worker import Worker

TWELVE = (Path(__file__).parents[1] / "data" / "twelve.csv").read_bytes()


@pytest.fixture
def api(database, store_settings):
    """A client of the app. Its jobs stay queued until `api.work()`."""
    client = create_app(Service(database, store_settings, ring=lambda: None)).test_client()

    def send(route, table=TWELVE, headers=None, **fields):
        return client.post(route, data={"file": (io.BytesIO(table), "table.csv"), **fields}, headers=headers)

    def submit(**fields):
        return send("/v1/jobs", **{"formula": "y ~ x", "seed": 1, "replicates": 200, **fields})

    def run(**fields):
        location = submit(**fields).location
        client.work()
        return location

    client.work = lambda: Worker(database, store_settings, "test").drain(lambda: None)
    client.upload = lambda **fields: send("/v1/datasets", **fields)
    client.submit, client.run = submit, run
    return client
