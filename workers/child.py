"""The process that computes.

Its standard input is a pipe from its supervisor: a line of settings, then a byte for each ring. When the
pipe closes, because the supervisor stops or dies, the child hands back its units and ends.
"""

import gc
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from bootfit.settings import Settings
from bootfit.stats.job.warm_up import warm_up
from bootfit.stats.kernels.compile import keeps_kernels, on_first_compile
from bootfit.store.database import UNAVAILABLE, Database
from bootfit.workers import broker
from bootfit.workers.background import start_compiling
from bootfit.workers.logs import start_logging
from bootfit.workers.upkeep import drop_ended_jobs, enforce_limits, stand_in, sweep
from bootfit.workers.worker import Worker

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 0.25
BROKER_PATIENCE_SECONDS = 1
SPARE_THREADS = 3
NICENESS = 5
"""Computing gives way to an API on the same machine."""


def main(holder: str) -> None:
    settings = Settings(**json.loads(sys.stdin.buffer.readline()))
    start_logging(settings)
    if sys.platform != "win32":
        os.nice(NICENESS)
    database = Database(settings, for_worker=True)
    url = settings.broker_url or broker.IN_PROCESS
    worker, bell = Worker(database, settings, holder), broker.Bell(url)
    signal.signal(signal.SIGTERM, lambda *_: _leave(worker))
    threading.Thread(target=_follow_supervisor, args=(worker, bell), daemon=True).start()
    worker.leases.reclaim_own()
    _every(settings.lease_seconds / 4, worker.renew)
    with on_first_compile(
        partial(log.info, "Compiling for this CPU. The first job waits some seconds for it.")
    ):
        warm_up()
    if settings.precompile and keeps_kernels():
        start_compiling()
    gc.freeze()
    _every(BROKER_PATIENCE_SECONDS, partial(stand_in, worker, bell, BROKER_PATIENCE_SECONDS))
    _every(settings.lease_seconds / 4, partial(database.evict_frozen_workers, settings.lease_seconds))
    _every(UPKEEP_SECONDS, partial(sweep, worker, bell))
    _every(UPKEEP_SECONDS, partial(enforce_limits, worker))
    _every(UPKEEP_SECONDS, partial(drop_ended_jobs, worker))
    for _ in range(SPARE_THREADS):
        _every(UPKEEP_SECONDS, worker.relieve)

    def drain() -> None:
        try:
            worker.drain(bell.ring)
        except UNAVAILABLE as error:
            log.warning("The database cannot be used: %s", error)

    try:
        broker.consume(url, settings.concurrency, drain)
    except Exception:
        log.exception("Celery stopped")
    finally:
        _leave(worker)


def _follow_supervisor(worker: Worker, bell: broker.Bell) -> None:
    while os.read(sys.stdin.fileno(), 4096):
        bell.ring()
    _leave(worker)


def _leave(worker: Worker) -> None:
    try:
        worker.leave()
    finally:
        os._exit(0)


def _every(seconds: float, duty: Callable[[], None]) -> None:
    def repeat() -> None:
        failing = False
        while True:
            try:
                duty()
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("Upkeep failed, and will keep trying: %s", error)
                failing = True
            time.sleep(seconds)

    threading.Thread(target=repeat, daemon=True).start()
