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
_WASTE_TO_LOSS = 4


def sweep(worker: Worker, bell: Bell) -> None:
    """Repair a dead worker's leases and a lost message, and free the designs of jobs that have ended."""
    worker.leases.reclaim_expired()
    if cached := worker.studies.job_ids():
        worker.studies.drop(*cached - worker.jobs.unfinished(cached), at_once=True)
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
    """Passing the memory limit ends the process, and its supervisor starts another."""
    running, settings = worker.running(), worker.settings
    for unit in running.keys() - worker.unwanted().keys():
        # The extra second spares the process when an ordinary chunk is about to end by itself.
        if running[unit] > 1 and unit.job_seconds + worker.computed(unit) > settings.max_job_seconds:
            worker.fail(unit, worker.time_error())
    if running and psutil.Process().memory_info().rss > settings.max_worker_bytes:
        # Unless a suspect is running alone, any unit may be the cause: each is then retried alone.
        for unit in running:
            if unit.suspect:
                cause = "The job needs more bytes of memory than a worker may use."
                worker.fail(unit, LimitError.past(cause, "max_worker_bytes", settings.max_worker_bytes))
        _end("The worker passed its memory limit.", 1, {})


def drop_ended_jobs(worker: Worker) -> None:
    """A thread cannot be stopped, so only a restart is rid of a long step of a job that has ended.

    Other jobs would lose their present steps and their designs. So it waits until the step has wasted
    several times that: a step that was under way always finishes, however many jobs are cancelled.
    """
    if long := [unit for unit, seconds in worker.running().items() if seconds > LONG_SECONDS]:
        wanted = worker.jobs.unfinished({unit.job_id for unit in long})
        for unit in long:
            if unit.job_id not in wanted:
                worker.disown(unit)
    unwanted = worker.unwanted()
    steps = [seconds for unit, seconds in worker.running().items() if unit not in unwanted]
    loss = max([*steps, worker.studies.build_seconds()])
    for unit, wasted in unwanted.items():
        if wasted > max(_LAST_CHANCE_SECONDS, _WASTE_TO_LOSS * loss):
            worker.stop()
            _end("The job has ended, so the worker restarts to be rid of its step.", 0, about(unit))


def _end(reason: str, status: int, fields: dict[str, str]) -> None:
    log.log(logging.ERROR if status else logging.INFO, reason, extra=fields)
    os._exit(status)
