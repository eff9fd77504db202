import errno
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bootfit.contract.resources import PulledDataset
from bootfit.errors import UnavailableError
from bootfit.service import sources
from bootfit.service.app import create_app
from bootfit.service.operations import Service
from bootfit.service.schedules import puller, scheduler
from bootfit.settings import Source
from bootfit.sources.export import export
from bootfit.store.keys import Keys
from bootfit.store.pulls import Pulls
from bootfit.store.schedule_schema import pulls, runs
from bootfit.workers.worker import Worker

on_sqlite = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
PULL = {"source": "shop", "table": "sales"}
SPEC = {"dataset": "d", "formula": "y ~ x", "replicates": 200}


class Shop:
    """A service with a SQLite source, and a schedule's calls to it."""

    def __init__(self, database, settings, folder):
        self._path, self._database, self._settings = folder / "shop.db", database, settings
        self.change("CREATE TABLE sales (x REAL, y REAL)")
        self.change(f"INSERT INTO sales VALUES {', '.join(f'({x}, {x + x * x % 5})' for x in range(24))}")
        self.start(f"sqlite:///{self._path}")

    def start(self, url, **settings):
        settings["sources"] = {"shop": Source(url=url, workspaces=("team",))}
        self.service = Service(self._database, self._settings.model_copy(update=settings), lambda: None)
        self.api = create_app(self.service).test_client()

    def change(self, script):
        with closing(sqlite3.connect(self._path)) as connection:
            connection.executescript(script)

    def create(self, **fields):
        return self.api.post("/v1/schedules", json={"cron": "0 0 * * *", "pull": PULL, "spec": SPEC} | fields)

    def pull_waiting(self):
        for thread in puller.Puller().start_waiting(self.service):
            thread.join()

    def runs(self, schedule):
        return self.api.get(f"{schedule}/runs").json["items"]

    def run(self, schedule):
        assert self.api.post(f"{schedule}/run").status_code == 202
        self.pull_waiting()
        return self.runs(schedule)[0]


@pytest.fixture
def isolated_shop(database, store_settings, tmp_path):
    return Shop(database, store_settings, tmp_path)


@pytest.fixture
def shop(isolated_shop, monkeypatch):
    """Reads in this process, which saves a second a pull."""

    def in_process(url, table, settings, sink, _):
        export(url, table, settings, 60, sink)

    monkeypatch.setattr(sources, "export_isolated", in_process)
    return isolated_shop


def test_only_changed_rows_make_a_version(shop):
    def pull(**headers):
        return shop.api.post("/v1/datasets", json=PULL | {"name": "d"}, headers=headers).json

    with ThreadPoolExecutor(3) as pool:
        asked = PulledDataset.parse(PULL | {"name": "d"})
        assert {each.version for each in pool.map(shop.service.pull_dataset, [asked] * 3)} == {1}
    first = pull(**{"Idempotency-Key": "k"})
    assert (first["version"], first["rows"], first["filename"]) == (1, 24, "shop:sales")
    shop.change("UPDATE sales SET rowid = -rowid")
    assert pull() == first
    shop.change("UPDATE sales SET y = 0.5 WHERE x = 20")
    assert pull(**{"Idempotency-Key": "k"}) == first
    assert pull()["version"] == 2


@on_sqlite
def test_the_page_says_when_the_last_change_is_of_an_earlier_spec(shop, database, store_settings):
    schedule = shop.create().location
    shop.run(schedule)
    shop.change("INSERT INTO sales VALUES (30, 31)")
    shop.run(schedule)
    Worker(database, store_settings, "test").drain(lambda: None)
    page = schedule.removeprefix("/v1")
    assert "<h2>The last change</h2>" in shop.api.get(page).text
    shop.api.patch(schedule, json={"spec": SPEC | {"subset": "x > 2"}})
    assert "The last change, under an earlier analysis" in shop.api.get(page).text


@on_sqlite
def test_each_run_reads_the_table_first(shop, database, store_settings):
    schedule = shop.create().location
    seed = shop.api.get(schedule).json["spec"]["seed"]
    waiting = shop.api.post(f"{schedule}/run").json
    assert (waiting["status"], waiting["pulling"], waiting["job"]) == ("running", True, None)
    assert "Reading the table" in shop.api.get(schedule.removeprefix("/v1")).text
    shop.pull_waiting()
    assert shop.run(schedule)["dataset_version"] == 1
    shop.change("INSERT INTO sales VALUES (30, 31)")
    scheduler.fire_due(shop.service, lambda: time.time() + 86_400)
    shop.pull_waiting()
    Worker(database, store_settings, "test").drain(lambda: None)
    grown, same, _ = shop.runs(schedule)
    assert (grown["trigger"], grown["dataset_version"], grown["changes"]["changed"]) == ("cron", 2, True)
    assert (same["status"], same["changes"]["changed"]) == ("succeeded", False)
    saved_again = shop.api.patch(schedule, json={"spec": SPEC}).json
    assert (saved_again["spec_revision"], saved_again["spec"]["seed"]) == (1, seed)


def test_an_edit_of_the_pull_starts_the_deciding_afresh(shop, database, store_settings):
    schedule = shop.create().location
    shop.change("CREATE TABLE returns AS SELECT x, -y AS y FROM sales")
    shop.run(schedule)
    assert shop.api.patch(schedule, json={"pull": PULL}).json["spec_revision"] == 1
    shop.api.patch(schedule, json={"pull": PULL | {"table": "returns"}})
    Worker(database, store_settings, "test").drain(lambda: None)
    assert shop.api.get(schedule).json["decided"] == []
    shop.run(schedule)
    Worker(database, store_settings, "test").drain(lambda: None)
    rows = [run["anytime"]["x"] for run in shop.runs(schedule)]
    assert [(row["side"], row["contradicted"]) for row in rows] == [("below", False), ("above", False)]


@on_sqlite
def test_what_has_no_meaning_is_refused(shop):
    schedule = shop.create().location
    assert shop.api.patch(schedule, json={"pull": None}).status_code == 404
    stored = shop.api.post("/v1/datasets", json=PULL).json["id"]
    for refusal, words in [
        (shop.create(cron=None, on_new_version=True), "Give it a `cron`"),
        (shop.api.patch(schedule, json={"on_new_version": True}), "Give it a `cron`"),
        (shop.create(spec=SPEC | {"dataset": stored}), "give the dataset's name"),
        (shop.create(spec=SPEC | {"dataset": "a/../b"}), "in an address"),
        (shop.create(spec=SPEC | {"formula": "y ~ (x"}), "open bracket"),
        (shop.create(pull=PULL | {"source": "shpo"}), "Did you mean 'shop'"),
        (shop.api.patch(schedule, json={"pull": PULL | {"source": "shpo"}}), "Did you mean 'shop'"),
    ]:
        assert words in refusal.json["detail"]
    shop.run(schedule)
    assert shop.api.patch(schedule, json={"pull": None, "on_new_version": True}).json["pull"] is None


@on_sqlite
def test_a_failure_is_the_runs_and_the_schedule_goes_on(shop, database):
    schedule = shop.create(watch={"z": 0}).location
    assert "'z'" in shop.run(schedule)["error"]["detail"]
    shop.api.patch(schedule, json={"watch": None, "pull": PULL | {"table": "gone"}})
    assert "no table or view 'gone'" in shop.run(schedule)["error"]["detail"]
    assert [(run.status, run.judged) for run in database.read(runs.select())] == [("failed", True)] * 2
    shop.api.patch(schedule, json={"pull": PULL})
    assert shop.run(schedule)["status"] == "queued"


@on_sqlite
def test_our_full_disk_is_a_507(shop, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(sources, "export_isolated", full)
    assert shop.api.post("/v1/datasets", json=PULL).status_code == 507
    assert shop.run(shop.create().location)["error"]["status"] == 507


@on_sqlite
def test_with_keys_a_source_is_its_workspaces_alone_even_at_a_run(shop, database):
    schedule = shop.create().location
    first, team = ({"Authorization": f"Bearer {Keys(database).create(name)}"} for name in ("first", "team"))
    assert shop.api.get("/v1/sources", headers=team).json == {"items": [{"name": "shop"}]}
    assert shop.api.post("/v1/datasets", json=PULL, headers=team).status_code == 201
    shop.api.environ_base["HTTP_AUTHORIZATION"] = first["Authorization"]
    assert shop.api.get("/v1/sources").json == {"items": []}
    assert shop.api.post("/v1/datasets", json=PULL).status_code == shop.create().status_code == 404
    assert "no source 'shop'" in shop.run(schedule)["error"]["detail"]


def test_pulling_runs_are_unfinished_and_are_leased_in_turn(shop, database):
    schedule = shop.create().location
    for day in range(1, 5):
        scheduler.fire_due(shop.service, lambda day=day: time.time() + day * 86_400)
    assert [run["status"] for run in shop.runs(schedule)] == ["skipped", "running", "running", "running"]
    store = Pulls(database, 60)
    [(run, _)] = store.waiting()
    with ThreadPoolExecutor(4) as pool:
        [stale] = filter(None, pool.map(store.claim, [run] * 4))
    assert store.waiting() == []
    database.change(pulls.update().values(expires_at=0).returning(pulls.c.run))
    shop.pull_waiting()
    with pytest.raises(UnavailableError), database.write() as connection:
        store.hold(connection, stale)
    database.change(pulls.update().values(attempts=puller.MAX_ATTEMPTS).returning(pulls.c.run))
    shop.pull_waiting()
    assert [run["status"] for run in shop.runs(schedule)] == ["skipped", "running", "failed", "queued"]
    shop.api.delete(schedule)
    assert not database.read(pulls.select())


@on_sqlite
def test_a_process_of_its_own_reads_and_tells_no_password(
    isolated_shop, postgres_server, monkeypatch, caplog
):
    shop = isolated_shop
    assert shop.api.post("/v1/datasets", json=PULL).json["rows"] == 24
    # The server's refusal quotes the database's name, which here is the password too.
    shop.start(f"{postgres_server.replace('@', ':hunter%212@')}/hunter%212")
    monkeypatch.setenv("PGOPTIONS", "not for a source")
    error = shop.run(shop.create().location)["error"]
    assert (error["status"], 'database "***" does not exist' in error["detail"]) == (424, True), error
    assert "hunter" not in error["detail"] + caplog.text


@on_sqlite
def test_a_server_that_hangs_is_given_up_on(isolated_shop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://u@127.0.0.1:{silent.getsockname()[1]}/d"
        isolated_shop.start(url, max_pull_seconds=0.3)
        assert "MAX_PULL_SECONDS" in isolated_shop.api.post("/v1/datasets", json=PULL).json["detail"]
        isolated_shop.start(url)
        schedule = isolated_shop.create().location
        isolated_shop.service.sources.stop()
        assert isolated_shop.run(schedule)["pulling"]


@on_sqlite
def test_a_slow_source_takes_only_a_few_threads(shop, monkeypatch):
    arrived, go = threading.Semaphore(0), threading.Event()

    def slowly(url, table, settings, sink, _):
        arrived.release()
        go.wait()
        export(url, table, settings, 60, sink)

    monkeypatch.setattr(sources, "export_isolated", slowly)
    with ThreadPoolExecutor(sources.MAX_PULLS_PER_SOURCE) as pool:
        for _ in range(sources.MAX_PULLS_PER_SOURCE):
            pool.submit(shop.service.pull_dataset, PulledDataset.parse(PULL))
            assert arrived.acquire(timeout=60)
        refusal = shop.api.post("/v1/datasets", json=PULL)
        go.set()
    assert refusal.status_code == 429


@on_sqlite
def test_the_pages_pull_and_offer_the_same_table_to_a_schedule(shop):
    assert "Read the table" in shop.api.get("/").text
    assert "Did you mean" in shop.api.post("/datasets/pull", data=PULL | {"table": "sale"}).text
    assert shop.api.post("/datasets/pull", data=PULL).status_code == 303
    job = shop.api.post("/v1/jobs", json=SPEC | {"dataset": "sales"}).json["id"]
    assert 'value="sales"' in shop.api.get(f"/jobs/{job}/schedule").text
    page = shop.api.post(f"/jobs/{job}/schedule", data=PULL | {"when": "0 6 * * *"}).location
    assert shop.api.get(f"/v1{page}").json["pull"] == PULL
    assert 'value="shop" selected' in shop.api.get(f"{page}/edit").text
    shop.api.post(f"{page}/edit", data={"when": "0 6 * * *"})
    assert shop.api.get(f"/v1{page}").json["pull"] is None
