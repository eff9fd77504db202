"""Lease, compute, commit."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

import psutil

from bootfit.contract.results import Problem
from bootfit.errors import BootfitError, LimitError
from bootfit.functions.waiting import waited
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.store.activity import Activity
from bootfit.store.commits import Outcome, check_result_size, commit, mark_running
from bootfit.store.database import UNAVAILABLE, Database, is_disk_full
from bootfit.store.jobs import Jobs
from bootfit.store.leases import Leases, Unit
from bootfit.workers.clocks import start_stopwatch
from bootfit.workers.fairness import Fairness
from bootfit.workers.studies import Studies

log = logging.getLogger(__name__)

Value = TypeVar("Value")

MAX_ATTEMPTS = 3
MAX_REFUSALS = 6
RETRY_SECONDS = 0.5
"""It doubles with each refusal."""
LONG_SECONDS = 1
"""A chunk takes a fraction of this."""


class CrashError(BootfitError):
    status = 500
    code = "crash"
    title = "The job could not be computed"


def about(unit: Unit) -> dict[str, str]:
    """The fields of a log entry."""
    return {"job_id": unit.job_id, "step": unit.step}


class Worker:
    """What the threads of one process share."""

    def __init__(self, database: Database, settings: Settings, holder: str) -> None:
        self.settings = settings
        self.jobs = Jobs(database, None)
        self.leases = Leases(database, holder, settings.lease_seconds)
        self.studies = Studies(database, settings)
        self._database, self._holder = database, holder
        self._threads = threading.Semaphore(settings.concurrency)
        self._presence = threading.Lock()
        self._held: set[Unit] = set()
        self._running: dict[Unit, float] = {}
        self._clocks: dict[Unit, Callable[[], float]] = {}
        self._unwanted: dict[Unit, float] = {}
        self._is_new = True
        self._changed = threading.Condition()
        self._door, self._taking = threading.Lock(), threading.Lock()
        self._stopped = False

    def drain(self, ring: Callable[[], None]) -> None:
        """Work until nothing waits. `ring` wakes another thread, in any worker, which rings in turn."""
        with self._threads:
            self._drain(ring)

    def _drain(self, ring: Callable[[], None]) -> None:
        fairness, may_ring = Fairness(), True
        if self._is_new:
            # The process before may have been passing it over, and each restart would forget that.
            self._is_new, fairness.passed_seconds = False, fairness.patience
        while True:
            with self._next_unit(partial(self.leases.take, oldest=fairness.owes_the_oldest)) as unit:
                if unit is None:
                    return
                if may_ring and unit.oldest_waiting is not None:
                    ring()
                started = time.monotonic()
                self._perform(unit)
            fairness.record(unit, time.monotonic() - started)
            may_ring = unit.step != "run"

    def relieve(self) -> None:
        """On a spare thread, stand in for one that an ended job still holds.

        Or work on jobs that have had little time, while long steps hold all the others.
        """
        fairness = Fairness()
        while self._is_short_handed():
            take = partial(self.leases.take, oldest=fairness.owes_the_oldest)
            with self._next_unit(take, self._is_short_handed) as unit:
                if unit is None:
                    return
                started = time.monotonic()
                self._perform(unit)
            fairness.record(unit, time.monotonic() - started)
        while self._is_blocked():
            with self._next_unit(partial(self.leases.take_young, 2 * LONG_SECONDS), self._is_blocked) as unit:
                if unit is None:
                    return
                self._perform(unit)

    def disown(self, unit: Unit) -> None:
        """Its job has ended, but its thread cannot be stopped."""
        with self._changed:
            if unit in self._running:
                self._unwanted.setdefault(unit, time.monotonic())

    def unwanted(self) -> dict[Unit, float]:
        """The running units of ended jobs, each with the seconds since that was seen."""
        with self._changed:
            return {unit: time.monotonic() - since for unit, since in self._unwanted.items()}

    def running(self) -> dict[Unit, float]:
        """The units being computed, each with the seconds that it has taken so far."""
        with self._changed:
            return {unit: time.monotonic() - started for unit, started in self._running.items()}

    def computed(self, unit: Unit) -> float:
        """The processor time of a running unit's thread, which leaves out any waiting."""
        with self._changed:
            return self._clocks[unit]() if unit in self._clocks else 0

    def is_full(self) -> bool:
        return len(self._held) >= self.settings.concurrency or any(unit.suspect for unit in self.running())

    def renew(self) -> None:
        with self._changed:
            held = {unit.id for unit in self._held}
        if held:
            self.leases.renew(held)
        with self._presence:
            if not self._stopped:
                Activity(self._database).announce(self._holder, self.settings.lease_seconds)

    def fail(self, unit: Unit, error: BootfitError) -> None:
        commit(self._database, unit, Problem.of(error), 0)

    def stop(self) -> None:
        with self._taking:
            self._stopped = True
        self.leases.hand_back()

    def leave(self) -> None:
        """Stop, with no other process to follow."""
        self.stop()
        with self._presence:
            Activity(self._database).withdraw(self._holder)

    def time_error(self) -> LimitError:
        cause = "The job has used too many seconds of computing. Ask for fewer replicates or a smaller model."
        return LimitError.past(cause, "max_job_seconds", self.settings.max_job_seconds)

    def _is_crowded(self) -> bool:
        """New jobs then wait, or cancel after cancel would pile up steps until the memory limit ended all."""
        return (
            bool(self._unwanted) and 2 * psutil.Process().memory_info().rss > self.settings.max_worker_bytes
        )

    def _is_short_handed(self) -> bool:
        with self._changed:
            return bool(self._unwanted) and len(self._held) - len(self._unwanted) < self.settings.concurrency

    def _is_blocked(self) -> bool:
        running = self.running().values()
        return len(running) >= self.settings.concurrency and min(running) > LONG_SECONDS

    @contextmanager
    def _next_unit(
        self, take: Callable[[], Unit | None], wanted: Callable[[], bool] = lambda: True
    ) -> Iterator[Unit | None]:
        """Threads die together, so a suspect runs alone behind a shut door: a death is then its doing."""
        with ExitStack() as door:
            door.enter_context(self._door)
            with self._taking:
                if self._is_crowded():
                    take = self.leases.take_planned
                unit = take() if wanted() and not self._stopped else None
            if unit is None:
                yield None
                return
            self._admit(unit)
            if not unit.suspect:
                door.close()
            try:
                yield unit
            finally:
                self._release(unit)

    def _admit(self, unit: Unit) -> None:
        with self._changed:
            self._held.add(unit)
            self._changed.wait_for(lambda: not (unit.suspect and self._running))
            self._running[unit] = time.monotonic()
            self._clocks[unit] = start_stopwatch()

    def _release(self, unit: Unit) -> None:
        self.studies.record_step(unit.job_id, self.running().get(unit, 0))
        with self._changed:
            self._held.discard(unit)
            self._running.pop(unit, None)
            self._clocks.pop(unit, None)
            self._unwanted.pop(unit, None)
            self._changed.notify_all()

    def _perform(self, unit: Unit) -> None:
        try:
            started = time.thread_time() + waited()
            outcome = self._patiently(unit, partial(self._compute, unit))
            seconds = time.thread_time() + waited() - started
            self._patiently(unit, partial(commit, self._database, unit, outcome, seconds))
            return
        except BootfitError as error:
            failure = error
        except MemoryError:
            failure = LimitError("The worker ran out of memory.", hint="Try a smaller model.")
        except Exception:
            log.exception("The job met a fault.", extra=about(unit))
            failure = CrashError("The job met a fault in bootfit.", hint="The worker's log has the details.")
        self.fail(unit, failure)

    def _patiently(self, unit: Unit, action: Callable[[], Value]) -> Value:
        """A database that is down or full is no fault of the job's, so wait for it.

        One that takes other writes meanwhile is refusing this job, and may always do so.
        """
        refusals = 0
        while True:
            try:
                return action()
            except UNAVAILABLE as error:
                log.warning("The job waits for the database: %s", error, extra=about(unit))
                refusals += not is_disk_full(error) and self._can_write(unit)
            if refusals > MAX_REFUSALS:
                cause = (
                    f"The database refused the step {unit.step!r} {refusals} times, but took other writes."
                )
                raise CrashError(cause, hint="The worker's log has the details.")
            time.sleep(RETRY_SECONDS * 2 ** max(0, refusals - 1))

    def _can_write(self, unit: Unit) -> bool:
        try:
            self.leases.renew([unit.id])
        except UNAVAILABLE:
            return False
        return True

    def _compute(self, unit: Unit) -> Outcome:
        if unit.job_seconds > self.settings.max_job_seconds:
            raise self.time_error()
        if unit.suspect:
            self._begin_alone(unit)
        if unit.step == "plan":
            mark_running(self._database, unit.job_id)
        study = self.studies.get(unit.job_id)
        match unit.step:
            case "plan":
                plan = steps.plan(study)
                check_result_size(len(study.listing.shown))
                return plan
            case "run":
                return steps.run(study, unit.stage, unit.draws)
            case "summarise":
                return steps.summarise(study, partial(self.jobs.outputs, unit.job_id))

    def _begin_alone(self, unit: Unit) -> None:
        if unit.attempts >= MAX_ATTEMPTS:
            cause = f"The worker died each of the {MAX_ATTEMPTS} times that it ran this job alone."
            raise CrashError(cause, hint="It may lack memory: give it more, or try a smaller model.")
        log.warning("The job's last worker vanished; retrying it alone.", extra=about(unit))
        self.studies.drop(*self.studies.job_ids() - {unit.job_id})
        self.leases.count_attempt(unit)
