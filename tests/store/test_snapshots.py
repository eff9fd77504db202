"""Databases that a release really wrote, opened by today's code."""

import io
import json
import lzma
import math

import pandas as pd
import psycopg
import pytest
from scipy.stats import norm, t

from bootfit.store.leases import Leases
from tests.store.stored.snapshot import FOLDER, ending, opened_with_hook, sales
from tests.store.test_stored import assert_holds

VERSIONS = sorted(path.name.removesuffix(".json.xz") for path in FOLDER.glob("*.json.xz"))


@pytest.fixture(params=VERSIONS)
def upgraded(request, store_settings):
    """A client, a function that does the waiting work, and what the release recorded."""

    def stored(suffix):
        return lzma.decompress((FOLDER / f"{request.param}.{suffix}.xz").read_bytes())

    if url := store_settings.database_url:
        with psycopg.connect(url) as connection:
            connection.execute(stored("sql"))
    else:
        (store_settings.home / "bootfit.sqlite").write_bytes(stored("sqlite"))
    api, work, service = opened_with_hook(store_settings.home, url)
    # As the sweeper does once the old worker's leases have run out.
    Leases(service.database, "old", 1).reclaim_own()
    yield api, work, json.loads(stored("json"))["postgres" if url else "sqlite"]
    service.database.engine.dispose()


def assert_stretched(api, run, growth):
    row = api.get(f"/v1/jobs/{run['job']}").json["result"]["terms"][1]
    ratio, df = 4 * growth, row["effective_df"]
    score = math.sqrt((1 + 1 / ratio) * (2 * math.log(20) + math.log(1 + ratio)))
    reach = row["intervals"][row["recommended"]]["upper"] - row["estimate"]
    factor = t.isf(norm.sf(score), df) / t.ppf(0.975, df)
    assert run["anytime"]["x"]["upper"] == pytest.approx(row["estimate"] + factor * reach)


def told(api, schedule):
    return [each["event"]["type"] for each in reversed(api.get(f"{schedule}/deliveries").json["items"])]


def test_what_was_stored_opens_unchanged(upgraded):
    api, _, record = upgraded
    for path, answer in record["answers"].items():
        now = api.get(path)
        assert now.status_code == 200, (path, now.json)
        assert_holds(now.json or now.text, answer)
    for job in record["finished"]:
        assert api.get(job.removeprefix("/v1")).status_code == 200
        assert api.get(f"{job}/table.csv").status_code == 200


def test_unfinished_jobs_end_with_the_same_estimates_and_replicates(upgraded):
    api, work, record = upgraded
    work()
    for job, sections in record["endings"].items():
        ended = ending(api, job)
        for name, old in sections.items():
            assert_holds(ended[name]["estimates"], old["estimates"])
            tables = (pd.read_csv(io.StringIO(each["replicates"])) for each in (ended[name], old))
            pd.testing.assert_frame_equal(*tables, rtol=1e-7)


def test_schedules_keep_their_decisions_and_grow_from_their_first_rows(upgraded):
    api, work, record = upgraded
    schedules = record["schedules"]
    for name in ("growing", "first-job-deleted"):
        assert api.post(f"/v1/datasets/{name}/rows", json=sales(3)).json["rows"] == 120
        api.post(f"{schedules[name]}/run")
    work()
    # With the first job gone, the second's 80 rows in the same 8 shops stand in for its 40.
    for name, growth in {"growing": 120 / 40, "overtaken": 120 / 40, "first-job-deleted": 120 / 80}.items():
        newest, *_, first = api.get(f"{schedules[name]}/runs").json["items"]
        assert_stretched(api, newest, growth)
        assert newest["anytime"]["x"]["since"] == first["scheduled_for"]
        assert told(api, schedules[name]) == ["run.decided"]


def test_a_stored_contradiction_shows_at_once_and_is_announced_once(upgraded):
    api, work, record = upgraded
    schedule = record["schedules"]["corrected"]
    assert api.get(schedule).json["contradicted"] == ["x"]
    assert "Contradicted:" in api.get(schedule.removeprefix("/v1")).text
    api.post(f"{schedule}/run")
    api.post(f"{schedule}/run")
    work()
    assert api.get(schedule).json["contradicted"] == ["x"]
    assert told(api, schedule) == ["run.decided", "run.contradicted"]
