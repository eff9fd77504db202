import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sa

from bootfit.contract.spec import Spec
from bootfit.errors import ConflictError, NotFoundError
from bootfit.stats.job.stages import Plan, Stage
from bootfit.stats.names import REPLICATES
from bootfit.store.commits import commit
from bootfit.store.database import UNAVAILABLE, Database
from bootfit.store.datasets import Datasets, spooled
from bootfit.store.jobs import Jobs, Recipe
from bootfit.store.leases import Leases
from bootfit.store.receipts import Idempotency
from bootfit.tables.table import Profile

SPEC = Spec(formula="y ~ x", seed=1)


def upload(name=None):
    return spooled(name, "table.csv", Profile(rows=0, columns=[], preview=[]), [b"one", b"two"])


def submit(database, once=None):
    with upload() as table:
        return Jobs(database, 1).submit(Recipe(SPEC, table.id, 1), once, table)


def planned(database, chunks):
    job_id = submit(database)
    commit(database, take(database), Plan(SPEC, (Stage(REPLICATES, 0, 10 * chunks, 10),)), 0)
    return job_id


def take(database, holder="worker", seconds=60, **options):
    return Leases(database, holder, seconds).take(**options)


def finish(database, unit):
    commit(database, unit, {"draws": np.array(unit.draws)}, 0.5)


def test_threads_that_race_get_each_chunk_once_and_one_summary(database):
    job_id = planned(database, 40)

    def work(holder):
        taken = []
        while unit := take(database, holder):
            taken.append((unit.step, unit.start))
            if unit.step == "run":
                finish(database, unit)
        return taken

    with ThreadPoolExecutor(4) as pool:
        taken = sorted(unit for units in pool.map(work, "abcd") for unit in units)
    assert taken == [*(("run", start) for start in range(0, 400, 10)), ("summarise", 0)]
    stored = [chunk["draws"] for chunk in Jobs(database, 1).outputs(job_id, REPLICATES)]
    assert np.concatenate(stored).tolist() == list(range(400))


def test_a_chunk_committed_twice_counts_once(database):
    job_id = planned(database, 2)
    unit = take(database)
    finish(database, unit)
    finish(database, unit)
    assert Jobs(database, 1).get(job_id).progress.model_dump() == {"done": 10, "total": 20}
    assert take(database).job_seconds == 0.5
    assert take(database) is None


def test_a_plan_with_no_stages_goes_to_its_summary(database):
    planned(database, 0)
    assert take(database).step == "summarise"


def test_a_further_plan_adds_to_the_total(database):
    job_id = planned(database, 1)
    finish(database, take(database))
    commit(database, take(database), Plan(SPEC, (Stage(REPLICATES, 10, 30, 10), Stage("test", 0, 5, 5))), 0)
    for _ in range(3):
        finish(database, take(database))
    assert Jobs(database, 1).get(job_id).progress.model_dump() == {"done": 30, "total": 30}
    assert take(database).step == "summarise"


def test_a_new_job_passes_a_long_one_unless_the_oldest_is_asked_for(database):
    long = planned(database, 5)
    take(database)
    new = submit(database)
    assert take(database, oldest=True).job_id == long
    unit = take(database)
    assert unit.job_id == new
    assert unit.oldest_waiting < unit.id


def test_only_a_lease_that_is_not_renewed_expires_and_its_unit_becomes_suspect(database):
    planned(database, 2)
    kept, lost = take(database, seconds=0.01), take(database, seconds=0.01)
    leases = Leases(database, "worker", 60)
    leases.renew([kept.id])
    time.sleep(0.03)
    leases.reclaim_expired()
    again = take(database, "other")
    assert (again.id, again.suspect) == (lost.id, True)
    assert take(database, "other") is None


@pytest.mark.parametrize("store_settings", ["postgres"], indirect=True)
def test_a_worker_frozen_inside_a_commit_holds_up_its_job_for_one_lease(database, store_settings):
    job_id = planned(database, 2)
    frozen = Database(store_settings.model_copy(update={"lease_seconds": 0.2}), for_worker=True)
    with ThreadPoolExecutor() as pool, pytest.raises(UNAVAILABLE), frozen.write() as connection:
        connection.execute(sa.text("UPDATE jobs SET done = 1000"))
        pool.submit(finish, database, take(database)).result(timeout=20)
    assert Jobs(database, 1).get(job_id).progress.done == 10


def test_handing_back_blames_nothing_and_frees_only_the_holders_units(database):
    planned(database, 2)
    mine, _ = take(database), take(database, "other")
    Leases(database, "worker", 60).hand_back()
    again = take(database)
    assert (again.id, again.suspect) == (mine.id, False)
    assert take(database) is None


def test_a_chunk_that_ends_after_a_cancel_is_dropped(database):
    job_id = planned(database, 3)
    unit = take(database)
    Jobs(database, 1).cancel(job_id)
    finish(database, unit)
    assert Jobs(database, 1).get(job_id).status == "cancelled"
    assert list(Jobs(database, 1).outputs(job_id, REPLICATES)) == []
    assert take(database) is None


def test_racing_submissions_with_one_key_store_one_job_and_one_dataset(database):
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: submit(database, Idempotency("key", "body")), range(6)))
    assert len(ids) == len(Datasets(database, 1).page(None, 10).items) == 1


def test_a_dataset_is_kept_while_a_job_needs_it(database):
    job_id = submit(database)
    dataset_id = Jobs(database, 1).recipe(job_id).dataset_id
    with pytest.raises(ConflictError, match=job_id):
        Datasets(database, 1).delete(dataset_id)
    Jobs(database, 1).cancel(job_id)
    Datasets(database, 1).delete(dataset_id)
    assert database.read(sa.text("SELECT * FROM parts")) == []
    with pytest.raises(NotFoundError):
        Jobs(database, 1).submit(Recipe(SPEC, dataset_id, 1))


def test_a_version_is_never_given_twice(database):
    def add(_):
        with upload("homes") as table:
            return Datasets(database, 1).add(table).version

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, range(4))) == [1, 2, 3, 4]
    Datasets(database, 1).delete(Datasets(database, 1).get("homes").id)
    assert add(None) == 5


@pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)
def test_the_work_of_a_job_does_not_grow_with_the_jobs_stored(database):
    def instructions():
        """Those of SQLite's virtual machine, for a submission, leases, a commit, a poll and a list."""
        counted, jobs = [], Jobs(database, 1)
        with database.engine.connect() as connection:
            connection.connection.set_progress_handler(lambda: counted.append(1), 1)
        job_id = planned(database, 2)
        finish(database, take(database))
        Leases(database, "worker", 1).reclaim_expired()
        jobs.unfinished([job_id])
        jobs.page(None, 1)
        jobs.cancel(job_id)
        return len(counted)

    few = instructions()
    fill = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO jobs
            (id, workspace, finished_at, dataset_id, status,
             done, total, open_units, seconds, draws_version, created_at, spec)
        SELECT i, 1, 1, dataset_id, status, 0, 0, 0, 0, 1, 0, spec FROM n, (SELECT * FROM jobs LIMIT 1)
    """
    with database.write() as connection:
        connection.execute(sa.text(fill))
    assert 0 < instructions() < 1.2 * few
