"""What a worker does between and beside its units."""

import logging
import os
import time

import psutil

from bootfit.errors import LimitError
from bootfit.workers.broker import Bell
from bootfit.workers.worker import LONG_SECONDS, Worker, about

log = logging.getLogger(__name__)

_LOOKS = 4
_LAST_CHANCE_SECONDS = 0.4


def sweep(worker: Worker, bell: Bell) -> None:
    """Repair a dead worker's leases and a lost message, and free the designs of jobs that have ended."""
    worker.leases.reclaim_expired()
    if cached := worker.studies.job_ids():
        worker.studies.drop(*cached - worker.jobs.unfinished(cached))
    if not worker.is_full() and worker.leases.any_free() and bell.is_silent():
        bell.ring()


def stand_in(worker: Worker, bell: Bell, patience: float) -> None:
    """Work unrung if work has waited beside an idle worker, so a dead or stuck broker stalls nothing."""
    for _ in range(_LOOKS):
        if worker.running() or not worker.leases.any_free():
            return
        time.sleep(patience / _LOOKS)
    worker.drain(bell.ring)


def enforce_limits(worker: Worker) -> None:
    """A thread cannot be stopped, so passing a limit ends the process, and its supervisor starts another."""
    running, settings = worker.running(), worker.settings
    for unit, seconds in running.items():
        # The extra second spares the process when an ordinary chunk is about to end by itself.
        if seconds > 1 and unit.job_seconds + worker.computed(unit) > settings.max_job_seconds:
            worker.fail(unit, worker.time_error())
            worker.stop()
            _end("The job passed its time limit.", about(unit))
    if running and psutil.Process().memory_info().rss > settings.max_worker_bytes:
        # Unless a suspect is running alone, any unit may be the cause: each is then retried alone.
        for unit in running:
            if unit.suspect:
                cause = "The job needs more bytes of memory than a worker may use."
                worker.fail(unit, LimitError.past(cause, "max_worker_bytes", settings.max_worker_bytes))
        _end("The worker passed its memory limit.", {})


def drop_ended_jobs(worker: Worker) -> None:
    """End the process if it is deep in a step of a cancelled job. Its other units go back, unblamed."""
    if long := [unit for unit, seconds in worker.running().items() if seconds > LONG_SECONDS]:
        wanted = worker.jobs.unfinished({unit.job_id for unit in long})
        for unit in (unit for unit in long if unit.job_id not in wanted):
            time.sleep(_LAST_CHANCE_SECONDS)
            if unit in worker.running():
                worker.stop()
                log.info(
                    "The job has ended, so the worker restarts to be rid of its step.", extra=about(unit)
                )
                os._exit(0)


def _end(reason: str, fields: dict[str, str]) -> None:
    log.error(reason, extra=fields)
    os._exit(1)
