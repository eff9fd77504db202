import io
import re
import threading

import numpy as np
import pandas as pd
import pytest

from bootfit.errors import NotFoundError
from bootfit.service import downloads

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


def replicates(api, job):
    return pd.read_csv(io.BytesIO(api.get(f"{job}/replicates.csv").data))


def test_a_job_on_a_named_dataset_gives_rs_estimates_and_its_spec_repeats_it(api):
    api.upload(name="twelve", table=b"x,y\n1,1\n2,3\n3,2\n")
    dataset = api.upload(name="twelve").json
    assert (dataset["version"], dataset["rows"], dataset["preview"][0]) == (2, 12, {"x": 1, "y": 2, "g": "a"})
    submitted = api.post("/v1/jobs", json={"dataset": "twelve", "formula": "y ~ x", "replicates": 300})
    assert (submitted.status_code, submitted.json["status"]) == (202, "queued")
    api.work()
    job = api.get(submitted.location).json
    assert (job["spec"]["dataset"], job["progress"]) == (dataset["id"], {"done": 300, "total": 300})
    estimates = [term["estimate"] for term in job["result"]["terms"]]
    assert estimates == pytest.approx([-0.166667, 1.115385], abs=1e-6)
    again = api.post("/v1/jobs", json=job["spec"])
    api.work()
    assert api.get(again.location).json["result"] == job["result"]


def test_the_downloads_the_covariance_and_a_replay_agree(api, monkeypatch):
    monkeypatch.setattr(downloads, "BATCH_BYTES", 1)
    job = api.run()
    table = replicates(api, job)
    assert table.replicate.tolist() == list(range(1, 201))
    assert table.equals(pd.read_parquet(io.BytesIO(api.get(f"{job}/replicates.parquet").data)))
    np.testing.assert_allclose(api.get(f"{job}/covariance").json["matrix"], table.iloc[:, 1:].cov())
    resample = api.get(f"{job}/resamples/200").json
    slope, _ = np.polyfit(resample["rows"], resample["response"], 1, w=np.sqrt(resample["weights"]))
    assert slope == pytest.approx(table.x.iloc[-1])
    assert [api.get(f"{job}/resamples/{k}").status_code for k in (0, 201, "one")] == [404, 404, 422]


@on_sqlite
def test_a_coefficient_that_is_not_estimable_is_an_empty_cell(api):
    lines = api.get(f"{api.run(formula='y ~ x + I(2 * x)')}/replicates.csv").text.splitlines()
    assert all(line.endswith(",") for line in lines[1:])


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", " =x"])
def test_a_heading_cannot_run_in_a_spreadsheet(name):
    assert b"".join(downloads.as_csv(downloads.Replicates([name], 0, []))).decode() == f"replicate,'{name}\n"


@on_sqlite
def test_a_download_breaks_off_when_its_job_is_deleted(api):
    job = api.run()
    download = api.get(f"{job}/replicates.csv")
    api.delete(job)
    with pytest.raises(NotFoundError):
        download.get_data()


@on_sqlite
def test_a_term_called_replicate_keeps_a_column_of_its_own(api):
    job = api.run(table=b"replicate,y\n1,2\n2,1\n3,5\n4,4\n5,9\n", formula="y ~ replicate")
    assert list(replicates(api, job)) == ["replicate", "(Intercept)", "`replicate`"]


def test_a_finished_job_outlives_its_dataset_but_cannot_be_replayed(api):
    job = api.run()
    assert api.get(f"{job}/resamples/1").status_code == 200
    assert api.delete(f"/v1/datasets/{api.get(job).json['spec']['dataset']}").status_code == 204
    assert len(replicates(api, job)) == 200
    refusal = api.get(f"{job}/resamples/1")
    assert (refusal.status_code, "deleted" in refusal.json["detail"]) == (409, True)


def test_cancel_and_delete(api):
    finished, queued = api.run(), api.submit().location
    assert [api.post(f"{queued}/cancel").json["status"] for _ in range(2)] == ["cancelled"] * 2
    assert api.get(f"{queued}/replicates.csv").status_code == 409
    assert api.post(f"{finished}/cancel").status_code == 409
    assert [api.delete(finished).status_code, api.get(finished).status_code] == [204, 404]


def test_pages_go_from_newest_to_oldest(api):
    ids = [api.submit().json["id"] for _ in range(3)]
    first = api.get("/v1/jobs?limit=2").json
    second = api.get(f"/v1/jobs?limit=2&cursor={first['next']}").json
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None


@on_sqlite
def test_a_blank_field_is_absent(api):
    column, _ = api.upload(table=b"x,y\n1,2\nNA,3\n", missing="", name="").json["columns"]
    assert (column["type"], column["missing"]) == ("number", 1)


@on_sqlite
def test_the_etag_holds_until_the_job_changes(api):
    job = api.submit().location
    known = {"If-None-Match": api.get(job).headers["ETag"]}
    assert api.get(job, headers=known).status_code == 304
    api.work()
    assert api.get(job, headers=known).status_code == 200


def test_an_idempotency_key_gives_one_job_and_refuses_another_body(api):
    key = {"Idempotency-Key": "nightly"}
    assert api.submit(headers=key, seed="").json["id"] == api.submit(headers=key, seed="").json["id"]
    assert api.submit(headers=key, seed=2).status_code == 422
    assert api.submit(headers=key, seed="", table=b"x,y\n1,1\n2,3\n3,2\n").status_code == 422
    assert len(api.get("/v1/datasets").json["items"]) == 1


@on_sqlite
def test_a_long_poll_ends_with_its_job(api):
    job = api.submit().location
    threading.Timer(0.1, api.work).start()
    assert api.get(f"{job}?wait=60").json["status"] == "succeeded"


@on_sqlite
def test_the_schema_has_every_route_and_resolves_and_its_page_loads(api):
    schema = api.get("/openapi.json")
    routes = {rule.rule for rule in api.application.url_map.iter_rules() if rule.rule.startswith("/v1")}
    assert {re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule) for rule in routes} <= set(schema.json["paths"])
    named = set(re.findall(r'"#/components/schemas/(\w+)"', schema.text))
    assert {"Spec", "Problem"} <= named <= set(schema.json["components"]["schemas"])
    assets = re.findall(r'"(docs/\S+)"', api.get("/docs").text)
    assert [api.head(f"/{asset}").status_code for asset in assets] == [200, 200]


def test_a_job_answers_intervals_derived_quantities_predictions_and_tests(api):
    location = api.run(
        cluster="g",
        wild_weights="rademacher",
        intervals="jackknife, inverted, bca",
        derived='{"double": "2 * x"}',
        predict='[{"x": 6.5}]',
        tests='[{"hypothesis": "x = 0"}]',
    )
    job = api.get(location).json
    result = job["result"]
    assert result["derived"][0]["intervals"]["jackknife"]["lower"] == pytest.approx(2 * 0.818402, abs=2e-6)
    assert result["predictions"][0]["estimate"] == pytest.approx(85 / 12)
    assert (result["tests"][0]["p_value"], result["tests"][0]["exact"]) == (2 / 16, True)
    again = api.post("/v1/jobs", json=job["spec"])
    api.work()
    assert api.get(again.location).json["result"] == result
    assert api.submit(scheme="block", intervals="bca").status_code == 422


def test_each_sections_replicates_are_downloaded_under_its_names(api):
    job = api.run(effects="x", derived='{"centre": "mean(y)"}')
    result = api.get(job).json["result"]
    for section in ("effects", "derived"):
        header, *lines = api.get(f"{job}/replicates.csv?of={section}").text.splitlines()
        (row,), values = result[section], [float(line.split(",")[1]) for line in lines]
        assert (header, len(values)) == (f"replicate,{row['term']}", 200)
        assert sum(values) / 200 == pytest.approx(row["estimate"] + row["bias"])
    assert "It has terms, effects, derived" in api.get(f"{job}/replicates.csv?of=predictions").json["detail"]
