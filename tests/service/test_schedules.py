import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from bootfit.cli import main
from bootfit.service.datasets import SentFile
from bootfit.service.operations import Service
from bootfit.service.schedules import scheduler
from bootfit.store import pruning
from bootfit.store.schema import chunks

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
SPEC = {"dataset": "d", "formula": "y ~ x", "replicates": 200, "derived": {"twice": "2 * x"}}


def table(slope, groups="ab"):
    rows = (f"{slope * x + (-1) ** x * (1 + x % 3)},{x},{groups[x // 2 % len(groups)]}\n" for x in range(24))
    return f"y,x,g\n{''.join(rows)}".encode()


@pytest.fixture
def service(api):
    api.upload(name="d", table=table(0))
    return api.application.extensions["bootfit"]


def create(api, **fields):
    created = api.post("/v1/schedules", json={"name": "n", "cron": "0 0 * * *", "spec": SPEC} | fields)
    assert created.status_code == 201, created.json
    return created.location


def runs(api, schedule):
    return api.get(f"{schedule}/runs").json["items"]


def days_on(days):
    return lambda: time.time() + days * 86_400


def test_many_processes_catch_up_once(api, service):
    schedule = create(api)
    first = api.get(schedule).json["next_run_at"]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: scheduler.fire_due(service, days_on(10)), range(12)))
    assert [run["scheduled_for"] for run in runs(api, schedule)] == [first]
    assert len(api.get("/v1/jobs").json["items"]) == 1


def test_slow_runs_and_a_full_queue_are_skipped_and_a_pause_fires_nothing(api, service):
    schedule = create(api)
    for day in range(1, 5):
        scheduler.fire_due(service, days_on(day))
    assert [run["status"] for run in runs(api, schedule)] == ["skipped", "queued", "queued", "queued"]
    assert api.post(f"{schedule}/pause").json["next_run_at"] is None
    service.settings = service.settings.model_copy(update={"max_queued_jobs": 3})
    other = create(api)
    scheduler.fire_due(service, days_on(9))
    assert len(runs(api, schedule)) == 4
    assert "MAX_QUEUED_JOBS" in runs(api, other)[0]["error"]["detail"]
    assert api.post(f"{other}/run").status_code == 429
    assert api.post(f"{schedule}/resume").json["next_run_at"]


def test_changes_pass_over_failures_and_outlive_their_jobs(api, service):
    schedule = create(api, cron=None, on_new_version=True, spec=SPEC | {"formula": "y ~ x + g"})
    api.post(f"{schedule}/run")
    for version in (table(0), b"y,z\n1,2\n", table(3, "ac")):
        api.upload(name="d", table=version)
    for _ in range(5):
        scheduler.fire_due(service)
    api.work()
    jobs = [api.get(f"/v1/jobs/{job['id']}").json for job in api.get("/v1/jobs").json["items"]]
    for job in jobs:
        api.delete(f"/v1/jobs/{job['id']}")
    moved, failed, same, first = runs(api, schedule)
    assert (first["changes"], same["changes"]["changed"], moved["job"]) == (None, False, None)
    assert (failed["status"], failed["dataset_version"]) == ("failed", 3)
    assert "'x'" in failed["error"]["detail"]
    changes = moved["changes"]
    assert (changes["since_version"], changes["added"], changes["removed"]) == (2, ["gc"], ["gb"])
    slopes = [job["result"]["terms"][1]["estimate"] for job in reversed(jobs)]
    slope = changes["terms"][1]
    assert [slope["old"]["estimate"], slope["new"]["estimate"], slope["zero"]] == [
        *slopes[1:],
        "now_excluded",
    ]
    assert changes["derived"][0]["difference"] == pytest.approx(6)
    assert api.get(f"{schedule}/runs?limit=1").json["items"] == [moved]
    assert [point["estimate"] for point in api.get(f"{schedule}/history?term=x").json["points"]] == slopes
    assert len(api.get(f"{schedule}/history").json["points"]) == 12
    assert api.get(f"{schedule}/history?term=%00").status_code == 404


def test_versions_wait_their_turn_and_a_resume_runs_the_newest(api, service):
    schedule = create(api, cron=None, on_new_version=True)
    for _ in range(4):
        api.upload(name="d", table=table(1))
        scheduler.fire_due(service)
    assert len(runs(api, schedule)) == 3
    api.work()
    scheduler.fire_due(service)
    api.post(f"{schedule}/pause")
    for _ in range(2):
        api.upload(name="d", table=table(1))
        scheduler.fire_due(service)
    api.post(f"{schedule}/resume")
    scheduler.fire_due(service)
    assert [run["dataset_version"] for run in runs(api, schedule)] == [7, 6, 5, 4, 3, 2]
    assert [run["status"] for run in runs(api, schedule)[:2]] == ["queued", "skipped"]


def test_keep_frees_old_runs_and_their_versions(api, service):
    api.upload(name="d", table=table(1))
    schedule = create(api, keep=1)
    for slope in (2, 3):
        api.post(f"{schedule}/run")
        api.upload(name="d", table=table(slope))
    api.work()
    scheduler.tidy(service)
    new, old = (f"/v1/jobs/{run['job']}" for run in runs(api, schedule))
    assert [api.get(f"{job}/replicates.csv").status_code for job in (new, old)] == [200, 410]
    assert [bool(job["pruned_at"]) for job in api.get("/v1/jobs").json["items"]] == [False, True]
    assert api.get(old).json["result"]
    assert [each["version"] for each in api.get("/v1/datasets").json["items"]] == [4, 3, 1]


def test_neither_pruning_nor_deleting_takes_what_is_needed(api, service, database):
    pinned = api.get("/v1/datasets/d").json["id"]
    create(api, spec=SPEC | {"dataset": pinned})
    api.run(name="d")
    api.submit(name="d")
    api.upload(name="d")
    only = api.upload(name="e").location
    schedule = create(api, spec=SPEC | {"dataset": "e"})
    assert pruning.prune(database, time.time() - 60) == pruning.Pruned(0, 0)
    assert pruning.prune(database, time.time()) == pruning.Pruned(1, 1)
    assert not database.read(chunks.select())
    assert [each["version"] for each in api.get("/v1/datasets").json["items"]] == [1, 4, 3, 1]
    assert [api.delete(each).status_code for each in (f"/v1/datasets/{pinned}", only)] == [409, 409]
    assert [api.delete(each).status_code for each in (schedule, only)] == [204, 204]


@on_sqlite
def test_the_prune_command_reads_an_age(api, store_settings):
    job = api.run()
    command = CliRunner(env={"BOOTFIT_HOME": str(store_settings.home)})
    for age, exit_code, status in (("3m", 2, 200), ("1h", 0, 200), ("0s", 0, 410)):
        assert command.invoke(main, ["prune", "--older-than", age]).exit_code == exit_code
        assert api.get(f"{job}/replicates.parquet").status_code == status


def test_appends_from_several_processes_lose_no_rows(api, service, database, store_settings):
    def append(x):
        rows = SentFile(io.BytesIO(f"g,x,y\na,{x},1\n".encode()), "rows.csv")
        return Service(database, store_settings, lambda: None).append_rows("d", rows).version

    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(append, range(5))) == [2, 3, 4, 5, 6]
    assert api.post("/v1/datasets/d/rows", json=[{"x": 1, "y": 2, "g": None}]).json["rows"] == 30
    not_json = api.post("/v1/datasets/d/rows", data="g,x,y\na,1,2\n", content_type="application/json")
    assert "not JSON records" in not_json.json["detail"]


@on_sqlite
def test_a_bad_schedule_is_refused(api, service):
    crons = [
        "",
        "61 * * * *",
        "0 0 30 2 *",
        "0 0 */31 2 1#5",
        "\0",
        "0 0 * * 1#2/2",
        "9" * 5000,
        "0 0 L/2-3 * *",
        None,
    ]
    faults = [{"cron": cron} for cron in crons] + [
        {"timezone": zone} for zone in ("../x", "\0", "Europe", "")
    ]
    faults += [
        {"name": "\0"},
        {"keep": 10**30},
        {"keep": 0},
        {"on_new_version": True},
        {"spec": {"formula": "y ~ x"}},
    ]
    for fault in faults:
        refused = api.post("/v1/schedules", json={"cron": "* * * * *", "spec": SPEC} | fault)
        assert refused.status_code == 422, fault


@on_sqlite
def test_the_scheduler_outlives_a_database_that_is_down(api, service, monkeypatch):
    create(api, cron="* * * * * *")
    monkeypatch.setattr(scheduler, "FAILURE_PAUSE", 0)
    failed, rung = threading.Event(), threading.Event()

    def down(_):
        failed.set()
        raise sa.exc.OperationalError("", None, OSError("down"))

    with scheduler.running(Service(service.database, service.settings, rung.set)):
        with monkeypatch.context() as outage:
            outage.setattr(service.database, "read", down)
            assert failed.wait(10)
        assert rung.wait(10)


def test_an_effect_has_a_history(api, service):
    effects = [{"of": "x", "values": [0, 2]}, {"of": "x", "values": [0, 2], "among": "g == 'a'"}]
    schedule = create(api, spec=SPEC | {"formula": "y ~ x * g", "effects": effects})
    for slope in (1, 4):
        api.upload(name="d", table=table(slope))
        api.post(f"{schedule}/run")
        api.work()
    assert [each["difference"] for each in runs(api, schedule)[0]["changes"]["effects"]] == pytest.approx(
        [6, 6]
    )
    old, new = api.get(f"{schedule}/history", query_string={"term": "x: 2 - 0"}).json["points"]
    assert new["estimate"] - old["estimate"] == pytest.approx(6)
