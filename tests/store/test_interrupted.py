import io
import json
import lzma
from pathlib import Path

import pandas as pd
import psycopg
import pytest

from bootfit.migrations import upgrade
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.store.database import Database
from bootfit.workers.worker import Worker
from tests.store.test_stored import assert_holds

FOLDER = Path(__file__).parent / "stored" / "interrupted"
VERSIONS = sorted(path.name.removesuffix(".json.xz") for path in FOLDER.glob("*.json.xz"))


def stored(version, suffix):
    return lzma.decompress((FOLDER / f"{version}.{suffix}.xz").read_bytes())


@pytest.mark.parametrize("version", VERSIONS)
def test_an_upgrade_keeps_finished_jobs_and_ends_the_others_with_the_same_draws(version, store_settings):
    if url := store_settings.database_url:
        with psycopg.connect(url) as connection:
            connection.execute(stored(version, "sql"))
    else:
        (store_settings.home / "bootfit.sqlite").write_bytes(stored(version, "sqlite"))
    answers, database = (
        json.loads(stored(version, "json"))["postgres" if url else "sqlite"],
        Database(store_settings),
    )
    upgrade(database)
    api = create_app(Service(database, store_settings, lambda: None)).test_client()
    Worker(database, store_settings, "new").drain(lambda: None)
    for job, (answer, resample) in answers["finished"].items():
        assert_holds(api.get(job).json, answer)
        assert api.get(f"{job}/resamples/3").json.items() >= resample.items()
    for job, replicates in answers["interrupted"].items():
        assert api.get(job).json["progress"] == {"done": 20, "total": 20}
        tables = (
            pd.read_csv(io.StringIO(text)) for text in (api.get(f"{job}/replicates.csv").text, replicates)
        )
        pd.testing.assert_frame_equal(*tables, rtol=1e-9)
    database.engine.dispose()
