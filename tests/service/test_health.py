from prometheus_client.parser import text_string_to_metric_families

from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.store.activity import Activity
from bootfit.store.keys import Keys
from bootfit.workers.worker import Worker


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        " ".join([each.name.removeprefix("bootfit_"), *each.labels.values()]): each.value
        for family in families
        for each in family.samples
    }


def test_the_service_is_ready_while_a_worker_is_alive(api, database, store_settings):
    assert "No worker is alive" in api.get("/readyz").json["detail"]
    worker = Worker(database, store_settings, "worker")
    worker.renew()
    assert api.get("/readyz").json == {"status": "ready", "workers": 1}
    worker.leave()
    worker.renew()
    Activity(database).announce("vanished", -1)
    assert (api.get("/readyz").status_code, api.get("/healthz").status_code) == (503, 200)


def test_any_api_tells_the_same_totals_and_deleting_a_job_lowers_none(api, database, store_settings):
    api.delete(api.run(replicates=300))
    assert api.get(api.run(subset="x > 100")).json["status"] == "failed"
    api.submit(replicates=70)
    found = samples(create_app(Service(database, store_settings, lambda: None)).test_client())
    expected = {"queue_depth": 1, "jobs_running": 0, "queue_units": 1, "replicates_pending": 70}
    expected |= {"jobs_succeeded_total": 1, "replicates_total": 300, "job_wait_seconds_count": 2}
    assert {name: found[name] for name in expected} == expected
    assert sum(value for name, value in found.items() if name.startswith("jobs_failed")) == 1
    assert found["queue_oldest_seconds"] > 0
    assert found["job_wait_seconds_sum"] > 0


def test_metrics_need_a_key_and_name_nothing_of_a_workspace(api, database):
    api.run(name="payroll")
    Keys(database).create("finance")
    headers = {"Authorization": f"Bearer {Keys(database).create('other', read_only=True)}"}
    assert api.get("/metrics").status_code == 401
    text = api.get("/metrics", headers=headers).text
    assert "bootfit_jobs_succeeded_total 1" in text
    assert not any(name in text for name in ("payroll", "finance"))
