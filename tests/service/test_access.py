import re

import pytest
import sqlalchemy as sa

from bootfit.errors import BootfitError, ConflictError
from bootfit.service.app import PUBLIC
from bootfit.store.keys import Keys

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


def use(api, key):
    api.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {key}"


def routes(api, **values):
    """Every method of every route under /v1, with `values` for its id by its collection."""
    for rule in api.application.url_map.iter_rules():
        if rule.rule.startswith("/v1/"):
            path = re.sub(r"<(path:)?id>", values.get(rule.rule.split("/")[2], "none"), rule.rule)
            path = re.sub(r"<.*?>", "1", path.replace("<name>", "intervals").replace("<suffix>", "svg"))
            yield from ((method, path) for method in rule.methods - {"HEAD", "OPTIONS"})


def test_the_first_key_closes_every_route_and_owns_what_came_before(api, database):
    job = api.run()
    key = Keys(database).create("ours")
    assert {api.open(path, method=method).status_code for method, path in routes(api)} == {401}
    assert api.get("/healthz").status_code == 200
    use(api, key)
    assert api.get(job, headers={"Host": "stats.example.org"}).json["status"] == "succeeded"
    assert key not in str(database.read(sa.text("SELECT * FROM keys")))


@on_sqlite
def test_no_route_with_data_is_public(api):
    public = {rule.rule for rule in api.application.url_map.iter_rules() if rule.endpoint in PUBLIC}
    assert {"/healthz", "/openapi.json"} <= public
    assert not any(path.startswith(("/v1", "/jobs", "/datasets", "/schedules")) for path in public)


def test_revoking_the_last_key_leaves_the_service_closed(api, database):
    use(api, Keys(database).create("ours"))
    assert api.get("/v1/jobs").status_code == 200
    Keys(database).revoke("ours")
    Keys(database).adopt("initial", "x" * 20)
    assert api.get("/v1/jobs").status_code == 401
    use(api, "x" * 20)
    assert api.get("/v1/jobs").status_code == 401


def test_another_workspaces_things_do_not_exist(api, database):
    ours, theirs = Keys(database).create("ours"), Keys(database).create("theirs")
    use(api, ours)
    dataset, once = api.upload(name="secret").json["id"], {"Idempotency-Key": "k"}
    finished, queued = api.run().rpartition("/")[2], api.submit(headers=once).json["id"]
    plan = {"cron": "0 0 * * *", "spec": {"dataset": "secret", "formula": "y ~ x"}}
    schedule = api.post("/v1/schedules", json=plan).json["id"]
    use(api, theirs)
    assert api.post("/v1/schedules", json=plan).status_code == 404
    assert api.post("/v1/datasets/secret/rows", json=[]).status_code == 404
    for job in (finished, queued):
        for method, path in routes(api, jobs=job, datasets=dataset, schedules=schedule):
            if job in path or dataset in path or schedule in path:
                assert (method, path, api.open(path, method=method).status_code) == (method, path, 404)
    assert [api.get(f"/v1/{kind}").json["items"] for kind in ("jobs", "datasets", "schedules")] == [
        [],
        [],
        [],
    ]
    for name in ("secret", "secre", dataset):
        refused = api.post("/v1/jobs", json={"dataset": name, "formula": "y ~ x"})
        assert refused.status_code == 404
        assert "Did you mean" not in refused.json["detail"]
    assert api.upload(name="secret").json["version"] == 1
    assert api.submit(headers=once).json["id"] != queued
    use(api, ours)
    assert api.get(f"/v1/jobs/{queued}").json["status"] == "queued"
    assert api.get(f"/v1/schedules/{schedule}").json["paused"] is False


@on_sqlite
def test_a_read_only_key_sees_its_workspace_and_changes_nothing(api, database):
    job = api.run()
    Keys(database).create("team")
    use(api, Keys(database).create("wall", "team", read_only=True))
    assert api.get(job).status_code == 200
    assert {api.open(path, method=method).status_code for method, path in routes(api) if method != "GET"} == {
        403
    }


@on_sqlite
def test_a_name_in_use_and_a_weak_initial_key_are_refused(database):
    with pytest.raises(BootfitError, match="at least"):
        Keys(database).adopt("initial", "short")
    Keys(database).create("ours")
    with pytest.raises(ConflictError):
        Keys(database).create("ours")


@on_sqlite
def test_deep_json_and_a_full_queue_are_refused_with_their_settings(api, store_settings):
    deep = "[" * 100_000
    assert "MAX_JSON_DEPTH" in api.post("/v1/jobs", data=deep, content_type="application/json").json["detail"]
    assert "MAX_JSON_DEPTH" in api.submit(predict=deep).json["detail"]
    assert "JSON" not in api.post("/v1/jobs", json={"dataset": "a", "formula": f'"\\"{deep}'}).json["detail"]
    api.application.extensions["bootfit"].settings = store_settings.model_copy(update={"max_queued_jobs": 2})
    answers = [api.submit() for _ in range(3)]
    assert [each.status_code for each in answers] == [202, 202, 429]
    assert "MAX_QUEUED_JOBS" in answers[2].json["detail"]
    api.work()
    assert api.submit().status_code == 202
