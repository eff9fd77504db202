import pytest

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


@on_sqlite
def test_plots_and_the_report_outlive_the_dataset(api):
    job = api.run(name="<b>twelve")
    assert "&lt;b&gt;twelve, version 1" in api.get(f"{job}/report.html").text
    api.delete(f"/v1/datasets/{api.get(job).json['spec']['dataset']}")
    svg, png = api.get(f"{job}/plots/lines.svg"), api.get(f"{job}/plots/added-variable.png")
    assert (svg.mimetype, png.data[:4]) == ("image/svg+xml", b"\x89PNG")
    assert "default-src 'none'" in svg.headers["Content-Security-Policy"]
    assert "Did you mean 'residuals'?" in api.get(f"{job}/plots/residual.svg").json["detail"]
    assert api.get(f"{job}/plots/intervals.svg?page=2").status_code == 404
    assert api.get(f"{api.submit().location}/plots/intervals.svg").status_code == 409


@on_sqlite
def test_a_schedules_history_is_drawn_from_its_first_run(api):
    api.upload(name="twelve")
    spec = {"dataset": "twelve", "formula": "y ~ x", "replicates": 50}
    schedule = api.post("/v1/schedules", json={"cron": "0 0 1 1 *", "spec": spec}).location
    assert api.get(f"{schedule}/plots/history.svg").status_code == 409
    for _ in range(2):
        api.post(f"{schedule}/run")
        api.work()
        assert "(Intercept)" in api.get(f"{schedule}/plots/history.svg").text
    assert "(Intercept)" not in api.get(f"{schedule}/plots/history.svg?term=x").text


def test_the_browser_keeps_neither_a_page_nor_a_report(api):
    for path in ("/jobs", f"{api.run()}/report.html"):
        assert api.get(path).headers["Cache-Control"] == "no-store"


def test_a_finished_job_has_its_table_in_each_format(api):
    job = api.run()
    starts = {"csv": b"section,term,", "xlsx": b"PK", "md": b"|", "tex": b"\\begin{table}"}
    for suffix, start in starts.items():
        assert api.get(f"{job}/table.{suffix}").data.startswith(start)
    assert b"In parentheses" in api.get(f"{job}/table.md?uncertainty=sd").data
    assert api.get(f"{job}/table.csv?uncertainty=sd").status_code == 422
    assert api.get(f"{job}/table.doc").status_code == 404
