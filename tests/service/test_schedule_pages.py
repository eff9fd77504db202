import io
import re

import lxml.html
import pytest

from bootfit.service.http.access import COOKIE
from bootfit.service.schedules import scheduler
from bootfit.store.delivery_schema import deliveries
from bootfit.store.keys import Keys
from bootfit.store.schedule_schema import schedules
from tests.service.test_pulls import PULL, isolated_shop, shop  # noqa: F401
from tests.service.test_watching import run_on, table

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
SPEC = {"dataset": "d", "formula": "y ~ x", "replicates": 50}


def create(api, **fields):
    api.upload(name="d", table=table(100, slope=1))
    return api.post("/v1/schedules", json={"on_new_version": True, "spec": SPEC} | fields).location


def read(api, path):
    return lxml.html.fromstring(api.get(path.removeprefix("/v1")).text)


def text(api, path):
    return " ".join(read(api, path).text_content().split())


def save_analysis(api, schedule, **changes):
    form = read(api, f"{schedule}/spec").get_element_by_id("model-form")
    return api.post(form.action, data=dict(form.form_values()) | changes)


@on_sqlite
def test_every_address_follows_a_path_prefix(api, database):
    schedule = create(api).removeprefix("/v1")
    job = run_on(api, f"/v1{schedule}")["job"]
    dataset = api.get("/v1/datasets/d").json["id"]
    key, under = Keys(database).create("team"), {"base_url": "http://localhost/stats"}
    asked = api.get(schedule, headers={"Accept": "text/html"}, **under).location
    assert asked.startswith("/stats/sign-in?")
    entered = api.post(asked.removeprefix("/stats"), data={"key": key}, **under)
    assert entered.location == f"/stats{schedule}"
    assert api.get_cookie(COOKIE, path="/stats")
    lists = ("/", "/datasets", "/jobs", "/schedules", f"/datasets/{dataset}", f"/jobs/{job}")
    for path in (*lists, schedule, f"{schedule}/spec", f"{schedule}/edit"):
        page = api.get(path, **under)
        assert page.status_code == 200
        assert set(re.findall(r'="(/\w*)', page.text)) == {"/stats"}
    assert "localhost/stats/v1/jobs" in api.get(f"/jobs/{job}", **under).text
    api.post("/sign-out", **under)
    assert not api.get_cookie(COOKIE, path="/stats")


@on_sqlite
def test_the_page_leads_with_the_verdict_and_folds_runs_in_which_nothing_changed(api):
    schedule = create(api, on_new_version=False, cron="30 2 * * 1-5", watch={"x": 0})
    job, *_ = [run_on(api, schedule)["job"] for _ in range(4)]
    estimate = api.get(f"/v1/jobs/{job}").json["result"]["terms"][1]["estimate"]
    shown = float(read(api, schedule).xpath("//*[@class='verdict']//strong")[0].text)
    assert shown == pytest.approx(estimate, rel=1e-3)
    page = text(api, schedule)
    assert page.index("Decided: x is above 0") < page.index("At 02:30 on Monday through Friday (UTC)")
    assert "Nothing changed in 3 runs" in page


@on_sqlite
def test_the_formula_and_watch_change_together(api):
    schedule = create(api, watch={"x": 0.123456789012})
    run_on(api, schedule)
    assert read(api, f"{schedule}/spec").xpath("//*[@data-watchable]/*/@value") == [
        "(Intercept) = 0",
        "x = 0",
    ]
    save_analysis(api, schedule)
    api.post(f"{schedule}/edit".removeprefix("/v1"), data={"when": "version"})
    assert api.get(schedule).json["decided"] == ["x"]
    assert read(api, schedule).find_class("decided")

    refused = lxml.html.fromstring(save_analysis(api, schedule, formula="y ~ arm").text)
    assert refused.xpath("//*[@aria-invalid]/@name") == ["watch"]
    assert "Watch lists 'x', which the analysis does not give." in refused.text_content()
    assert save_analysis(api, schedule, formula="y ~ arm", watch="armc = 5").status_code == 303
    assert api.get(schedule).json["watch"] == {"armc": 5}
    assert not read(api, schedule).find_class("decided")
    assert "no longer counts" in text(api, schedule)


@on_sqlite
def test_versions_that_are_passed_over_on_resuming_are_no_failure(api):
    schedule = create(api)
    api.post(f"{schedule}/pause")
    for rows in (110, 120):
        api.upload(name="d", table=table(rows))
    api.post(f"{schedule}/resume")
    scheduler.fire_due(api.application.extensions["bootfit"])
    page = text(api, schedule)
    assert "skipped" in page
    assert "The last run" not in page


def test_a_receiver_that_is_down_shows_in_the_list_and_before_deleting(api, database):
    schedule = create(api)
    body = '{"type": "test", "text": "A test."}'
    ids = {"schedule_id": schedule.rpartition("/")[2], "workspace": 1, "hook": "chat", "created_at": 0}
    with database.write() as connection:
        connection.execute(schedules.update().values(notify='{"hook": "chat"}'))
        connection.execute(
            deliveries.insert(), ids | {"id": "m", "body": body, "state": "pending", "attempts": 1}
        )
    assert "notifications failing" in text(api, "/schedules")
    assert "1 notification has yet to be delivered" in text(api, schedule)
    database.change(deliveries.update().values(state="delivered").returning(deliveries.c.id))
    assert "notification" not in text(api, "/schedules") + text(api, schedule)


def test_jobs_are_found_however_spaced_and_outlive_their_version_and_schedule(api):
    def found(**query):
        return len(re.findall('href="/jobs/job_', api.get("/jobs", query_string=query).text))

    first = api.upload(name="Sales Q4", table=table(100)).json["id"]
    spec = SPEC | {"dataset": "Sales Q4", "formula": "y ~ x * arm"}
    api.post("/v1/jobs", json=spec)
    api.upload(name="Sales Q4", table=table(110))
    schedule = api.post("/v1/schedules", json={"on_new_version": True, "spec": spec}).location
    run_on(api, schedule)
    assert (api.delete(f"/v1/datasets/{first}").status_code, api.delete(schedule).status_code) == (204, 204)
    assert found(q="x*arm") == found(q="sales") == found(dataset="sales") == found(dataset="Sales Q4") == 2
    assert (found(), found(dataset="Q3"), found(dataset=first)) == (1, 0, 1)
    assert "from a deleted schedule" in text(api, "/jobs?scheduled=true")
    assert api.get("/v1/jobs?dataset=Sales").json["items"] == []


@on_sqlite
def test_a_pulled_dataset_is_read_again_and_warns_truly(shop):  # noqa: F811
    api = shop.api
    first = api.post("/datasets/pull", data=PULL | {"dataset": "d"}).location
    assert "has not changed" in text(api, api.post(f"{first}/pull").location)
    shop.change("INSERT INTO sales VALUES (30, 31)")
    shop.create()
    second = api.post(f"{first}/pull").location
    page = text(api, second)
    assert "25 rows" in page
    assert "last only until the next run" in page
    assert "reads sales from shop again" in page
    assert "go back" not in page
    rows = {"how": "append", "file": (io.BytesIO(b"x,y\n1,2\n"), "more.csv")}
    page = text(api, api.post(f"{second}/versions", data=rows).location)
    assert "will leave them out" in page
    assert "Read it again" in page
    shop.change("DROP TABLE sales")
    assert 'role="alert"' in api.post(f"{second}/pull").text
