import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.service.datasets import SentFile
from bootfit.service.operations import Service
from bootfit.stats.job import steps
from bootfit.stats.job.stages import Plan, Stage
from bootfit.stats.names import REPLICATES
from bootfit.store import commits
from bootfit.store.leases import Leases
from bootfit.workers import upkeep
from bootfit.workers import worker as worker_module
from bootfit.workers.studies import Studies
from bootfit.workers.worker import MAX_ATTEMPTS, MAX_REFUSALS, Worker

pytestmark = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)


class Death(BaseException):
    """Stands for the end of the process: nothing catches it, and the lease stays."""


def die(*_):
    raise Death


@pytest.fixture
def submit(database, store_settings):
    def submit():
        with (Path(__file__).parents[1] / "data" / "twelve.csv").open("rb") as stream:
            return service.submit(Spec(formula="y ~ x", replicates=100), SentFile(stream, "twelve.csv"))

    service = Service(database, store_settings, lambda: None)
    return submit


@pytest.fixture
def worker(database, store_settings):
    return Worker(database, store_settings, "worker")


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def drain(worker):
    worker.drain(lambda: None)


def test_a_job_that_kills_its_worker_fails_and_takes_no_other(worker, submit, monkeypatch):
    poisonous, innocent = submit(), submit()
    get, deaths = worker.studies.get, 0
    monkeypatch.setattr(worker.studies, "get", lambda job_id: die() if job_id == poisonous else get(job_id))
    while worker.leases.any_free():
        try:
            drain(worker)
        except Death:
            deaths += 1
            worker.leases.reclaim_own()
    assert deaths == 1 + MAX_ATTEMPTS
    assert "worker died" in worker.jobs.get(poisonous).error.detail
    assert worker.jobs.get(innocent).status == "succeeded"


def test_a_suspect_runs_alone(database, worker, submit, monkeypatch):
    for _ in range(4):
        submit()
    plan, seen = steps.plan, []

    def slow_plan(study):
        time.sleep(0.05)
        seen.append([unit.suspect for unit in worker.running()])
        return plan(study)

    monkeypatch.setattr(steps, "plan", slow_plan)
    dead = Leases(database, "dead", 60)
    dead.take()
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(drain, worker)
        time.sleep(0.02)
        dead.reclaim_own()
        list(pool.map(drain, [worker] * 2))
        first.result()
    assert [True] in seen
    assert all(running == [True] for running in seen if True in running)


def test_a_fault_in_a_step_fails_the_job_without_telling_its_insides(worker, submit, monkeypatch):
    job_id = submit()
    monkeypatch.setattr(steps, "run", lambda *_: {}["secret"])
    drain(worker)
    job = worker.jobs.get(job_id)
    assert (job.status, job.error.status, "secret" in job.error.detail) == ("failed", 500, False)


def test_a_job_is_not_computed_with_other_draws(worker, submit, monkeypatch):
    job_id = submit()
    monkeypatch.setattr(steps, "DRAWS_VERSION", steps.DRAWS_VERSION + 1)
    drain(worker)
    assert "other resamples" in worker.jobs.get(job_id).error.detail


def test_a_job_of_many_chunks_stops_at_its_time_limit(worker, submit, monkeypatch):
    job_id = submit()
    spec = worker.jobs.recipe(job_id).spec
    worker.settings = worker.settings.model_copy(update={"max_job_seconds": 0.1})
    monkeypatch.setattr(steps, "plan", lambda _: Plan(spec, (Stage(REPLICATES, 0, 100, 1),)))
    monkeypatch.setattr(steps, "run", lambda *_: compute(0.02) or {})
    drain(worker)
    assert "BOOTFIT_MAX_JOB_SECONDS" in worker.jobs.get(job_id).error.detail


@pytest.mark.parametrize(
    ("limit", "suspect", "status"),
    [
        ("max_worker_bytes", True, "failed"),
        ("max_worker_bytes", False, "queued"),
    ],
)
def test_a_limit_ends_the_process_and_blames_only_a_known_cause(
    worker, submit, monkeypatch, limit, suspect, status
):
    job_id = submit()
    if suspect:
        worker.leases.take()
        worker.leases.reclaim_own()
    unit = worker.leases.take()
    worker.settings = worker.settings.model_copy(update={limit: 1})
    monkeypatch.setattr(worker, "running", lambda: {unit: 2.0})
    monkeypatch.setattr(upkeep, "_end", die)
    with pytest.raises(Death):
        upkeep.enforce_limits(worker)
    job = worker.jobs.get(job_id)
    assert job.status == status
    assert job.error is None or limit.upper() in job.error.detail


@pytest.mark.parametrize(("spend", "status"), [(time.sleep, "succeeded"), (compute, "failed")])
def test_waiting_does_not_count_against_the_time_limit(worker, submit, monkeypatch, spend, status):
    submit()
    drain(worker)  # The kernels are compiled.
    job_id, plan, seen = submit(), steps.plan, []

    def slow_plan(study):
        spend(0.6)
        seen.extend(map(worker.computed, worker.running()))
        return plan(study)

    worker.settings = worker.settings.model_copy(update={"max_job_seconds": 0.5})
    monkeypatch.setattr(steps, "plan", slow_plan)
    drain(worker)
    assert (worker.jobs.get(job_id).status, seen[0] > 0.5) == (status, status == "failed")


@pytest.mark.parametrize("has_thread_clocks", [True, False])
def test_the_time_limit_sees_a_step_that_is_under_way(worker, submit, monkeypatch, has_thread_clocks):
    if not has_thread_clocks:
        monkeypatch.delattr(time, "pthread_getcpuclockid", raising=False)
    job_id, seen = submit(), []
    worker.settings = worker.settings.model_copy(update={"max_job_seconds": 0.05})

    def long_step(unit):
        monkeypatch.setattr(worker, "running", lambda: {unit: 2.0})
        for spend in (time.sleep, compute):
            spend(0.1)
            with ThreadPoolExecutor(1) as pool:
                pool.submit(upkeep.enforce_limits, worker).result()
            seen.append(worker.jobs.get(job_id).status)
        return {}

    monkeypatch.setattr(worker, "_compute", long_step)
    drain(worker)
    assert seen == ["queued", "failed"]


def test_a_cancel_restarts_the_process_only_once_another_job_would_lose_little(worker, submit, monkeypatch):
    worker.settings = worker.settings.model_copy(update={"concurrency": 2})
    innocent, cancelled, now = submit(), submit(), [0.0]
    monkeypatch.setattr(worker_module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(upkeep, "_end", die)

    def look(seconds):
        now[0] += seconds
        upkeep.drop_ended_jobs(worker)

    with worker._next_unit(worker.leases.take) as first, worker._next_unit(worker.leases.take):
        assert first.job_id == innocent
        worker.jobs.cancel(cancelled)
        assert not worker._is_short_handed()
        look(2)
        look(1000)
        assert worker._is_short_handed()
        worker.studies.get(innocent)
        worker._release(first)
        look(1000)  # A restart would lose what that step built.
        worker.studies.drop(innocent)
        with pytest.raises(Death):
            look(0)


@pytest.mark.parametrize(("is_down", "status"), [(False, "failed"), (True, "succeeded")])
def test_a_refused_summary_ends_its_job_unless_the_database_is_down(
    worker, submit, monkeypatch, is_down, status
):
    job_id, succeed, summarise, tries, made = submit(), commits._succeed, steps.summarise, [], []

    def refuse(*_):
        raise sa.exc.OperationalError("", None, Exception("the connection is lost"))

    def flaky(*arguments):
        tries.append(1)
        return (refuse if len(tries) < 3 * MAX_REFUSALS else succeed)(*arguments)

    monkeypatch.setattr(worker_module, "RETRY_SECONDS", 0)
    monkeypatch.setattr(commits, "_succeed", flaky)
    monkeypatch.setattr(steps, "summarise", lambda *arguments: made.append(1) or summarise(*arguments))
    if is_down:
        monkeypatch.setattr(worker.leases, "renew", refuse)
    drain(worker)
    job = worker.jobs.get(job_id)
    assert (job.status, len(made)) == (status, 1)
    assert is_down or "database refused" in job.error.detail


@pytest.mark.parametrize(
    ("most", "what"), [(1000, "result, of 2 rows"), (1500, "chunk"), (2500, "takes more")]
)
def test_a_value_too_large_to_store_ends_its_job(worker, submit, monkeypatch, most, what):
    job_id = submit()
    monkeypatch.setattr(commits, "MOST_VALUE_BYTES", most)
    drain(worker)
    assert what in worker.jobs.get(job_id).error.detail


def test_a_long_error_is_cut_and_keeps_its_hint(worker, submit):
    job_id = submit()
    worker.fail(worker.leases.take(), FitError("x" * 10**6, hint="Do this."))
    detail = worker.jobs.get(job_id).error.detail
    assert len(detail) < 11_000
    assert detail.endswith("Do this.")


def test_the_sweeper_rings_only_when_work_waits_and_the_broker_is_empty(worker, submit):
    def rings(silent):
        rung = threading.Event()
        upkeep.sweep(worker, SimpleNamespace(is_silent=lambda: silent, ring=rung.set))
        return rung.is_set()

    assert not rings(silent=True)
    submit()
    assert [rings(silent=False), rings(silent=True)] == [False, True]


def test_threads_share_one_study_and_the_cache_keeps_to_its_bytes(database, store_settings, submit):
    first, second, third = submit(), submit(), submit()
    size = Studies(database, store_settings).get(first).nbytes
    studies = Studies(database, store_settings.model_copy(update={"cache_bytes": 2 * size}))
    with ThreadPoolExecutor(4) as pool:
        assert len({id(study) for study in list(pool.map(studies.get, [first] * 4))}) == 1
    for job_id in (second, first, third):
        studies.get(job_id)
    assert studies.job_ids() == {first, third}
