"""The thread that fires schedules. Every API process runs one, and the database decides which fires."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bootfit.service.hooks.sender import Sender
from bootfit.service.operations import Service
from bootfit.service.schedules.puller import Puller
from bootfit.store.database import UNAVAILABLE
from bootfit.store.pruning import enforce_keep
from bootfit.store.schedules import due
from bootfit.store.settling import settle_ended

log = logging.getLogger(__name__)

FIRING_PAUSE, TIDYING_PAUSE, FAILURE_PAUSE = 0.2, 1.0, 2.0
SENDING_PAUSE = 0.5


@contextmanager
def running(service: Service) -> Iterator[None]:
    """Tidying has a thread of its own, so that freeing a large job makes no run late."""
    stop = threading.Event()
    steps = (
        (fire_due, FIRING_PAUSE),
        (Puller().start_waiting, FIRING_PAUSE),
        (tidy, TIDYING_PAUSE),
        (Sender(stop).start_due, SENDING_PAUSE),
    )
    for step, pause in steps:
        arguments = (step, service, pause, stop)
        threading.Thread(target=_repeat, args=arguments, name="scheduler", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        service.sources.stop()


def fire_due(service: Service, clock: Callable[[], float] = time.time) -> None:
    for workspace, schedule in due(service.database, clock()):
        try:
            service.within(workspace).scheduling.fire(schedule, clock())
        except UNAVAILABLE:
            raise
        except Exception:
            log.exception("The schedule %s did not fire, and will be tried again.", schedule.id)


def tidy(service: Service) -> None:
    settle_ended(service.database)
    enforce_keep(service.database)


def _repeat(step: Callable[[Service], object], service: Service, pause: float, stop: threading.Event) -> None:
    while not stop.wait(pause):
        try:
            step(service)
        except UNAVAILABLE as error:
            log.warning("The scheduler cannot use the database: %s", error)
            stop.wait(FAILURE_PAUSE)
        except Exception:
            log.exception("The scheduler failed, and will try again.")
            stop.wait(FAILURE_PAUSE)
