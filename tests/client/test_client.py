import subprocess
import sys

import httpx
import pandas as pd
import pytest

import bootfit
from bootfit import errors, example
from bootfit.contract.resources import Run
from tests.stats.toolkit import HOUSES

FRAME = HOUSES.assign(central_air=pd.Categorical(HOUSES.central_air, ["Y", "N"]))


@pytest.fixture
def client(address):
    with bootfit.Client(address) as client:
        yield client


@pytest.mark.parametrize("data", [FRAME, example.PATH], ids=["frame", "path"])
def test_a_server_gives_what_this_process_does(client, data, tmp_path):
    fields = {"seed": 1, "replicates": 300, "tests": ["area = 100"], "predict": FRAME[:2].drop(columns="w")}
    here, there = (fit(data, "price ~ area + central_air", **fields) for fit in (bootfit.fit, client.fit))
    assert here.result == there.result
    assert here.draws().equals(there.draws())
    assert here.draws().shape == (300, 3)
    assert list(here.table()) == ["estimate", "sd", "lower", "upper", "interval", "p_value"]
    assert here.table().index[2] == ("central_airN" if data is FRAME else "central_airY")
    assert here.table("predictions").prediction_upper.gt(here.table("predictions").upper).all()
    assert here.plot("lines")._repr_png_() == there.plot("lines")._repr_png_()
    assert "(Intercept)" in repr(there) and "<table>" in there._repr_html_()
    there.report(tmp_path / "report.html")
    assert "seed 1" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("formula", "fields", "kind", "message"),
    [
        ("price ~ aera", {}, errors.FormulaError, "Did you mean 'area'"),
        ("price ~ area", {"levl": 0.9}, errors.SpecError, "Did you mean 'level'"),
        ("price ~ log(fireplaces)", {}, errors.FitError, "not finite in row"),
        ("price ~ area", {"replicates": 10**9}, errors.LimitError, "MAX_REPLICATES"),
        ("price ~ area", {"delimiter": ";"}, errors.TableError, "does not apply"),
    ],
)
def test_a_mistake_raises_the_same_error_in_both(client, formula, fields, kind, message):
    for fit in (bootfit.fit, client.fit):
        with pytest.raises(kind, match=message):
            fit(FRAME, formula, **fields)


def test_a_job_is_submitted_listed_cancelled_and_deleted(client):
    job = client.submit(client.upload(example.PATH), "price ~ .", replicates=2_000_000)
    assert job.id in [each.id for each in client.jobs()]
    assert client.cancel(job).status == "cancelled"
    with pytest.raises(errors.CancelledError):
        client.wait(job.id)
    client.delete_job(job)
    with pytest.raises(errors.NotFoundError):
        client.job(job)


def test_a_schedule_follows_appended_rows(client):
    client.upload(FRAME[:200], "a/b ?")
    schedule = client.create_schedule("a/b ?", "price ~ area", cron="0 0 1 1 *", replicates=100)
    client.wait(client.run_now(schedule).job)
    assert client.append("a/b ?", FRAME[200:]).rows == client.describe("a/b ?").rows == len(FRAME)
    client.wait(client.run_now(schedule).job)
    assert next(client.runs(schedule)).changes.changed
    assert [point.dataset_version for point in client.history(schedule, "area").points] == [1, 2]
    assert client.pause(schedule).paused and not client.resume(schedule).paused
    client.delete_schedule(schedule)
    assert schedule.id not in [each.id for each in client.schedules()]


def test_running_now_waits_for_the_table_to_be_read(client, monkeypatch):
    fields = {"trigger": "manual", "job": None, "error": None, "dataset_version": None, "changes": None}
    reading = Run(scheduled_for="2026-01-01T00:00Z", status="running", pulling=True, **fields)
    later = Run(scheduled_for="2026-01-02T00:00Z", status="skipped", **fields)
    read = reading.model_copy(update={"pulling": False, "job": "job_1"})
    pages = iter([[reading], [later, read]])
    monkeypatch.setattr(client, "_make", lambda *_: reading)
    monkeypatch.setattr(client, "runs", lambda _: next(pages))
    assert client.run_now("sch_1") == read
    with pytest.raises(errors.NotFoundError, match="the run's error"):
        client.wait(later.job)


def test_a_lost_answer_is_retried_and_makes_nothing_twice(client, monkeypatch):
    send, losses = httpx.Client.send, []

    def lossy(*arguments, **options):
        response = send(*arguments, **options)
        if losses:
            raise losses.pop()
        return response

    monkeypatch.setattr(httpx.Client, "send", lossy)
    losses += [httpx.ReadError("lost")] * 2
    client.submit(example.PATH, "price ~ I(area + 1)", replicates=10)
    assert [job.spec.formula for job in client.jobs()].count("price ~ I(area + 1)") == 1
    losses.append(httpx.ReadError("lost"))
    client.upload(FRAME, "once")
    losses.append(httpx.ReadError("lost"))
    assert client.append("once", FRAME).version == client.dataset("once").version == 2


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import bootfit; bootfit.fit; bootfit.Client", {"flask", "celery", "sqlalchemy", "matplotlib"}),
        (
            "from bootfit.cli import main; main(['fit', '--help'], standalone_mode=False)",
            {"numpy", "pyarrow", "pandas"},
        ),
    ],
)
def test_only_what_is_needed_is_loaded(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert "bootfit.contract.spec" in loaded.split()
    assert not absent & set(loaded.split())


def test_every_section_has_a_table_and_draws(client):
    fields = {
        "models": {"m": "rooms ~ area", "y": "scale(price) ~ scale(area) + rooms * central_air"},
        "effects": [{"of": "central_air", "model": "y"}],
        "derived": {"indirect": "m$area * y$rooms", "middle": "median(price)"},
        "tests": ["indirect = 0"],
        "simultaneous": True,
    }
    here, there = (fit(FRAME, seed=1, replicates=100, **fields) for fit in (bootfit.fit, client.fit))
    for section in ("terms", "standardized", "effects", "derived"):
        assert here.table(section).equals(there.table(section))
        assert here.draws(section).equals(there.draws(section))
        assert there.draws(section).std().to_dict() == pytest.approx(there.table(section).sd.to_dict())
    assert there.table("tests").p_value["indirect = 0"] == there.table("derived").p_value["indirect"]
