"""A request that comes twice makes one thing, and versions that share their rows stay whole."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from bootfit.store.pruning import prune

KEY = {"Idempotency-Key": "k"}
SPEC = {"dataset": "d", "formula": "y ~ x", "replicates": 20}


def append(api, x, headers=None):
    return api.post("/v1/datasets/d/rows", json=[{"x": x, "y": 1, "g": "a"}], headers=headers)


@pytest.fixture
def first(api):
    return api.upload(name="d", table=b"x,y,g\n1,2,a\n2,1,b\n3,5,a\n4,4,b\n5,7,a\n").json


def count(api, collection):
    return len(api.get(f"/v1/{collection}").json["items"])


def test_an_append_that_comes_six_times_at_once_adds_its_rows_once(api, first):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: append(api.application.test_client(), 9, KEY).json, range(6)))
    assert {(each["version"], each["rows"]) for each in answers} == {(2, 6)}
    assert append(api, 10, KEY).status_code == 422
    api.delete(f"/v1/datasets/{answers[0]['id']}")
    assert append(api, 9, KEY).status_code == 404
    assert api.get("/v1/datasets/d").json["rows"] == 5


def test_an_upload_a_schedule_and_a_run_honour_the_key(api):
    for _ in range(2):
        api.upload(name="d", headers=KEY)
        body = {"cron": "0 0 1 1 *", "spec": SPEC}
        schedule = api.post("/v1/schedules", json=body, headers={"Idempotency-Key": "s"}).location
        assert api.post(f"{schedule}/run", headers={"Idempotency-Key": "r"}).status_code == 202
    assert [count(api, each) for each in ("datasets", "schedules", "jobs")] == [1, 1, 1]
    assert api.upload(name="d", table=b"x\n1\n", headers=KEY).status_code == 422


def test_a_double_click_makes_one_of_each(api):
    once = {"once": re.search(r'name="once" value="(\w+)"', api.get("/").text)[1]}

    def twice(path, table=None, **fields):
        files = [{"file": (io.BytesIO(table), "d.csv")} if table else {} for _ in range(2)]
        (location,) = {api.post(path, data=once | fields | each).location for each in files}
        return location

    dataset = twice("/datasets", b"x,y\n1,2\n2,1\n3,5\n")
    dataset = twice(f"{dataset}/versions", b"x,y\n4,4\n", append="1")
    twice(f"{twice(dataset, formula='y ~ x')}/schedule", when="version")
    assert [count(api, each) for each in ("datasets", "schedules", "jobs")] == [2, 1, 2]
    twice(dataset, formula="y ~ 1")
    assert count(api, "jobs") == 3


def test_versions_share_their_parts_and_none_is_harmed_by_anothers_end(api, database, first):
    def parts():
        return database.read(sa.text("SELECT count(*) FROM parts"))[0][0]

    def mean(dataset):
        job = api.post("/v1/jobs", json=SPEC | {"dataset": dataset["id"], "formula": "x ~ 1"}).location
        api.work()
        estimate = api.get(job).json["result"]["terms"][0]["estimate"]
        api.delete(job)
        return pytest.approx(estimate)

    second, third = append(api, 9).json, append(api, 11).json
    assert (parts(), mean(first), mean(second), mean(third)) == (3, 3, 4, 5)
    for gone in (first, third):
        api.delete(f"/v1/datasets/{gone['id']}")
    fourth = append(api, 18).json
    assert (parts(), mean(second), mean(fourth)) == (3, 4, 6)
    assert (prune(database, 1e12).datasets, parts(), mean(fourth)) == (1, 3, 6)
    api.delete(f"/v1/datasets/{fourth['id']}")
    assert parts() == 0


def test_lists_are_filtered(api):
    api.upload(name="d")
    other = api.upload(name="Größe 100%", table="x,Ünit\n1,2\n2,1\n3,5\n".encode()).json["id"]
    done = api.post("/v1/jobs", json=SPEC | {"dataset": other, "formula": "Ünit ~ x"}).json["id"]
    api.work()
    schedule = api.post("/v1/schedules", json={"name": "Nightly", "cron": "0 0 1 1 *", "spec": SPEC}).json[
        "id"
    ]
    run = api.post(f"/v1/schedules/{schedule}/run").json["job"]

    def found(collection, **filters):
        return [each["id"] for each in api.get(f"/v1/{collection}", query_string=filters).json["items"]]

    assert (
        found("jobs", status="queued")
        == found("jobs", dataset="d")
        == found("jobs", schedule=schedule)
        == [run]
    )
    assert found("jobs", q="ünit") == found("jobs", dataset=other, status="succeeded") == [done]
    assert found("jobs", q="formula") == found("jobs", dataset="none") == found("jobs", q="y_~") == []
    assert (found("datasets", q="%"), found("schedules", q="night")) == ([other], [schedule])
    assert api.get("/v1/jobs?status=done").status_code == 422
    page = api.get("/jobs?q=&dataset=d&status=queued").text
    assert (run in page, done in page) == (True, False)


@pytest.mark.parametrize(
    ("name", "status"), [("a/description", 422), ("/a", 422), ("a/../b", 422), ("a/rows", 201)]
)
def test_a_name_that_is_taken_can_be_fetched(api, name, status):
    assert api.upload(name=name).status_code == status
    assert status == 422 or api.get(f"/v1/datasets/{name}").json["name"] == name
