"""What a worker does between and beside its units."""

import logging
import os

import psutil

from bootfit.errors import LimitError
from bootfit.workers.broker import Bell
from bootfit.workers.worker import Worker

log = logging.getLogger(__name__)


def sweep(worker: Worker, bell: Bell) -> None:
    """Repair a dead worker's leases and a lost message, and free the designs of jobs that have ended."""
    worker.leases.reclaim_expired()
    if cached := worker.studies.job_ids():
        worker.studies.drop(*cached - worker.jobs.unfinished(cached))
    if not worker.is_full() and worker.leases.any_free() and bell.is_silent():
        bell.ring()


def enforce_limits(worker: Worker) -> None:
    """A thread cannot be stopped, so passing a limit ends the process, and its supervisor starts another."""
    running, settings = worker.running(), worker.settings
    for unit, seconds in running.items():
        # The extra second spares the process when an ordinary chunk is about to end by itself.
        if seconds > 1 and unit.job_seconds + seconds > settings.max_job_seconds:
            worker.fail(unit, worker.time_error())
            worker.stop()
            _end(f"Job {unit.job_id} passed its time limit.")
    if running and psutil.Process().memory_info().rss > settings.max_worker_bytes:
        # Unless a suspect is running alone, any unit may be the cause: each is then retried alone.
        for unit in running:
            if unit.suspect:
                cause = "The job needs more bytes of memory than a worker may use."
                worker.fail(unit, LimitError.past(cause, "max_worker_bytes", settings.max_worker_bytes))
        _end("The worker passed its memory limit.")


def _end(reason: str) -> None:
    log.error(reason)
    os._exit(1)
