"""Appends that meet each other, or a new version."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bootfit.contract.resources import NewSchedule, ScheduleChange
from bootfit.contract.spec import Spec
from bootfit.errors import ConflictError, NotFoundError
from bootfit.service.datasets import SentFile
from bootfit.service.operations import Service
from bootfit.store.datasets import Datasets
from bootfit.store.schema import append_turns
from tests.servers import eventually


def rows(count, name=None):
    return SentFile(io.BytesIO(b"x,g\n" + b"1,a\n" * count), "rows.csv", name)


@pytest.fixture
def servers(database, store_settings):
    settings = store_settings.model_copy(update={"lease_seconds": 2})
    first, second = (Service(database, settings, lambda: None) for _ in range(2))
    first.add_dataset(rows(1, "d"))
    return first, second


def before_reading(monkeypatch, action, times=1):
    """`action` runs each of the first `times` that a stored version's rows are about to be read."""
    parts, left = Datasets.parts, [action] * times

    def interrupted(self, table):
        if left:
            left.pop()(table)
        return parts(self, table)

    monkeypatch.setattr(Datasets, "parts", interrupted)


def test_a_quick_append_at_another_server_waits_for_a_slow_one(servers, database, monkeypatch):
    begun, may_end = threading.Event(), threading.Event()
    before_reading(monkeypatch, lambda _: (begun.set(), may_end.wait(30)))
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(servers[0].append_rows, "d", rows(100))
        assert begun.wait(30)
        quick = pool.submit(servers[1].append_rows, "d", rows(10))
        turns = eventually(lambda: database.read(append_turns.select())[1:])
        eventually(lambda: quick.done() or database.read(append_turns.select())[1:] != turns)  # Renewed.
        may_end.set()
    assert [(each.result().version, each.result().rows) for each in (slow, quick)] == [(2, 101), (3, 111)]
    assert not database.read(append_turns.select())


def test_the_turn_of_a_dead_server_lapses(servers, database):
    with database.write() as connection:
        connection.execute(append_turns.insert().values(workspace=1, name="d", expires_at=database.now + 0.1))
    assert servers[0].append_rows("d", rows(1)).rows == 2


def test_work_by_name_takes_the_next_version_if_its_own_is_freed_as_it_is_checked(servers, monkeypatch):
    (first, second), recipe, replacements = servers, Service._recipe, []

    def overtaken(self, spec, dataset_id, profile):
        if replacements:
            second.add_dataset(replacements.pop())
            second.datasets.delete(dataset_id)
        return recipe(self, spec, dataset_id, profile)

    def meanwhile(action, *arguments):
        replacements.append(rows(5, "d"))
        return action(*arguments)

    monkeypatch.setattr(Service, "_recipe", overtaken)
    spec = Spec.parse({"dataset": "d", "formula": "x ~ 1"})
    job = meanwhile(first.submit, spec)
    assert first.jobs.recipe(job).dataset_id == first.datasets.get("d").id
    first.jobs.cancel(job)
    with pytest.raises(NotFoundError):
        meanwhile(first.submit, spec.model_copy(update={"dataset": first.datasets.get("d").id}))
    schedule = meanwhile(first.scheduling.create, NewSchedule(spec=spec, cron="0 6 * * *"))
    meanwhile(first.scheduling.change, schedule.id, ScheduleChange(spec=spec))
    assert meanwhile(first.scheduling.run_now, schedule.id).dataset_version == 6


def test_a_version_that_is_freed_as_it_is_read_is_not_a_missing_dataset(servers, monkeypatch):
    first, second = servers

    def replace(table):
        second.add_dataset(rows(5, "d"))
        second.datasets.delete(table.id)

    before_reading(monkeypatch, replace)
    assert first.append_rows("d", rows(100)).rows == 105
    before_reading(monkeypatch, replace)
    assert first.describe("d") == second.describe("d")
    before_reading(monkeypatch, replace)
    with pytest.raises(ConflictError, match="no longer the newest"):
        first.append_rows(first.datasets.get("d").id, rows(100))
    before_reading(monkeypatch, replace, times=5)
    with pytest.raises(ConflictError, match="replaced 5 times"):
        first.append_rows("d", rows(100))
    first.add_dataset(rows(1, "alone"))
    before_reading(monkeypatch, lambda table: second.datasets.delete(table.id))
    with pytest.raises(NotFoundError, match="no dataset 'alone'"):
        first.append_rows("alone", rows(100))
