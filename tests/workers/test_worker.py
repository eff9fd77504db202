import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from bootfit.contract.spec import Spec
from bootfit.service.datasets import SentFile
from bootfit.service.operations import Service
from bootfit.stats.job import steps
from bootfit.stats.job.stages import Plan, Stage
from bootfit.stats.names import REPLICATES
from bootfit.store.leases import Leases
from bootfit.workers import upkeep
from bootfit.workers.studies import Studies
from bootfit.workers.worker import MAX_ATTEMPTS, Worker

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
        ("max_job_seconds", False, "failed"),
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
    monkeypatch.setattr(worker, "computed", lambda _: 2.0)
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
