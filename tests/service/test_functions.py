import json

import numpy as np
import pandas as pd
import pytest

import bootfit
from bootfit.settings import Settings
from bootfit.store.keys import Keys
from bootfit.workers.worker import Worker
from tests.functions import metrics
from tests.stats.designs import TESTS

NAMED = {
    "share": {
        "import": "tests.functions.metrics:share",
        "arguments": {"cut": "number"},
        "version": "2",
        "workspaces": ["team"],
    },
    "broken": {"import": "tests.functions.metrics:broken"},
    "unruly": {"import": "tests.functions.metrics:unruly", "seconds": 1},
}
SHARE = {"it": {"function": "share", "arguments": {"cut": 7}}}


@pytest.fixture
def store_settings(tmp_path):
    return Settings(home=tmp_path, require_key=False, functions=NAMED)


def submit(api, derived, **fields):
    spec = {"dataset": api.upload().json["id"], "derived": derived, "seed": 1, "replicates": 64}
    return api.post("/v1/jobs", json=spec | fields)


def finished(api, derived, **fields):
    location = submit(api, derived, **fields).location
    api.work()
    return api.get(location).json


def test_a_named_function_gives_what_it_does_in_python(api):
    job = finished(api, SHARE)
    frame = pd.read_csv(TESTS / "data" / "twelve.csv")
    local = bootfit.fit(frame, derived={"it": lambda rows: metrics.share(rows, 7)}, seed=1, replicates=64)
    assert job["result"]["derived"] == local.result.model_dump(mode="json")["derived"]
    assert job["result"]["functions"] == {"it": {"function": "share", "version": "2", "failures": 0}}
    resample = api.get(f"/v1/jobs/{job['id']}/resamples/3").json
    expected = np.average(frame.y[np.array(resample["rows"]) - 1] > 7, weights=resample["weights"])
    assert local.draws().it[3] == pytest.approx(expected)
    assert "share(cut = 7.0), version 2" in api.get(f"/v1/jobs/{job['id']}/report.html").text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"function": "os:system"}, "no function"),
        ({"function": "share", "import": "os:system"}, "no field"),
        ({"function": "share", "arguments": {"frame": 1}}, "no argument"),
        ({"function": "share", "arguments": {"cut": "1"}}, "type number"),
        ({"function": "share", "version": "1"}, "version 1"),
    ],
)
def test_a_caller_chooses_only_among_what_is_named(api, call, message):
    refused = submit(api, {"it": call})
    assert (refused.status_code, message in refused.json["detail"]) == (422, True)


def test_a_workspace_sees_only_its_own_functions(api, database):
    dataset, keys = api.upload(name="data").json["id"], Keys(database)
    team, other = ({"Authorization": f"Bearer {keys.create(name)}"} for name in ("team", "other"))
    listed = [{"name": "share", "version": "2", "arguments": {"cut": "number"}}]
    assert [api.get("/v1/functions", headers=key).json["items"] for key in (team, other)] == [listed, []]
    spec = {"dataset": dataset, "derived": {"it": {"function": "broken"}}}
    assert "no function" in api.post("/v1/jobs", json=spec, headers=team).json["detail"]


def test_an_errors_text_stays_in_the_log(api, caplog):
    error = finished(api, {"it": {"function": "broken"}})["error"]
    assert "KeyError" in error["detail"]
    assert "secret" not in json.dumps(error)
    assert 'frame["a secret"]' in caplog.text


def test_a_hang_or_a_crash_costs_only_its_replicate(api):
    job = finished(api, {"it": {"function": "unruly"}, "mean": "mean(y)"})
    (note,) = (note for note in job["result"]["notes"] if note["code"] == "function_failed")
    own, mean = job["result"]["derived"]
    assert ("crashed" in note["message"], "time limit" in note["message"]) == (True, True)
    assert (own["usable"] + job["result"]["functions"]["it"]["failures"], mean["usable"]) == (64, 64)


def test_a_worker_with_another_version_fails_only_that_job(api, database, store_settings):
    locations = [submit(api, derived).location for derived in (SHARE, {"it": "mean(y)"})]
    older = Settings(home=store_settings.home, functions={"share": NAMED["share"] | {"version": "1"}})
    Worker(database, older, "older").drain(lambda: None)
    first, second = (api.get(location).json for location in locations)
    assert ("version 2" in first["error"]["detail"], second["status"]) == (True, "succeeded")


def test_a_schedule_watches_a_functions_group(api):
    api.upload(name="data")
    spec = {
        "dataset": "data",
        "derived": SHARE,
        "columns": {"half": "x %% 2"},
        "by": "half",
        "replicates": 64,
    }
    made = api.post("/v1/schedules", json={"spec": spec, "cron": "0 0 * * *", "watch": {"it, half = 1": 0}})
    assert made.json["spec"]["derived"]["it"]["version"] is None
    api.post(f"{made.location}/run")
    api.work()
    (run,) = api.get(f"{made.location}/runs").json["items"]
    assert run["anytime"]["it, half = 1"]["lower"] is not None
